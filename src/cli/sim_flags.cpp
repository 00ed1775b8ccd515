// The `sim` command.
#include <fmt/format.h>

#include <memory>

#include "base/units.h"
#include "base/value.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "config/targets.h"
#include "net/socket.h"
#include "sim/endpoint.h"

namespace tokenpace::cli {
namespace {

constexpr const char* sim_examples = R"(Faults:
  http-error, rate-limit, busy, no-credit, error-first, error-midway, empty,
  truncate, reset, hang, short, no-usage, bad-counts, buffer, split,
  odd-framing, huge-event, not-json, close, no-models, reject-ignore-eos,
  reject-stream-options, reject-max-tokens, reject-max-completion-tokens

Examples:
  tokenpace sim mid
  tokenpace sim --base-delay 200ms --tpot 10ms --jitter 0 --send-log sent.jsonl
  tokenpace sim --freeze 3s --freeze-every 15s
  tokenpace sim --slots 4 --round-trip 80ms --fault truncate=1%)";

struct SimFlags {
  sim::Settings settings = sim::profile("fast");
  sim::Listening listening{.port = 4002};
  std::optional<std::string> certificate, key;
};

Flag::Setter number_into(double& setting, double most) {
  return [&setting, most](const auto& name, const auto& text) {
    setting = parse_number(name, text, most);
  };
}

Flag::Setter share_into(double& setting) {
  return [&setting](const auto& name, const auto& text) { setting = parse_share(name, text); };
}

FlagGroup timing_flags(sim::Settings& settings) {
  constexpr std::int64_t most = 100'000'000;
  const auto set_style = [&settings](const std::string& name, const std::string& text) {
    from_value(checked_choice(name, text, {"field", "tags", "hidden"}), settings.reasoning_style);
  };
  return {
      "Timing",
      {{"--round-trip", "TIME", "Delay every reply, as a network would",
        time_into(settings.round_trip)},
       {"--base-delay", "TIME", "The fixed part of the wait for a first token",
        time_into(settings.base_delay)},
       {"--prefill", "TIME", "The wait for each input token that is not cached",
        time_into(settings.prefill_per_token)},
       {"--tpot", "TIME", "The time for each output token", time_into(settings.tpot)},
       {"--jitter", "SIGMA", "Lognormal noise on each request; 0 for none",
        number_into(settings.jitter, 3)},
       {"--slots", "N", "Requests served at once; the rest queue",
        count_into(settings.slots, 0, most)},
       {"--max-queue", "N", "Answer 503 when this many are waiting",
        count_into(settings.max_queue, 0, most)},
       {"--batch-slowdown", "SHARE", "Slow each token by this for each other request",
        share_into(settings.batch_slowdown)},
       {"--no-prefix-cache", "", "Never reuse a prompt's prefix",
        [&settings](const auto&, const auto&) { settings.prefix_cache = false; }},
       {"--least-cached", "N", "Cache no prefix shorter than this",
        count_into(settings.least_cached, 0, most)},
       {"--cold-start", "TIME", "The wait for the model to load", time_into(settings.cold_start)},
       {"--unload-after", "TIME", "Unload the model after this long idle",
        time_into(settings.unload_after)},
       {"--reasoning", "N", "Reason for this many tokens first",
        count_into(settings.reasoning_tokens, 0, most)},
       {"--reasoning-style", "STYLE", "field (default), tags or hidden", set_style},
       {"--tokens-per-event", "N", "Send tokens in groups",
        count_into(settings.tokens_per_event, 1, most)},
       {"--stall-share", "SHARE", "Stall this share of requests", share_into(settings.stall_share)},
       {"--stall", "TIME", "How long a stall lasts (default 1.5s)", time_into(settings.stall)},
       {"--stall-after", "N", "Stall after this many tokens (default 0)",
        count_into(settings.stall_after_tokens, 0, most)},
       {"--freeze", "TIME", "Freeze the whole server for this long, periodically",
        time_into(settings.freeze)},
       {"--freeze-every", "TIME", "The time between freezes (default 15s)",
        time_into(settings.freeze_every)},
       {"--slow-after", "TIME", "Turn slow this long after the first request",
        time_into(settings.slow_after)},
       {"--slow-by", "FACTOR", "How many times slower it turns (default 10)",
        number_into(settings.slow_by, 1'000)}}};
}

// MODEL comes first, so that the flags after it adjust that model.
std::vector<FlagGroup> groups_of(SimFlags& flags) {
  sim::Settings& settings = flags.settings;
  return {
      {"Options",
       {{"MODEL", "", "The model to start from: fast (default), mid,\nfrontier or thinking",
         [&](Text, Text text) { settings = sim::profile(text); }},
        {"--listen", "HOST:PORT",
         "The address to serve on (default 127.0.0.1:4002);\nport 0 picks a free one",
         address_into(flags.listening.host, flags.listening.port)},
        {"--model", "NAME", "The name that it answers to",
         [&](Text name, Text text) { settings.model = checked_label(name, text); }},
        {"--context", "N", "Refuse requests of more tokens than this",
         count_into(settings.context, 1, 1'000'000'000)},
        {"--api-key-env", "VARIABLE", "Require the API key that this variable holds",
         [&](Text, Text text) {
           settings.api_key = config::key_from_variable(text, system_environment);
         }},
        {"--rpm", "N", "Answer 429 past this many requests in a window",
         count_into(settings.rpm, 1, 1'000'000'000)},
        {"--tpm", "N", "Answer 429 past this many tokens in a window",
         count_into(settings.tpm, 1, 1'000'000'000)},
        {"--quota-window", "TIME", "The rate limit's window (default 1m)",
         time_into(settings.quota_window)},
        {"--tls-cert", "FILE", "Serve TLS with this PEM certificate", text_into(flags.certificate)},
        {"--tls-key", "FILE", "The certificate's private key", text_into(flags.key)},
        {"--report-timings", "", "Report queue, prefill and decode times",
         switch_on(settings.report_timings)},
        {"--send-log", "FILE", "Log when each token really left, as JSON Lines",
         text_into(flags.listening.send_log)},
        {"--seed", "N", "The seed for jitter, stalls and faults (default 1)",
         [&](Text name, Text text) {
           settings.seed = parse_count(name, text, 0, std::int64_t{1} << 53U);
         }},
        {"--fault", "NAME[=SHARE]", "Inject a fault from the list below; may be repeated",
         [&](Text, Text text) { add_fault(settings, text); }, true}}},
      timing_flags(settings)};
}

ExitStatus run_sim(SimFlags& flags) {
  if (flags.settings.freeze >= flags.settings.freeze_every)
    throw Error("--freeze must be shorter than --freeze-every.",
                "For a server that never answers, use --fault hang.");
  if (flags.certificate && flags.key) {
    flags.listening.tls = net::server_tls(*flags.certificate, *flags.key);
  } else if (flags.certificate || flags.key) {
    throw Error("--tls-cert and --tls-key go together.", "Give both, or neither.");
  }
  net::reserve_descriptors(net::raise_open_file_limit());
  catch_interrupts();
  sim::Endpoint endpoint(flags.settings, flags.listening);
  print_result(endpoint.url() + "\n");
  print_note(fmt::format("Simulating {}. Ctrl-C stops it. Try: tokenpace bench {}\n",
                         flags.settings.model, endpoint.url()));
  while (!interrupted()) endpoint.check(50ms);
  return ExitStatus::interrupted;
}

}  // namespace

Command sim_command() {
  auto flags = std::make_shared<SimFlags>();
  return {.name = "sim",
          .summary = "Serve a simulated model with known, adjustable timing",
          .examples = sim_examples,
          .groups = groups_of(*flags),
          .run = [flags] { return run_sim(*flags); }};
}

}  // namespace tokenpace::cli
