#include "gateway/websocket/voice_turns.h"

#include <algorithm>

#include "gateway/websocket/messages.h"
#include "gateway/websocket/turn_records.h"

namespace tokenpace::gateway {
namespace {

constexpr std::size_t most_pending = 32;  // of responses, of requests for them and of utterances
constexpr std::size_t most_stage_bytes = 16'384;
constexpr Duration usage_follows_within = 500ms, unheard_after = 2s;

void push_bounded(auto& queue, auto item) {
  if (queue.size() == most_pending) queue.pop_front();
  queue.push_back(item);
}

bool ends_in_tool_calls(const JsonObject& message) {
  return message["toolCall"] ||
         std::ranges::any_of(message["response"]["output"].items(), [](JsonSpan item) {
           return item["type"].escaped().ends_with("_call");
         });
}

// A delta may trail its response. And Gemini also ends a turn in which it said nothing, as after a
// tool call or at a pause.
bool is_left_over(const JsonObject& message, std::string_view last_id) {
  if (message["response_id"]) return message["response_id"].is(last_id);
  return message["serverContent"] && !message["serverContent"]["modelTurn"];
}

}  // namespace

VoiceTurns::VoiceTurns(Api api, Kind kind, std::vector<std::string> secrets)
    : api_(api),
      kind_(kind),
      secrets_(std::move(secrets)),
      session_{.input = llm::realtime::protocol_of(api).input},
      between_(api, llm::TurnReader::Side::relay) {}

void VoiceTurns::from_client(const llm::realtime::ClientEvent& event, Instant at) {
  if (event.clears || event.writes) speech_end_.forget();
  for (const auto& sound : event.sound) speech_end_.add(sound, session_.input, at);
  if (event.commits) {
    // A commit just after the target's own has no speech left.
    if (const auto ended_at = speech_end_.as_committed(); ended_at || speech_.empty())
      speech_ended(ended_at, at, false);
  }
  if (event.writes) {
    speech_.clear();
    between_.next_turn();
    give_up_on_tools();
  }
  if (event.asks) push_bounded(asks_, Ask{at, event.aside});
}

void VoiceTurns::speech_ended(std::optional<Instant> ended_at, Instant at, bool will_be_answered) {
  give_up_on_tools();
  if (kind_ != Kind::transcription) speech_.clear();
  push_bounded(speech_, Speech{ended_at, at, will_be_answered || kind_ == Kind::transcription});
}

bool VoiceTurns::from_target(std::string_view message, Instant at) {
  const JsonObject object = scan_object(message);
  llm::realtime::ServerEvent event;
  llm::realtime::protocol_of(api_).scan(object, session_, event);
  if (!responses_.empty() && responses_.front().reader.concluded()) {
    const bool is_its_usage = object["usageMetadata"] && !event.responding;
    if (is_its_usage) responses_.front().reader.read(message, Arrival::exactly(at));
    conclude(responses_.front(), std::nullopt);
    if (is_its_usage) return false;
  }
  if (const auto status = status_of_error(object)) {
    read_error(object, *status, at);
    return false;
  }
  has_been_greeted_ = true;
  just_failed_ = false;
  read_session(object, event, at);
  if (read_transcript(object, at)) return true;
  if (object["serverContent"]["generationComplete"].is_true() && !responses_.empty())
    responses_.front().generated = true;
  if (!event.responding && (!event.has_facts || event.greeting || event.ready)) return false;

  const std::string_view id = event.response_id;
  const auto known = std::ranges::find_if(
      responses_, [&](const Response& response) { return id.empty() || response.id == id; });
  if (known != responses_.end()) {
    read(*known, object, at);
    return false;
  }
  if (!event.responding || is_left_over(object, last_id_)) return false;
  const bool may_be_aside = !object["response"]["conversation_id"];
  read(begin(id, may_be_aside && std::ranges::any_of(asks_, &Ask::aside), at), object, at);
  return true;
}

void VoiceTurns::read_session(const JsonObject& message, const llm::realtime::ServerEvent& event,
                              Instant at) {
  if (!event.greeting && !event.ready && !event.speech_started && !event.speech_stopped) return;
  if (!event.responding) between_.read(message.text, Arrival::exactly(at));
  if (const JsonSpan settings = message["session"]) {
    const JsonSpan input = settings["audio"] ? settings["audio"]["input"] : settings;
    if (settings["type"].is("transcription") && kind_ == Kind::conversation)
      kind_ = Kind::transcription;
    detects_turns_ = input["turn_detection"]["type"].is_string();
    answers_unasked_ = !input["turn_detection"]["create_response"].is_false();
  }
  if (event.speech_started) {
    speech_end_.target_heard_start(event.audio_ms);
    if (kind_ != Kind::transcription) speech_.clear();
  }
  if (event.speech_stopped)
    speech_ended(speech_end_.as_detected(event.audio_ms, session_.silence_ms), at,
                 answers_unasked_ && responses_.empty());
}

bool VoiceTurns::read_transcript(const JsonObject& message, Instant at) {
  const std::string_view type = message["type"].escaped();
  const bool failed = type.ends_with("transcription.failed");
  const bool ended = failed || type.ends_with("transcription.completed");
  // The second is vLLM's, which only transcribes.
  if ((kind_ != Kind::transcription || !ended) && type != "transcription.done") return false;
  const Speech speech = speech_.empty() ? Speech{.known_at = at} : speech_.front();
  if (!speech_.empty()) speech_.pop_front();
  Turn& turn =
      finished_.emplace_back(Turn{.start = speech.ended_at.value_or(speech.known_at), .end = at});
  Record& record = turn.record;
  const JsonSpan usage = message["usage"];
  record.input_tokens = usage[usage["input_tokens"] ? "input_tokens" : "prompt_tokens"].count();
  record.output_tokens =
      usage[usage["output_tokens"] ? "output_tokens" : "completion_tokens"].count();
  record.billing.input_audio_tokens =
      usage["input_token_details"]["audio_tokens"].count().value_or(0);
  if (const auto seconds = usage["seconds"].number(); seconds >= 0.0 && seconds < 1e6)
    record.input_audio_ms = seconds.value_or(0) * 1e3;
  if (failed) {
    record.status = Status::stream_error;
    record.error = "the transcription failed";
  } else {
    record.ttft_ms = record.ttfo_ms = record.total_ms = to_ms(at - turn.start);
  }
  if (!speech.ended_at) forget_wait(record);
  return true;
}

// An error in a client's message, such as a second cancellation, is no turn's failure.
void VoiceTurns::read_error(const JsonObject& message, int status, Instant at) {
  if (status == 400 && has_been_greeted_) {
    if (!message["error"]["code"].is("response_cancel_not_active")) asks_.clear();
  } else if (!responses_.empty()) {
    asks_.clear();
    responses_.front().reader.read(message.text, Arrival::exactly(at));
  } else if (longest_wait() || !has_been_greeted_) {
    read(begin("", false, at), message, at);
  }
}

VoiceTurns::Response& VoiceTurns::begin(std::string_view id, bool aside, Instant at) {
  if (responses_.size() == most_pending)
    conclude(responses_.front(), llm::Cut{Status::truncated, "the response never ended"});
  Response& response = responses_.emplace_back(
      Response{.reader = between_, .id = std::string(id), .start = at, .ended_at = at});
  const auto ask = std::ranges::find(asks_, aside, &Ask::aside);
  const bool asked = ask != asks_.end();
  if (asked) {
    response.start = ask->at;
    asks_.erase(ask);
  }
  if (aside) {
    response.reader.next_turn();
    return response;
  }
  between_.next_turn();
  // Gemini seldom says that speech has ended. It just answers.
  if (speech_.empty() && !asked && api_ == Api::gemini_live) {
    if (const auto ended_at = speech_end_.as_detected({}, {})) speech_ended(ended_at, at, true);
  }
  if (!speech_.empty()) {
    response.after_speech = true;
    response.timed = speech_.back().ended_at.has_value();
    response.start = speech_.back().ended_at.value_or(speech_.back().known_at);
    speech_.clear();
  } else {
    response.timed = asked;
    response.before = std::exchange(awaiting_tools_, std::nullopt);
    response.after_speech = response.before.has_value();
    if (!response.before) return response;
    // A target that runs its own tools goes on unasked.
    response.timed = true;
    response.start = std::max(response.start, response.before->end);
  }
  return response;
}

void VoiceTurns::read(Response& response, const JsonObject& message, Instant at) {
  const llm::realtime::ServerEvent& event =
      response.reader.read(message.text, Arrival::exactly(at));
  if (response.last_output || !event.sound.empty() || message["delta"]) response.last_output = at;
  response.ended_at = at;
  if (!response.reader.concluded()) return;
  response.calls_tools = ends_in_tool_calls(message);
  // Gemini may send the usage in a message of its own.
  if (api_ != Api::gemini_live || response.reader.facts().input_tokens)
    conclude(response, std::nullopt);
}

void VoiceTurns::conclude(Response& response, const std::optional<llm::Cut>& cut) {
  Turn turn{.start = response.start, .end = response.ended_at};
  Record& record = turn.record;
  record.duration_ms = to_ms(turn.end - turn.start);
  response.reader.fill(record, {.start = turn.start, .cut = cut, .secrets = secrets_});
  record.read_lag_ms.reset();
  const bool was_heard = response.reader.playback().first_sound().has_value();
  // A caller who interrupts what they hear has had their wait, and it counts. So does a response of
  // tool calls that came whole.
  if ((record.status == Status::cancelled && response.reader.concluded() && was_heard) ||
      (record.status == Status::empty && response.calls_tools)) {
    if (was_heard) record.finish_reason = "cancelled";
    record.status = Status::ok;
    record.error.reset();
    record.safe_error.reset();
    record.failed_stage.reset();
    if (!record.ttft_ms) record.ttft_ms = record.ttfo_ms = record.total_ms = record.duration_ms;
  }
  // A transcript that runs ahead of its sound is not what the caller waits for.
  if (record.status == Status::cancelled && !was_heard && response.after_speech)
    record.ttft_ms = record.ttfo_ms = record.total_ms = std::nullopt;
  if (const std::optional<Turn>& before = response.before) {
    join_after_tools(record, before->record, to_ms(before->end - before->start),
                     to_ms(turn.start - before->start));
    turn.start = before->start;
  }
  if (!response.timed || kind_ == Kind::sideband) forget_wait(record);

  const bool goes_on = response.after_speech && response.calls_tools && !was_heard &&
                       record.status == Status::ok &&
                       record.stages.value_or("").size() < most_stage_bytes;
  last_id_ = response.id;
  just_failed_ = record.status != Status::ok && record.status != Status::cancelled;
  responses_.remove_if([&](const Response& each) { return &each == &response; });
  if (goes_on) {
    give_up_on_tools();
    awaiting_tools_ = std::move(turn);
  } else {
    finished_.push_back(std::move(turn));
  }
}

// The caller has gone on without hearing an answer, so how long that would have taken is unknown.
void VoiceTurns::give_up_on_tools() {
  if (!awaiting_tools_) return;
  forget_wait(awaiting_tools_->record);
  finished_.push_back(*std::exchange(awaiting_tools_, std::nullopt));
}

void VoiceTurns::tick(Instant at) {
  if (!responses_.empty() && responses_.front().reader.concluded() &&
      at - responses_.front().ended_at >= usage_follows_within)
    conclude(responses_.front(), std::nullopt);
}

// The sound may have been a cough or an echo, so it is no miss. But a target that has stopped
// hearing its callers must not go unseen.
void VoiceTurns::note_unheard_speech(const llm::Cut& cut, Instant at) {
  const std::optional<Instant> ended_at = speech_end_.as_committed();
  if (!detects_turns_ || !ended_at ||
      at - *ended_at < unheard_after + from_ms(session_.silence_ms.value_or(0)))
    return;
  finished_.push_back({{.status = Status::cancelled,
                        .error = cut.message + ", and the caller's last sound had ended no turn"},
                       *ended_at,
                       at});
  forget_wait(finished_.back().record);
}

void VoiceTurns::end(const llm::Cut& cut, bool broke, Instant at) {
  tick(Instant::max());
  if (responses_.empty() && ((broke && !just_failed_) || longest_wait())) begin("", false, at);
  if (responses_.empty()) note_unheard_speech(cut, at);
  while (!responses_.empty()) {
    responses_.front().ended_at = at;
    conclude(responses_.front(), cut);
  }
  give_up_on_tools();
}

std::optional<VoiceTurns::Wait> VoiceTurns::longest_wait() const {
  for (const Response& response : responses_) {
    if (!response.reader.concluded() && !response.generated)
      return Wait{response.start, response.last_output};
  }
  if (!speech_.empty() && speech_.front().will_be_answered) return Wait{speech_.front().known_at};
  if (!asks_.empty() && api_ != Api::gemini_live) return Wait{asks_.front().at};
  return std::nullopt;
}

}  // namespace tokenpace::gateway
