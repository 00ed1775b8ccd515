#include "loadgen/runner/turn_requests.h"

#include "audio/clip.h"
#include "llm/client/request.h"
#include "loadgen/runner/call_inputs.h"
#include "loadgen/runner/pipeline_state.h"
#include "loadgen/runner/turn_size.h"
#include "loadgen/workload/synthetic.h"

namespace tokenpace::loadgen {

Request turn_request(const BenchmarkSpec& spec, Chat input) {
  const TargetState& target_state = *spec.target_state;
  Request request;
  if (target_state.target.price) {
    request.likely = turn_tokens(spec, input, Guess::likely);
    request.most = turn_tokens(spec, input, Guess::most);
  }
  // A recording is too large to be copied on a thread that is timing other turns.
  if (target_state.pipeline->layout.listens()) {
    const TargetState& first = *target_state.pipeline->stages.front().target_state;
    input.speech = salted(*input.speech, fresh_seed());
    const Chat speech{.speech = input.speech, .stream = spec.conditions.stream};
    request.wire = net::render(first.route, llm::http_request(first.target, speech));
  }
  request.input = std::make_shared<Chat>(std::move(input));
  return request;
}

std::string made_up_question(Random& random) {
  constexpr std::int64_t words = 6;
  const auto from = static_cast<std::int64_t>(random.next() % 1'000'000);
  std::string question = "What is there to know about the";
  append_words(question, from, from + words, random.next());
  return question + "?";
}

}  // namespace tokenpace::loadgen
