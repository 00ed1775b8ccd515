#pragma once
// One timing thread: its event loop, its connections, and when its virtual users begin tasks.

#include <deque>
#include <optional>
#include <thread>
#include <vector>

#include "loadgen/generator/generator_state.h"
#include "loadgen/generator/virtual_user.h"

namespace tokenpace::loadgen {

class Worker {
 public:
  Worker(GeneratorState& state, std::int64_t index);
  ~Worker();

  // From any thread.
  void start_round(Instant at);
  void cancel();

 private:
  struct UserSlot {
    explicit UserSlot(Worker& worker);
    void wake_at(Instant at);

    VirtualUser user;
    net::Timer timer;
    Instant due;
    Duration paced{};
    bool alone = false;  // on a schedule: nothing else was open when its task began
  };

  void run();
  bool have_next(net::Timer& retry);
  std::optional<Job> claim(Instant at, const RateLimiter::Pass& pass);
  void freed(UserSlot& slot, Instant at);

  void wake_users(Instant at);
  void begin_next(UserSlot& slot);

  void keep_schedule();

  void arrive();
  void admit(Job job);
  void serve_queue();
  UserSlot& free_slot();

  GeneratorState& state_;
  const LoadPlan& plan_;
  std::int64_t index_;
  net::Loop loop_;
  std::unique_ptr<llm::Client> client_;
  net::Timer arrival_, queue_;
  std::deque<UserSlot> slots_;
  std::vector<UserSlot*> free_;
  std::optional<Schedule> schedule_;
  Instant not_before_;  // on that schedule
  std::optional<Task> next_;
  Duration next_paced_{};
  bool dry_ = false;
  std::thread thread_;
};

}  // namespace tokenpace::loadgen
