#include "commands/tune/launcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/units.h"
#include "loadgen/runner/calibration.h"
#include "loadgen/runner/capacity_search.h"

namespace tokenpace::tune {
namespace {

struct LaunchError {
  LaunchFailure mishap = LaunchFailure::failing;
  std::string cause;
};

std::vector<results::ResultSummary> measure_turn(const loadgen::BenchmarkSpec& turn,
                                                 ChildProcess& engine, const LaunchSetup& rig) {
  if (!turn.conditions.capacity_role) return {rig.measure(turn)};
  std::vector<results::ResultSummary> points;
  while (!engine.exit() && !rig.interrupted()) {
    std::optional<loadgen::BenchmarkSpec> point =
        loadgen::next_point(turn, rig.turns.highest_load(), points);
    if (!point || point->conditions.capacity_role >= CapacityRole::search_p99) break;
    points.push_back(rig.measure(std::move(*point)));
  }
  return points;
}

// An overloaded engine times requests out too, but answers once they are gone.
bool has_hung(const results::ResultSummary& last, const EngineAddress& address,
              const LaunchSetup& rig) {
  if (std::ranges::count(last.failures, Status::timeout, &results::Failure::status) == 0)
    return false;
  if (last.requests == 1 && last.info.ending == StopReason::failing) return true;
  const std::unique_ptr<loadgen::TargetState> subject = rig.subject_at(address);
  loadgen::CostLimiter purse(std::nullopt);
  loadgen::Prober prober(
      *subject, purse,
      {.api = subject->target.api, .timeout = from_ms(last.info.conditions.timeout_ms)},
      rig.interrupted);
  loadgen::calibrate(
      {.subject = subject.get(), .workload = {.input = loadgen::Lengths::exactly(16)}}, prober,
      false);
  return !subject->met;
}

std::optional<LaunchError> trouble_in(std::span<const results::ResultSummary> results,
                                      ChildProcess& engine, const EngineAddress& address,
                                      const LaunchSetup& rig) {
  if (results.empty() || results.back().failed == 0) return std::nullopt;
  const results::ResultSummary& last = results.back();
  // Its sockets close a moment before its end is known.
  if (engine.exit(300ms)) return std::nullopt;
  if (has_hung(last, address, rig)) {
    return LaunchError{LaunchFailure::hung,
                       fmt::format("It stopped answering, with {} for each request.",
                                   format_duration(from_ms(last.info.conditions.timeout_ms)))};
  }
  if (std::ranges::any_of(results, &results::ResultSummary::succeeded)) return std::nullopt;
  return LaunchError{
      LaunchFailure::failing,
      fmt::format("No request succeeded: {}.", without_full_stop(last.failures.front().message))};
}

std::optional<LaunchError> put_to_work(const LaunchRequest& order, const LaunchSetup& rig,
                                       ChildProcess& engine, EngineAddress address, Instant start,
                                       Launch& launch) {
  const config::Recipe& recipe = rig.variants.recipe();
  const std::unique_ptr<loadgen::TargetState> subject = rig.subject_at(address);
  if (const auto lack =
          await_ready(engine, recipe, subject->target, subject->route, rig.interrupted)) {
    return LaunchError{LaunchFailure::hung,
                       fmt::format("It was not ready within {}: {}.",
                                   format_duration(recipe.start_timeout), *lack)};
  }
  launch.ready_ms = to_ms(now() - start);
  const loadgen::BenchmarkSpec turn = rig.turns.measurement(launch, *subject);
  const std::vector<results::ResultSummary> results = measure_turn(turn, engine, rig);
  if (subject->first_token_at) launch.cold_start_ms = to_ms(*subject->first_token_at - start);
  std::optional<LaunchError> trouble = trouble_in(results, engine, address, rig);
  if (trouble || !order.exam || engine.exit() || rig.interrupted()) return trouble;

  const Instant exam_start = now();
  address.greedy = true;
  const std::unique_ptr<loadgen::TargetState> examinee = rig.subject_at(address);
  loadgen::BenchmarkSpec like = turn;
  like.subject = examinee.get();
  like.timeout = rig.turns.users_timeout();
  const results::ResultSummary exam = rig.measure(rig.examiner->exam_for(like, rig.min_quality));
  launch.exam_ms = to_ms(now() - exam_start);
  return trouble_in({&exam, 1}, engine, address, rig);
}

}  // namespace

Launch launch(const LaunchRequest& order, const LaunchSetup& rig) {
  Launch launch = order.launch;
  for (const BuildStep& making : rig.variants.makings(order.choices)) {
    if (!make(making, launch, rig.interrupted)) return launch;
  }
  const EngineAddress address{launch.variant, free_port(), rig.variants.model(order.choices)};
  const Invocation command = rig.variants.command(order.choices, address.port);
  const Instant start = now();
  ChildProcess engine(command);
  const std::optional<LaunchError> trouble =
      put_to_work(order, rig, engine, address, start, launch);
  const std::optional<ChildProcess::Exit> exit = engine.exit();
  engine.stop(rig.interrupted() || (trouble && trouble->mishap == LaunchFailure::hung));
  launch.peak_mb = engine.peak_mb();
  launch.took_ms = to_ms(now() - start);
  if (exit) {
    const bool killed = exit->signal == SIGKILL || exit->status == 128 + SIGKILL;
    blame(
        launch, engine, killed ? LaunchFailure::out_of_memory : LaunchFailure::crashed,
        fmt::format("It {} {}{}.", exit->text(),
                    launch.ready_ms ? "while it was measured" : "before it was ready",
                    killed ? ", which is how the system ends a program when memory runs out" : ""));
  } else if (trouble) {
    blame(launch, engine, trouble->mishap, trouble->cause);
  }
  return launch;
}

}  // namespace tokenpace::tune
