// The flags and help of `sim`.
#include "cli/commands.h"
#include "commands/sim/driver.h"
#include "config/targets.h"

namespace tokenpace::cli {
namespace {

constexpr const char* sim_examples = R"(Faults:
  http-error, rate-limit, busy, no-credit, error-first, error-midway, empty,
  truncate, reset, hang, short, no-usage, bad-counts, buffer, split,
  odd-framing, huge-event, not-json, close, no-models, reject-ignore-eos,
  reject-stream-options, reject-max-tokens, reject-max-completion-tokens,
  silent-audio, wrong-audio-format

Examples:
  tokenpace sim mid
  tokenpace sim --base-delay 200ms --tpot 10ms --jitter 0 --send-log sent.jsonl
  tokenpace sim --freeze 3s --freeze-every 15s
  tokenpace sim --slots 4 --round-trip 80ms --fault truncate=1%
  tokenpace sim tts --leading-silence 200ms --speech-speed 0.8)";

FlagGroup timing_flags(sim::Settings& settings) {
  constexpr std::int64_t most = 100'000'000;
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
        parsed_into(settings.jitter, parse_number, 3.0)},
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
       {"--reasoning-style", "STYLE", "field (default), tags or hidden",
        parsed_into(settings.reasoning_style, parse_choice<sim::ReasoningStyle>)},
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
        parsed_into(settings.slow_by, parse_number, 1'000.0)}}};
}

FlagGroup speech_flags(sim::Settings& settings) {
  return {"Speech",
          {{"--wait-per-char", "TIME", "The wait before speech, for each character",
            time_into(settings.wait_per_character)},
           {"--sound-per-char", "TIME", "The length of speech, for each character\n(default 60ms)",
            time_into(settings.sound_per_character)},
           {"--leading-silence", "TIME", "The silence with which speech begins",
            time_into(settings.leading_silence)},
           {"--audio-chunk", "TIME", "The sound in each chunk (default 100ms)",
            time_into(settings.audio_chunk)},
           {"--speech-speed", "FACTOR",
            "Seconds of sound made in a second; under 1,\na player runs dry",
            parsed_into(settings.speech_speed, parse_number, 1e6)},
           {"--beta-events", "", "Use the Realtime API's older names and shapes",
            switch_on(settings.beta_events)}}};
}

// MODEL comes first, so that the flags after it adjust that model.
std::vector<FlagGroup> groups_of(sim::SimOptions& options) {
  sim::Settings& settings = options.settings;
  return {{"Options",
           {{"MODEL", "",
             "The model to start from: fast (default), mid,\nfrontier, thinking, embed, rerank, "
             "search, stt,\ntts or realtime",
             [&](Text, Text text) { settings = sim::profile(text); }},
            {"--listen", "HOST:PORT",
             "The address to serve on (default 127.0.0.1:4002);\nport 0 picks a free one",
             address_into(options.listening.host, options.listening.port)},
            {"--model", "NAME", "The name that it answers to",
             parsed_into(settings.model, checked_label)},
            {"--context", "N", "Refuse requests of more tokens than this",
             count_into(settings.context, 1, 1'000'000'000)},
            {"--tool-calls", "N", "Call tools this many times before answering\n(default 1)",
             count_into(settings.tool_calls, 0, 1'000'000)},
            {"--sentence-tokens", "N", "The length of each sentence (default 16)",
             count_into(settings.sentence_tokens, 2, 1'000'000'000)},
            {"--passages", "N", "The passages that a search finds (default 5)",
             count_into(settings.passages, 0, 2'048)},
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
            {"--tls-cert", "FILE", "Serve TLS with this PEM certificate",
             text_into(options.certificate)},
            {"--tls-key", "FILE", "The certificate's private key", text_into(options.key)},
            {"--report-timings", "", "Report queue, prefill and decode times",
             switch_on(settings.report_timings)},
            {"--send-log", "FILE", "Log when each token really left, as JSON Lines",
             text_into(options.listening.send_log)},
            {"--seed", "N", "The seed for jitter, stalls and faults (default 1)",
             count_into(settings.seed, 0, std::int64_t{1} << 53U)},
            {"--fault", "NAME[=SHARE]", "Inject a fault from the list below; may be repeated",
             [&](Text, Text text) { add_fault(settings, text); }, true}}},
          timing_flags(settings),
          speech_flags(settings)};
}

}  // namespace

Command sim_command() {
  auto options = std::make_shared<sim::SimOptions>();
  return {.name = "sim",
          .summary = "Serve a simulated model with known, adjustable timing",
          .examples = sim_examples,
          .groups = groups_of(*options),
          .run = [options] { return run_sim(*options); }};
}

}  // namespace tokenpace::cli
