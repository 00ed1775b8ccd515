#pragma once
// What each part of a recorded task waited for, so that it can be played with calls of other
// lengths. It reads no clock.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "model/stage.h"

namespace tokenpace::loadgen {

// A stage waits for all those beside it that had ended when it began, and then for the time that
// passed after the last of them. One that has parts ends in the same way after them.
class TaskShape {
 public:
  // The stages for which is_text_call() holds are its calls. `wait_ms` is the task's time.
  TaskShape(std::vector<Stage> stages, double wait_ms);

  // A call waits for none that comes after it.
  [[nodiscard]] std::size_t calls() const { return calls_.size(); }
  [[nodiscard]] const Stage& call(std::size_t number) const {
    return stages_[calls_[number].stage];
  }

  struct CallTime {
    double ms = 0, first_token_ms = 0;
  };

  // The times of one playing, which become known as its calls end.
  class Timeline {
   public:
    Timeline(const TaskShape& shape, double start_ms);

    void end_call(std::size_t number, CallTime time);
    [[nodiscard]] std::optional<double> start_of(std::size_t number) const;
    [[nodiscard]] std::optional<double> wait_ms() const { return times_[shape_->end_]; }
    // Once every call has ended. `calls` has their stages, but for name, start and parent.
    [[nodiscard]] std::vector<Stage> stages(std::span<const Stage> calls) const;

   private:
    void advance();

    const TaskShape* shape_;
    std::vector<std::optional<double>> times_;  // of each moment
    std::vector<std::optional<CallTime>> calls_;
    std::size_t known_ = 0;  // so many of the first moments are
  };

 private:
  // The later of two earlier moments, and then a pause or a call. The first is the task's start.
  struct Moment {
    std::size_t after = 0, also_after = 0;
    double pause_ms = 0;
    std::optional<std::size_t> call;
  };
  struct Placed {
    std::size_t start = 0, handoff = 0;  // its moments
  };
  struct Call {
    std::size_t stage = 0;
    double share = 1;  // of its tokens, after which it handed off
  };
  struct Level;

  std::size_t add(Moment moment);
  std::size_t reach(Level& level, double recorded_ms);
  std::size_t lay_out(std::size_t parent, double end_ms, Level& level,
                      const std::vector<std::vector<std::size_t>>& parts);

  std::vector<Stage> stages_;
  std::vector<Placed> placed_;  // as the stages
  std::vector<Moment> moments_;
  std::vector<Call> calls_;
  std::size_t end_ = 0;
};

}  // namespace tokenpace::loadgen
