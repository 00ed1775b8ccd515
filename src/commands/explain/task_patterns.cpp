#include "commands/explain/task_patterns.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.h"

namespace tokenpace::explain {
namespace {

using results::clock_tolerance_ms;

double end_of(const Stage& stage) { return stage.start_ms + stage.ms; }
bool has_failed(const Stage& stage) { return stage.status.value_or(Status::ok) != Status::ok; }
bool began_after(const Stage& later, const Stage& earlier) {
  return later.start_ms >= end_of(earlier) - clock_tolerance_ms;
}

// The places of the stages that the wait may have been for.
std::vector<std::size_t> in_order_of_start(std::span<const Stage> stages) {
  std::vector<std::size_t> order(stages.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t i) { return stages[i].background; });
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(stages[i].start_ms, i); });
  return order;
}

// Which stages are of this kind, or have one inside.
std::vector<bool> holding(std::span<const Stage> stages, Stage::Kind kind) {
  std::vector<bool> holds(stages.size());
  for (std::size_t i = stages.size(); i-- > 0;) {
    holds[i] = holds[i] || stages[i].kind == kind;
    if (holds[i] && stages[i].parent) holds[*stages[i].parent] = true;
  }
  return holds;
}

// For each stage that failed, the next of its name to begin. No two have the same one.
std::map<std::size_t, std::size_t> next_attempts(std::span<const Stage> stages,
                                                 std::span<const std::size_t> order) {
  std::map<std::size_t, std::size_t> next;
  std::map<std::string_view, std::set<std::pair<double, std::size_t>>> failed;  // by their ends
  for (const std::size_t i : order) {
    auto& earlier = failed[stages[i].name];
    if (!earlier.empty() && began_after(stages[i], stages[earlier.begin()->second]))
      next[earlier.extract(earlier.begin()).value().second] = i;
    if (has_failed(stages[i])) earlier.emplace(end_of(stages[i]), i);
  }
  return next;
}

// The spans beside two attempts that lie wholly between them, such as a sleep. Nothing where a call
// or a tool began there, since the task was then doing more than to wait.
std::optional<std::vector<std::size_t>> pause_between(std::span<const Stage> stages,
                                                      std::span<const std::size_t> order,
                                                      const Stage& failed, const Stage& again) {
  if (failed.parent != again.parent) return std::nullopt;
  const auto start_of = [&](std::size_t i) { return stages[i].start_ms; };
  std::vector<std::size_t> pause;
  for (auto i = std::ranges::lower_bound(order, end_of(failed) - clock_tolerance_ms, {}, start_of);
       i != order.end() && start_of(*i) < again.start_ms; ++i) {
    const Stage& stage = stages[*i];
    if (&stage == &failed) continue;
    const bool inside = began_after(again, stage);
    if (inside && stage.kind != Stage::Kind::span) return std::nullopt;
    if (inside && stage.parent == failed.parent) pause.push_back(*i);
  }
  return pause;
}

// The longest series of calls in which each follows the last, with an input that is no shorter.
std::vector<std::size_t> rising_calls(std::span<const Stage> stages, const std::string& name) {
  std::vector<std::size_t> longest;
  std::vector<std::size_t> series;
  for (const std::size_t i : in_order_of_start(stages)) {
    const Stage& call = stages[i];
    if (call.name != name || call.kind != Stage::Kind::model || !call.input_tokens ||
        has_failed(call))
      continue;
    if (!series.empty() && (call.input_tokens < stages[series.back()].input_tokens ||
                            !began_after(call, stages[series.back()]))) {
      if (series.size() > longest.size()) longest = series;
      series.clear();
    }
    series.push_back(i);
  }
  return series.size() > longest.size() ? series : longest;
}

std::string place_of_gap(const Stage* before, const Stage* after, const Stage* wrapper) {
  const auto name = [](const Stage* stage) { return printable(stage->name, 60); };
  const std::string inside = wrapper == nullptr ? "" : ", in " + name(wrapper);
  if (before != nullptr && after != nullptr)
    return fmt::format("between {} and {}{}", name(before), name(after), inside);
  if (after != nullptr) return fmt::format("at the start, before {}{}", name(after), inside);
  if (before != nullptr) return fmt::format("at the end, after {}{}", name(before), inside);
  return "from start to end" + inside;
}

}  // namespace

double Occurrence::saved_ms(const Turn& task) const {
  const double wait_ms = task.whole.wait_ms();
  return std::min(saved_by(task.stages, wait_ms, changes) + outside_ms, wait_ms);
}

std::vector<bool> tool_steps(std::span<const Stage> stages) {
  std::vector<bool> tools = holding(stages, Stage::Kind::tool);
  const std::vector<bool> models = holding(stages, Stage::Kind::model);
  for (std::size_t i = 0; i < stages.size(); ++i)
    tools[i] = stages[i].kind == Stage::Kind::tool || (tools[i] && !models[i]);
  return tools;
}

bool follows_at_once(const Stage& first, const Stage& second) {
  constexpr double longest_pause_ms = 50;
  return began_after(second, first) && second.start_ms - end_of(first) <= longest_pause_ms &&
         !has_failed(first) && !second.repeats;
}

Occurrence tools_in_turn(const Turn& task) {
  Occurrence found(task);
  const std::vector<bool> tools = tool_steps(task.stages);
  std::set<std::size_t> members;
  for (const auto& [first, second] : task.successions()) {
    if (!tools[first] || !tools[second] ||
        !follows_at_once(task.stages[first], task.stages[second]))
      continue;
    found.changes[second].joins_previous = true;
    members.insert({first, second});
  }
  found.count = static_cast<int>(members.size());
  for (const std::size_t i : members) found.weights[task.stages[i].name] += task.stages[i].ms;
  return found;
}

Occurrence repeated_calls(const Turn& task) {
  Occurrence found(task);
  std::map<std::size_t, const Stage*> answered;  // by the first stage with that name and input
  for (const std::size_t i : in_order_of_start(task.stages)) {
    const Stage& stage = task.stages[i];
    const Stage*& answer = answered[stage.repeats.value_or(i)];
    if (answer != nullptr && began_after(stage, *answer)) {
      ++found.count;
      found.changes[i].saved_ms = stage.ms;
      found.weights[stage.name] += stage.ms;
    }
    if (answer == nullptr && !has_failed(stage)) answer = &stage;
  }
  return found;
}

Occurrence retries(const Turn& task) {
  Occurrence found(task);
  const std::vector<Stage>& stages = task.stages;
  if (std::ranges::none_of(stages, has_failed)) return found;
  const std::vector<std::size_t> order = in_order_of_start(stages);
  const std::map<std::size_t, std::size_t> next = next_attempts(stages, order);
  std::vector<bool> dropped(stages.size());
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const Stage& failed = stages[i];
    // An error passes up through the spans around it, and is still one failure.
    dropped[i] = failed.parent && dropped[*failed.parent];
    const auto again = next.find(i);
    if (dropped[i] || again == next.end()) continue;
    dropped[i] = true;
    ++found.count;
    found.changes[i].saved_ms = failed.ms;
    double& weight = found.weights[stages[task.owners[i]].name] += failed.ms;
    const auto pause = pause_between(stages, order, failed, stages[again->second]);
    if (!pause) continue;
    for (const std::size_t span : *pause) found.changes[span].saved_ms = stages[span].ms;
    found.changes[again->second].starts_with = i;
    const double waited_ms = std::max(stages[again->second].start_ms - end_of(failed), 0.0);
    found.waited_ms += waited_ms;
    weight += waited_ms;
  }
  return found;
}

Occurrence growing_context(const Turn& task, const std::string& name,
                           const stats::LengthCurve* curve, Growth& growth) {
  constexpr std::size_t fewest_calls = 3;
  constexpr double least_ratio = 1.5, least_tokens = 1'000;
  Occurrence found(task);
  const std::vector<std::size_t> calls = rising_calls(task.stages, name);
  if (calls.size() < fewest_calls) return found;
  const auto count = [](std::optional<std::int64_t> tokens) {
    return static_cast<double>(tokens.value_or(0));
  };
  const double first = count(task.stages[calls.front()].input_tokens);
  const Stage& last = task.stages[calls.back()];
  if (count(last.input_tokens) - count(last.cached_tokens) <
      std::max(least_ratio * first, first + least_tokens))
    return found;
  found.count = static_cast<int>(calls.size());
  growth.first.add(first);
  growth.last.add(count(last.input_tokens));
  if (last.cached_tokens) growth.cached.add(count(last.cached_tokens));
  if (curve == nullptr) return found;
  for (const std::size_t i : calls) {
    const Stage& call = task.stages[i];
    const double extra_ms = curve->growth_ms(count(call.input_tokens), count(call.cached_tokens)) -
                            curve->growth_ms(first);
    found.changes[i].saved_ms = std::min(std::max(extra_ms, 0.0), call.ttft_ms.value_or(call.ms));
  }
  return found;
}

Occurrence time_in_no_span(const Turn& task) {
  constexpr double least_share = 0.05;
  Occurrence found(task);
  const std::vector<bool> wrappers = task.wrappers();
  double all_ms = 0;
  // One gap may run through several wrappers. It is said to be in the one that has most of it.
  std::vector<const results::PathSegment*> gap;
  const Stage* before = nullptr;
  const auto end_gap = [&](const Stage* after) {
    const bool before_a_retry =
        before != nullptr && after != nullptr && has_failed(*before) && before->name == after->name;
    if (!gap.empty() && !before_a_retry) {
      const auto most = std::ranges::max(gap, {}, &results::PathSegment::ms)->stage;
      double& weight =
          found.weights[place_of_gap(before, after, most ? &task.stages[*most] : nullptr)];
      for (const results::PathSegment* part : gap) {
        (part->stage ? found.changes[*part->stage].saved_ms : found.outside_ms) += part->ms;
        weight += part->ms;
        all_ms += part->ms;
      }
    }
    gap.clear();
    before = after;
  };
  for (const results::PathSegment& segment : task.path) {
    if (segment.stage && !wrappers[*segment.stage]) {
      end_gap(&task.stages[task.owners[*segment.stage]]);
    } else {
      gap.push_back(&segment);
    }
  }
  end_gap(nullptr);
  if (all_ms > 0 && all_ms >= least_share * task.whole.wait_ms())
    found.count = static_cast<int>(found.weights.size());
  return found;
}

Occurrence spikes(const Turn& task, const std::string& name, double usual_ms) {
  constexpr double times_the_usual = 3;
  Occurrence found(task);
  for (std::size_t i = 0; i < task.stages.size(); ++i) {
    const Stage& stage = task.stages[i];
    if (stage.name != name || stage.status.value_or(Status::ok) != Status::ok ||
        stage.ms <= times_the_usual * usual_ms)
      continue;
    ++found.count;
    found.changes[i].saved_ms = stage.ms - usual_ms;
    found.weights[name] += stage.ms;
  }
  return found;
}

}  // namespace tokenpace::explain
