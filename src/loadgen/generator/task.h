#pragma once
// The units of work that a generator sends.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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

class TaskShape;

enum class TaskPart : std::uint8_t {
  whole,
  in_doubt,   // its calls are a load, but their time is not that of the task
  lone_call,  // of no task
};

// A task of a trace, whose requests do not depend on its replies.
struct RecordedTask {
  std::shared_ptr<const TaskShape> shape;
  std::vector<Request> later;  // after the task's first
  TaskPart part = TaskPart::whole;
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
  std::optional<RecordedTask> recorded;

  [[nodiscard]] std::size_t bytes() const {
    std::size_t sum = request.wire.size();
    for (std::size_t i = 0; recorded && i < recorded->later.size(); ++i)
      sum += recorded->later[i].wire.size();
    return sum;
  }
};

}  // namespace tokenpace::loadgen
