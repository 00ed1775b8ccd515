// How TurnReader makes a turn's record.
#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "llm/client/redaction.h"
#include "llm/client/turn_reader.h"
#include "model/stage.h"

namespace tokenpace::llm {
namespace {

constexpr std::size_t longest_turn_label = 200;

// A socket has no 429, so a refusal for the user's quota is known by its words.
bool is_about_quota(std::string_view error_event) {
  return contains_any(lower(error_event), {"rate_limit_exceeded", "insufficient_quota",
                                           "resource_exhausted", "exceeded your current quota"});
}

bool blames_the_client(std::string_view error_event, int close_code) {
  constexpr int invalid_data = 1007, policy_violation = 1008;
  return close_code == invalid_data || close_code == policy_violation ||
         contains(error_event, "invalid_request_error");
}

}  // namespace

void TurnReader::add_usage(ReplyFacts& sum, const ReplyFacts& more) {
  for (const auto count : {&ReplyFacts::input_tokens, &ReplyFacts::cached_tokens,
                           &ReplyFacts::output_tokens, &ReplyFacts::reasoning_tokens}) {
    if (more.*count) sum.*count = (sum.*count).value_or(0) + (more.*count).value_or(0);
  }
  for (const auto count :
       {&Billing::input_audio_tokens, &Billing::output_audio_tokens, &Billing::extra_input_tokens})
    sum.billing.*count += more.billing.*count;
  sum.billing.other_rates = sum.billing.other_rates || more.billing.other_rates;
  if (more.cost_usd) sum.cost_usd = sum.cost_usd.value_or(0) + *more.cost_usd;
}

std::string TurnReader::what_was_missing() const {
  if (playback().first_sound()) return "no end to the reply";
  if (turn_.answer.began) return "no sound";
  if (turn_.end) return "no response after the end of the turn";
  if (turn_.early_replies > 0) return std::string(only_a_pause_answered);
  return std::string(no_end_of_turn) + (turn_.heard_speech ? "" : " or response");
}

std::optional<TurnReader::Failure> TurnReader::failure(const std::optional<Cut>& cut) const {
  const Response& answer = turn_.answer;
  const ReplyFacts& facts = answer.facts;
  if (turn_.broken) return Failure{Status::protocol_error, *turn_.broken};
  if (side_ == Side::relay && (answer.interrupted || facts.finish_reason == "cancelled"))
    return Failure{Status::cancelled, "the response was interrupted"};
  if (facts.error) {
    const bool refused = !set_up_ && blames_the_client(answer.error_event, turn_.close_code);
    const std::string ours = refused ? "the session was refused" : "the server sent an error";
    const std::string said = refused ? ours + ": " + *facts.error : *facts.error;
    return Failure{is_about_quota(answer.error_event) ? Status::rate_limited : Status::stream_error,
                   said.empty() ? ours + " with no text" : said,
                   ours + safe_details(answer.error_event, *facts.error)};
  }
  if (!answer.done) {
    if (cut && cut->status == Status::timeout && side_ == Side::caller && turn_.speech_sent_at)
      return Failure{cut->status, what_was_missing() + " " + cut->message};
    if (cut) return Failure{cut->status, cut->message};
    return Failure{Status::truncated, "the session ended before the response did"};
  }
  if (playback().first_sound()) return std::nullopt;
  if (answer.last_sound) return Failure{Status::empty, "the reply's audio is silent"};
  if (side_ == Side::relay && answer.clock.any_token()) return std::nullopt;
  return Failure{Status::empty, answer.clock.any_output()
                                    ? "the reply held text or a tool call, and no sound"
                                    : "the reply held no sound"};
}

void TurnReader::fill_sound(Record& record, const ReplyReader::Context& context) const {
  const Response& answer = turn_.answer;
  record.deliveries.reset();
  record.streamed_tokens = answer.facts.output_tokens.value_or(0);
  if (answer.last_sound) record.output_audio_ms = to_ms(playback().length());
  const std::optional<Instant> first = playback().first_sound();
  if (!first) return;
  const auto since_start = [&](Instant at) {
    return to_ms(std::max(at - context.start, Duration{}));
  };
  record.ttft_ms = record.ttfo_ms = since_start(*first);
  record.total_ms = since_start(std::max(*first, answer.last_sound.value_or(*first)));
  record.stall_ms = to_ms(playback().stall());
  record.leading_silence_ms = to_ms(playback().leading_silence());
  record.timing_uncertain =
      playback().first_sound_slack() + context.start_slack > TokenClock::tolerance;
  record.read_lag_ms = to_ms(answer.largest_slack + context.start_slack);
}

void TurnReader::fill_stages(Record& record, Instant start) const {
  std::vector<Stage> stages;
  const bool ok = record.status == Status::ok;
  // A turn that was cut off before any sound waited to its end, whatever text had come.
  const bool waited_out = !ok && !playback().first_sound();
  const double whole_ms =
      (waited_out ? std::nullopt : record.total_ms).value_or(record.duration_ms.value_or(0));
  const double wait_ms = (waited_out ? std::nullopt : record.ttfo_ms).value_or(whole_ms);
  double ended_ms = 0;
  if (turn_.end) {
    ended_ms = std::clamp(to_ms(turn_.end->at - start), 0.0, wait_ms);
    stages.push_back(
        {.kind = Stage::Kind::span, .name = std::string(end_of_turn_stage), .ms = ended_ms});
  }
  if (!turn_.end && !turn_.answer.began) {
    if (turn_.heard_speech && record.status == Status::timeout)
      record.failed_stage = end_of_turn_stage;
    return;
  }

  const double silence_ms = std::min(record.leading_silence_ms.value_or(0), wait_ms - ended_ms);
  Stage& response = stages.emplace_back(Stage{.name = std::string(response_stage),
                                              .start_ms = ended_ms,
                                              .ms = to_millionths(whole_ms - ended_ms),
                                              .status = record.status,
                                              .api = std::string(name_of(api_)),
                                              .input_tokens = record.input_tokens,
                                              .cached_tokens = record.cached_tokens,
                                              .output_tokens = record.output_tokens,
                                              .rtt_ms = record.rtt_ms,
                                              .input_audio_ms = record.input_audio_ms,
                                              .output_audio_ms = record.output_audio_ms});
  if (record.ttfo_ms && !waited_out)
    response.ttft_ms = response.handoff_ms = to_millionths(wait_ms - silence_ms - ended_ms);
  if (record.leading_silence_ms) {
    stages.push_back({.kind = Stage::Kind::span,
                      .name = std::string(leading_silence_stage),
                      .start_ms = to_millionths(wait_ms - silence_ms),
                      .ms = to_millionths(silence_ms)});
  }
  if (turn_.early_replies > 0)
    stages.push_back({.name = std::string(early_reply_stage), .background = true});
  if (!ok && record.status != Status::cancelled) record.failed_stage = response_stage;
  record.stages = stages_text(stages);
}

QuotaReport TurnReader::fill(Record& record, const ReplyReader::Context& context) const {
  const auto safe = [&](std::string_view text, std::size_t limit) -> std::optional<std::string> {
    if (text.empty()) return std::nullopt;
    return printable(redact(text, context.secrets), limit);
  };
  const Response& answer = turn_.answer;
  QuotaReport quota;
  if (const auto failed = failure(context.cut)) {
    record.status = failed->status;
    record.error = safe(failed->message, context.max_message_bytes);
    record.safe_error = safe(failed->safe_message, context.max_message_bytes);
    if (failed->status == Status::rate_limited)
      record.quota = read_refusal(429, answer.error_event, quota);
  }
  record.response_id = safe(answer.facts.id, longest_turn_label);
  record.finish_reason = safe(answer.facts.finish_reason, longest_turn_label);
  record.model = safe(model_, longest_turn_label);
  record.malformed_events = turn_.malformed_events + answer.facts.malformed_events;

  ReplyFacts billed = turn_.early_usage;
  if (turn_.early) add_usage(billed, turn_.early->facts);
  add_usage(billed, answer.facts);
  const bool in_text = side_ == Side::relay && !answer.last_sound;
  (in_text ? answer.clock : TokenClock()).fill(record, billed, context.start, context.start_slack);
  if (!in_text) fill_sound(record, context);
  record.billing = billed.billing;
  if (billed.cost_usd <= 1e9) record.cost_usd = billed.cost_usd;
  fill_stages(record, context.start);
  return quota;
}

}  // namespace tokenpace::llm
