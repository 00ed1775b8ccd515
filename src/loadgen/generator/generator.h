#pragma once
// The load generator: sends one process's requests, from threads of its own.

#include <memory>
#include <optional>
#include <vector>

#include "loadgen/generator/load.h"
#include "loadgen/generator/plan.h"

namespace tokenpace::loadgen {

struct GeneratorState;
class Worker;

class Generator final : public Load {
 public:
  Generator(LoadPlan plan, SharedLimits shared_limits);
  ~Generator() override;

  void start_round(std::optional<std::int64_t> tasks) override;
  void end_round() override;
  void cancel() override;
  PollResult poll(Duration patience) override;

  // For its share of a round that other processes start at the same moment.
  [[nodiscard]] bool connected() const;
  void join_round(std::optional<std::int64_t> tasks, Instant at);

 private:
  void wake_workers(Instant at);

  std::unique_ptr<GeneratorState> state_;
  std::vector<std::unique_ptr<Worker>> workers_;
  bool round_to_start_ = false;
};

}  // namespace tokenpace::loadgen
