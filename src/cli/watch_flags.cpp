// The flags and help of `watch`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/watch/driver.h"

namespace tokenpace::cli {
namespace {

constexpr const char* watch_examples =
    R"(It prints its page's address, then each alert; probes go to standard error.
The same command continues the same run, with its alerts and the day's spend.

Examples:
  tokenpace watch localhost:8080 --budget voice
  tokenpace watch openai/gpt-4.1-mini groq/llama-3.1-8b-instant --budget chat \
      --every 5m --prices prices.json --max-daily-cost 0.50
  tokenpace watch sim/fast --every 1s --webhook http://localhost:9000/alerts)";

std::vector<Flag> own_flags(watch::WatchOptions& options) {
  watch::WatchSettings& settings = options.settings;
  const auto set_cap = [&options](Text name, Text text) {
    usd_into(options.settings.daily_usd)(name, text);
    options.daily_given = true;
  };
  const auto set_retention = [&settings](Text name, Text text) {
    if (text == "forever") {
      settings.retention = watch::WatchSettings::for_ever;
    } else {
      time_into(settings.retention)(name, text);
    }
  };
  const auto set_shift = [&settings](Text name, Text text) {
    settings.shift_share = text.ends_with('%')
                               ? parse_number(name, text.substr(0, text.size() - 1), 1e5) / 100
                               : parse_share(name, text);
  };
  return {
      {"TARGET", "", "A URL, provider/model or name, as for bench",
       texts_into(options.bench.targets), true},
      {"--budget", "TEXT", "Alert when this budget is missed, such as voice or\nttft=300ms",
       text_into(options.bench.conditions.budget)},
      {"--every", "TIME", "The mean time between probes of a target (default 1m)",
       time_above_zero_into(settings.every)},
      {"--max-daily-cost", "USD",
       "The most to spend in each UTC day (default 1, for\nhosted targets)", set_cap},
      webhook_flag(options.webhook),
      {"--shift", "SHARE", "Alert when median latency rises this much\n(default 25%)", set_shift},
      {"--retention", "TIME", "How long to keep records (default 30d), or forever", set_retention},
      {"--listen", "HOST:PORT", "The address of the page and /metrics\n(default 127.0.0.1:4001)",
       address_into(settings.host, settings.port)},
      no_keys_flag(options.no_keys),
      allow_host_flag(settings.access.allowed_hosts),
      {"--name", "NAME", "Continue the watch of this name, even with other\ntargets",
       text_into(settings.name)}};
}

}  // namespace

Command watch_command() {
  auto options = std::make_shared<watch::WatchOptions>();
  std::vector<FlagGroup> groups =
      groups_with(options->bench, own_flags(*options),
                  {"--trace", "--speed",     "--window",   "--turns",       "--think-time",
                   "--steps", "--tool-time", "--no-tools", "--step-tokens", "--concurrency",
                   "--rate",  "--arrivals",  "--capacity", "--up-to",       "--ramp",
                   "--idle",  "--threads",   "--tasks",    "--warmup",      "--dry-run",
                   "--rpm",   "--tpm",       "--json",     "--records",     "--html"});
  reword(groups, "--config", "Named targets and keys (default ./tokenpace.toml)");
  reword(groups, "--requests", "Stop after this many probes of each target");
  reword(groups, "--duration", "Stop after this long");
  reword(groups, "--yes", "Probe a hosted target whose price is unknown");
  reword(groups, "--seed", "Make the schedule, lengths and simulated timing\nrepeatable");
  return {.name = "watch",
          .summary = "Probe around the clock, with a live page, metrics and alerts",
          .examples = watch_examples,
          .groups = std::move(groups),
          .run = [options] { return run_watch(*options); }};
}

}  // namespace tokenpace::cli
