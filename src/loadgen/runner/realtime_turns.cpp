#include "loadgen/runner/realtime_turns.h"

#include <algorithm>

#include "llm/client/realtime_call.h"
#include "loadgen/runner/call_inputs.h"

namespace tokenpace::loadgen {
namespace {

// A session reads all of its earlier turns again.
void add_history(Tokens& turn, const Tokens& before) {
  turn.input += before.input + before.output;
  turn.input_audio += before.input_audio + before.output_audio;
}

}  // namespace

void call_in_realtime(llm::CallSettings& call, const BenchmarkSpec& spec) {
  // The target is read when a client is made, since calibration may yet find its model.
  call.client = [state = spec.target_state, patient = spec.timeout.has_value()](
                    net::Loop& loop, const net::Route& route, const net::PoolOptions& /*pool*/) {
    return llm::make_realtime_client(
        {.target = state->target, .speech = state->encoded_speech, .patient = patient}, loop,
        route);
  };
}

Duration stagger_of(const BenchmarkSpec& spec) {
  if (spec.conditions.operation() != Operation::realtime || !spec.workload.clips) return {};
  Duration shortest = Duration::max();
  for (const auto& clip : *spec.workload.clips) {
    const auto samples = static_cast<std::int64_t>(clip->speech_end);
    shortest = std::min(shortest, audio::duration_of(samples, clip->rate));
  }
  return shortest;
}

std::function<Request(std::string)> later_turns(const Target& target,
                                                std::shared_ptr<const Clips> clips,
                                                const Request& first) {
  struct Session {
    Target target;
    std::shared_ptr<const Clips> clips;
    Request last;
  };
  return [session = std::make_shared<Session>(Session{target, std::move(clips), first})](
             const std::string& /*reply*/) {
    const Clips& all = *session->clips;
    Chat chat = *session->last.input;
    const auto place = std::ranges::find(all, chat.speech) - all.begin();
    chat.speech = all.at(static_cast<std::size_t>(place + 1) % all.size());
    Request next = call_request(session->target, {}, std::move(chat));
    add_history(next.likely, session->last.likely);
    add_history(next.most, session->last.most);
    return session->last = std::move(next);
  };
}

}  // namespace tokenpace::loadgen
