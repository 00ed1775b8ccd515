#pragma once
// Plays a recorded task, whose calls may overlap. Each call goes to a virtual user of its own.

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "loadgen/generator/task_shape.h"
#include "loadgen/generator/virtual_user.h"

namespace tokenpace::loadgen {

class TaskPlayer {
 public:
  // `on_end` gets the task's last record, if it is still to be kept, and the count of calls sent.
  using Callback = std::function<void(std::optional<Record>, std::int64_t sent, Instant at)>;
  TaskPlayer(GeneratorState& state, net::Loop& loop, llm::Client& client, Callback on_end);

  void begin(Job job);
  void cancel();

 private:
  struct Playing {
    Job job;
    Instant origin;
    // The second leaves out our own lateness and any wait for a quota, and is what is recorded.
    TaskShape::Timeline on_the_clock, measured;
    std::vector<std::optional<Instant>> due;  // of each call, once that is known
    std::vector<Stage> calls;
    std::size_t open = 0, succeeded = 0;
    std::int64_t sent = 0;
  };

  void send_what_is_due();
  void call_ended(std::size_t number, std::optional<Record> record, Instant at);
  void take(std::size_t number, Record& record, Instant at);

  GeneratorState& state_;
  net::Loop& loop_;
  llm::Client& client_;
  Callback on_end_;
  std::deque<VirtualUser> users_;
  std::vector<VirtualUser*> free_;
  std::optional<Playing> playing_;
  bool cancelled_ = false;
};

}  // namespace tokenpace::loadgen
