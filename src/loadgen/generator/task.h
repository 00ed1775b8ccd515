#pragma once
// The units of work that a generator sends.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/clock.h"
#include "model/chat.h"
#include "model/price.h"

namespace tokenpace::loadgen {

struct Request {
  std::string wire;
  Tokens likely;  // with the whole cap as its output
  Tokens most;
  std::optional<std::int64_t> asked_input_tokens, asked_output_tokens;
  std::shared_ptr<const Chat> input;  // see llm::Call::Start
};

// What a virtual user does in one go: a single request, a conversation, or an agent's steps.
struct Task {
  Request request;
  Duration at{};  // in an open loop, from its start
  std::optional<std::int64_t> prompt;
  bool repeated = false;

  std::int64_t steps = 1;
  Duration pause{};  // between a reply and the next request
  // Makes the next request from the last reply. Absent where requests stand alone.
  std::function<Request(std::string reply)> follow;
};

}  // namespace tokenpace::loadgen
