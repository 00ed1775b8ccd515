// The `watch` command.
#include "commands/watch/watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <thread>

#include <unistd.h>
#include "base/file.h"
#include "base/units.h"
#include "cli/bench_plan.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/keys.h"
#include "cli/stored_runs.h"
#include "cli/typed_command.h"
#include "loadgen/runner/spend.h"
#include "results/render/wording.h"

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

constexpr double usual_daily_usd = 1;

struct WatchFlags {
  BenchFlags bench;
  watch::WatchSettings settings;
  std::optional<std::string> webhook;
  bool daily_given = false;
  bool no_keys = false;
};

std::vector<loadgen::BenchmarkSpec> plan_of(const WatchFlags& flags,
                                            const std::vector<OpenTarget>& targets) {
  std::vector<loadgen::BenchmarkSpec> plan = plan_specs(flags.bench, targets);
  for (loadgen::BenchmarkSpec& spec : plan) {
    Conditions& conditions = spec.conditions;
    if (conditions.has_tasks()) {
      throw Error(fmt::format("{} holds conversations, and a probe is one request.",
                              conditions.prompts.value_or("")),
                  "Give a file of single prompts.");
    }
    if (std::ranges::count(plan, conditions.target, [](const loadgen::BenchmarkSpec& other) {
          return other.conditions.target;
        }) > 1)
      throw Error("a target is given twice.",
                  "Give each once, or give each a name in tokenpace.toml.");
    // A file is sent over and over, and would otherwise measure the server's cache.
    if (flags.bench.cache.empty()) conditions.cache_mode = "cold";
    conditions.every_ms = to_ms(flags.settings.every);
    conditions.max_requests.reset();
    conditions.max_duration_ms.reset();
    conditions.seed = flags.bench.conditions.seed;
  }
  return plan;
}

// Nothing that runs for days spends without a limit, unless it is told to.
std::string settle_spend(WatchFlags& flags, std::vector<loadgen::BenchmarkSpec> plan) {
  watch::WatchSettings& settings = flags.settings;
  const auto a_day = std::max<std::int64_t>(Duration(24h) / settings.every, 1);
  for (loadgen::BenchmarkSpec& spec : plan) spec.conditions.max_requests = a_day;
  double usd = 0;
  for (const results::Estimate& estimate : loadgen::estimate_spend(plan, false)) {
    usd += estimate.cost_usd.value_or(0);
    if (!estimate.hosted) continue;
    if (estimate.cost_usd) {
      settings.daily_usd = settings.daily_usd.value_or(usual_daily_usd);
      continue;
    }
    const bool capped = flags.bench.max_cost || flags.daily_given;
    if (!capped && flags.bench.yes) continue;
    throw Error(
        fmt::format("no cap can be kept: the price of {} is unknown, and it would take about {} "
                    "tokens a day.",
                    estimate.target,
                    format_count(std::llround(estimate.input_tokens + estimate.output_tokens))),
        std::string("Give --price input=0.15,output=0.60 (USD per million tokens), a price in "
                    "tokenpace.toml or --prices") +
            (capped ? "." : "; or agree to no cap with --yes."));
  }
  if (usd == 0) {
    if (!settings.daily_usd && !settings.max_usd) return {};
    if (std::ranges::any_of(plan, [](const loadgen::BenchmarkSpec& each) {
          return each.target_state->target.price.has_value();
        }))
      return {};
    throw Error(
        "a cap cannot be kept: no target's price is known.",
        "Give --price input=0.15,output=0.60 (USD per million tokens), or leave out the cap.");
  }
  std::string text = fmt::format("up to about {} a day", format_usd(usd));
  if (!settings.daily_usd) return text + ", with no daily cap";
  return fmt::format("{}, under a cap of {} (--max-daily-cost){}", text,
                     format_usd(*settings.daily_usd),
                     usd > *settings.daily_usd ? ", which will space the probes out" : "");
}

void log(watch::WatchWorld::Kind kind, const std::string& text) {
  using Kind = watch::WatchWorld::Kind;
  const bool alert = kind == Kind::firing || kind == Kind::resolved;
  const results::Style style = alert ? result_style() : note_style();
  const auto place = static_cast<std::size_t>(kind);
  const std::string line =
      style.paint(results::Color::dim, format_time(wall_now()).substr(0, 19) + "Z  ") +
      style.paint(std::array{results::Color::plain, results::Color::yellow, results::Color::red,
                             results::Color::green}
                      .at(place),
                  std::array{"", "warning: ", "ALERT  ", "RESOLVED  "}.at(place)) +
      printable(text) + '\n';
  // A reader that has gone must not end the watch.
  write_all(alert ? STDOUT_FILENO : STDERR_FILENO, line);
}

void introduce(const watch::Watch& watch, const WatchFlags& flags, const Conditions& conditions,
               const std::string& spend) {
  const results::Style style = note_style();
  const auto say = [&](std::string_view label, const std::string& text) {
    if (!text.empty())
      print_note(style.paragraph(results::Color::dim, fmt::format("  {:<10}", label), text));
  };
  const std::string& id = watch.stored_run().id;
  print_result(watch.server().url() + "\n");
  say("Page", "at that address, with Prometheus metrics at /metrics");
  if (!net::listens_on_loopback(flags.settings.host)) {
    say("Keys", flags.settings.access.keys.empty()
                    ? "none: whoever can reach it may read it"
                    : "one is needed, as the page's password or a bearer token");
  }
  say("Probes",
      fmt::format("about every {} to each target: {}", format_duration(flags.settings.every),
                  results::describe_requests(conditions)));
  say("Alerts",
      fmt::format(
          "when {} or latency rises by {:g}%; {}",
          conditions.budget ? "the budget " + *conditions.budget + " breaks" : "requests fail",
          flags.settings.shift_share * 100,
          flags.settings.webhook ? "to the webhook at " + flags.settings.webhook->first.url.host
                                 : "only here (see --webhook)"));
  say("Spend", spend);
  say("Stored", fmt::format("as run {}{}; records are kept {}", id,
                            watch.earlier_probes() > 0
                                ? ", continuing after " + count_of(watch.earlier_probes(), "probe")
                                : "",
                            watch.retention() == watch::WatchSettings::for_ever
                                ? "forever"
                                : "for " + format_duration(watch.retention()) + " (--retention)"));
  print_note("\n");
}

// On loopback the keys are not read: they may be a gateway's, whose file this watch shares.
std::vector<std::string> page_keys(const WatchFlags& flags) {
  const std::string& host = flags.settings.host;
  if (net::listens_on_loopback(host)) return {};
  std::vector<std::string> secrets;
  for (gateway::Key& key :
       read_keys(config::load_config(flags.bench.target.config, config::Sections::all)))
    secrets.push_back(std::move(key.secret));
  if (!secrets.empty() || flags.no_keys) return secrets;
  throw Error(
      fmt::format("with no keys, whoever can reach {} could read the page and the metrics.", host),
      "Add a [keys.NAME] table to the configuration, or accept that with --no-keys.");
}

ExitStatus run_watch(WatchFlags& flags) {
  const BenchFlags& bench = flags.bench;
  watch::WatchSettings& settings = flags.settings;
  if (bench.targets.empty())
    throw Error("watch needs a target.",
                "Give your endpoint, as in tokenpace watch localhost:8080, or try sim/fast.");
  refuse_sweeps(bench, "watch");
  check_together(bench);
  settings.access.keys = page_keys(flags);
  settings.tags = parse_tags(bench.tags);
  settings.command = typed_command();
  settings.max_usd = bench.max_cost;
  settings.max_probes = bench.conditions.max_requests;
  settings.duration = bench.duration;
  settings.seed = bench.conditions.seed;
  settings.database_path = database_path(bench.db);
  if (const auto url = flags.webhook ? flags.webhook : system_environment("TOKENPACE_WEBHOOK")) {
    const auto parsed = parse_url(trim(*url));
    if (!parsed || (parsed->scheme != "http" && !parsed->tls()))
      throw Error("the webhook is not an http or https URL.",
                  "Write it like https://hooks.example.com/latency.");
    Target address = target_from_url(*url);
    net::Route route = route_to(address, {}, false);
    settings.webhook.emplace(std::move(address), std::move(route));
  }
  const auto targets = open_targets(bench.targets, bench.target, bench.conditions.seed, true);
  const std::vector<loadgen::BenchmarkSpec> plan = plan_of(flags, targets);
  const std::string spend = settle_spend(flags, plan);

  catch_interrupts();
  const auto doze = [](WallTime until) {
    std::this_thread::sleep_for(std::min<WallTime::duration>(until - wall_now(), 100ms));
  };
  // A restart can raise an alert, and the page's address must still be the first line.
  std::optional<std::vector<std::pair<watch::WatchWorld::Kind, std::string>>> early(std::in_place);
  const auto log_in_turn = [&early](watch::WatchWorld::Kind kind, const std::string& text) {
    if (early) {
      early->emplace_back(kind, text);
    } else {
      log(kind, text);
    }
  };
  watch::Watch watch(
      settings, plan,
      {.now = wall_now, .sleep_until = doze, .interrupted = interrupted, .log = log_in_turn});
  introduce(watch, flags, plan.front().conditions, spend);
  for (const auto& [kind, text] : *early) log(kind, text);
  early.reset();
  const bool stored = watch.run();
  print_note(
      "\n" +
      note_style().paint(results::Color::dim,
                         fmt::format("See it again with: tokenpace report {} --html watch.html",
                                     watch.stored_run().id)) +
      "\n");
  if (interrupted()) return ExitStatus::interrupted;
  return stored && watch.any_succeeded() ? ExitStatus::done : ExitStatus::no_result;
}

std::vector<Flag> own_flags(WatchFlags& flags) {
  watch::WatchSettings& settings = flags.settings;
  const auto set_cap = [&flags](Text name, Text text) {
    usd_into(flags.settings.daily_usd)(name, text);
    flags.daily_given = true;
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
      {"TARGET", "", "A URL, provider/model or name, as for bench", texts_into(flags.bench.targets),
       true},
      {"--budget", "TEXT", "Alert when this budget is missed, such as voice or\nttft=300ms",
       text_into(flags.bench.conditions.budget)},
      {"--every", "TIME", "The mean time between probes of a target (default 1m)",
       time_above_zero_into(settings.every)},
      {"--max-daily-cost", "USD",
       "The most to spend in each UTC day (default 1, for\nhosted targets)", set_cap},
      {"--webhook", "URL", "Post each alert here (or TOKENPACE_WEBHOOK)", text_into(flags.webhook)},
      {"--shift", "SHARE", "Alert when median latency rises this much\n(default 25%)", set_shift},
      {"--retention", "TIME", "How long to keep records (default 30d), or forever", set_retention},
      {"--listen", "HOST:PORT", "The address of the page and /metrics\n(default 127.0.0.1:4001)",
       address_into(settings.host, settings.port)},
      {"--no-keys", "", "Accept connections from other machines with no key",
       switch_on(flags.no_keys)},
      {"--allow-host", "NAME", "With no keys, also answer to this host name",
       [&settings](Text /*name*/, Text text) {
         settings.access.allowed_hosts.push_back(lower(text));
       },
       true},
      {"--name", "NAME", "Continue the watch of this name, even with other\ntargets",
       text_into(settings.name)}};
}

}  // namespace

Command watch_command() {
  auto flags = std::make_shared<WatchFlags>();
  std::vector<FlagGroup> groups = groups_with(
      flags->bench, own_flags(*flags),
      {"--trace",     "--speed",       "--window",      "--turns",   "--think-time", "--steps",
       "--tool-time", "--step-tokens", "--concurrency", "--rate",    "--arrivals",   "--capacity",
       "--up-to",     "--ramp",        "--idle",        "--threads", "--tasks",      "--warmup",
       "--dry-run",   "--rpm",         "--tpm",         "--json",    "--records",    "--html"});
  reword(groups, "--config", "Named targets and keys (default ./tokenpace.toml)");
  reword(groups, "--requests", "Stop after this many probes of each target");
  reword(groups, "--duration", "Stop after this long");
  reword(groups, "--yes", "Probe a hosted target whose price is unknown");
  reword(groups, "--seed", "Make the schedule, lengths and simulated timing\nrepeatable");
  return {.name = "watch",
          .summary = "Probe around the clock, with a live page, metrics and alerts",
          .examples = watch_examples,
          .groups = std::move(groups),
          .run = [flags] { return run_watch(*flags); }};
}

}  // namespace tokenpace::cli
