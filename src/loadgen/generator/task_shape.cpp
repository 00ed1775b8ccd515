#include "loadgen/generator/task_shape.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/units.h"
#include "model/text_call.h"

namespace tokenpace::loadgen {
namespace {

// A stage may seem to start this long before the one that it waited for has ended.
constexpr double overlap_ms = 1;
constexpr std::size_t deepest_stage = 128;

// Some SDKs run a tool inside the span of the call that asked for it. Such a tool follows the
// call. Anything else inside a call, such as its HTTP request, is the call itself.
std::vector<Stage> with_plain_calls(std::vector<Stage> recorded) {
  struct Fate {
    std::optional<std::int64_t> kept_as, inside;  // places among those kept
    std::size_t depth = 0;
  };
  std::vector<Fate> fates;
  std::vector<Stage> kept;
  for (Stage& stage : recorded) {
    const Fate above = stage.parent ? fates.at(*stage.parent) : Fate{};
    const bool is_call = is_text_call(stage);
    if (above.inside && stage.kind != Stage::Kind::tool && !is_call) {
      fates.push_back(above);
      continue;
    }
    const bool beside = above.inside || above.depth == deepest_stage;
    stage.parent = beside ? kept[*above.kept_as].parent : above.kept_as;
    stage.repeats.reset();
    if (above.inside) {
      Stage& call = kept[*above.inside];
      call.ms = std::clamp(stage.start_ms - call.start_ms, 0.0, std::max(call.ms, 0.0));
    }
    fates.push_back({std::ssize(kept), is_call ? std::optional(std::ssize(kept)) : std::nullopt,
                     above.depth + (beside ? 0 : 1)});
    kept.push_back(std::move(stage));
  }
  return kept;
}

double share_before_handoff(const Stage& call) {
  const double first_ms = call.ttft_ms.value_or(0);
  if (!call.handoff_ms || call.ms <= first_ms) return 1;
  return std::clamp((*call.handoff_ms - first_ms) / (call.ms - first_ms), 0.0, 1.0);
}

}  // namespace

// The parts of one stage, or of the task, as far as they have been laid out.
struct TaskShape::Level {
  std::size_t latest = 0;                      // the moment by which all that has ended had done so
  double latest_ms = 0;                        // as recorded
  std::multimap<double, std::size_t> running;  // the moments of their ends, by recorded time
};

TaskShape::TaskShape(std::vector<Stage> stages, double wait_ms)
    : stages_(with_plain_calls(std::move(stages))), placed_(stages_.size()), moments_(1) {
  std::vector<std::vector<std::size_t>> parts(stages_.size() + 1);  // the last are the task's own
  for (std::size_t i = 0; i < stages_.size(); ++i)
    parts[stages_[i].parent.value_or(std::ssize(stages_))].push_back(i);
  for (auto& list : parts)
    std::ranges::sort(list, {}, [&](std::size_t i) { return std::pair(stages_[i].start_ms, i); });
  Level task;
  end_ = lay_out(stages_.size(), wait_ms, task, parts);
}

std::size_t TaskShape::add(Moment moment) {
  moments_.push_back(moment);
  return moments_.size() - 1;
}

// The moment that stands for this recorded time.
std::size_t TaskShape::reach(Level& level, double recorded_ms) {
  auto ended = level.running.begin();
  for (; ended != level.running.end() && ended->first <= recorded_ms + overlap_ms; ++ended) {
    level.latest = add({level.latest, ended->second});
    level.latest_ms = std::max(level.latest_ms, ended->first);
  }
  level.running.erase(level.running.begin(), ended);
  return add({level.latest, level.latest, std::max(recorded_ms - level.latest_ms, 0.0)});
}

// Returns the parent's end. What outlives it is left running.
std::size_t TaskShape::lay_out(std::size_t parent, double end_ms, Level& level,
                               const std::vector<std::vector<std::size_t>>& parts) {
  std::optional<std::size_t> end;
  for (const std::size_t place : parts[parent]) {
    const Stage& stage = stages_[place];
    if (!end && stage.start_ms > end_ms) end = reach(level, end_ms);
    Placed& own = placed_[place];
    own.start = reach(level, stage.start_ms);
    Level inner{.latest = own.start, .latest_ms = std::max(stage.start_ms, 0.0)};
    if (is_text_call(stage)) {
      own.handoff = add({own.start, own.start, 0, calls_.size()});
      calls_.push_back({place, share_before_handoff(stage)});
    } else {
      own.handoff = lay_out(place, stage.handed_off_at(), inner, parts);
    }
    if (stage.background) continue;
    level.running.emplace(stage.handed_off_at(), own.handoff);
    level.running.merge(inner.running);
  }
  return end ? *end : reach(level, end_ms);
}

TaskShape::Timeline::Timeline(const TaskShape& shape, double start_ms)
    : shape_(&shape), times_(shape.moments_.size()), calls_(shape.calls()) {
  times_[0] = start_ms;
  advance();
}

void TaskShape::Timeline::end_call(std::size_t number, CallTime time) {
  calls_[number] = time;
  advance();
}

void TaskShape::Timeline::advance() {
  for (std::size_t i = known_; i < times_.size(); ++i) {
    const Moment& moment = shape_->moments_[i];
    if (!times_[i] && times_[moment.after] && times_[moment.also_after] &&
        (!moment.call || calls_[*moment.call])) {
      double ms = moment.pause_ms;
      if (moment.call) {
        const CallTime& call = *calls_[*moment.call];
        ms = std::lerp(call.first_token_ms, call.ms, shape_->calls_[*moment.call].share);
      }
      times_[i] = std::max(*times_[moment.after], *times_[moment.also_after]) + ms;
    }
    if (times_[i] && i == known_) ++known_;
  }
}

std::optional<double> TaskShape::Timeline::start_of(std::size_t number) const {
  return times_[shape_->placed_[shape_->calls_[number].stage].start];
}

std::vector<Stage> TaskShape::Timeline::stages(std::span<const Stage> calls) const {
  std::vector<Stage> played;
  for (std::size_t i = 0; const Stage& recorded : shape_->stages_) {
    const Placed& placed = shape_->placed_[i++];
    const std::optional<std::size_t> call = shape_->moments_[placed.handoff].call;
    Stage& stage = played.emplace_back(call ? calls[*call] : recorded);
    const double start_ms = times_[placed.start].value_or(0);
    const double handoff_ms = to_millionths(times_[placed.handoff].value_or(0) - start_ms);
    stage.name = recorded.name;
    stage.parent = recorded.parent;
    stage.background = recorded.background;
    stage.start_ms = to_millionths(start_ms);
    if (recorded.handoff_ms) stage.handoff_ms = handoff_ms;
    if (call) continue;
    stage.request.reset();
    stage.ms = handoff_ms + std::max(recorded.ms - recorded.handoff_ms.value_or(recorded.ms), 0.0);
  }
  return played;
}

}  // namespace tokenpace::loadgen
