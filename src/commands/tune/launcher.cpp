#include "commands/tune/launcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/units.h"
#include "commands/common/console.h"
#include "config/targets.h"
#include "llm/dialect/dialect.h"
#include "loadgen/runner/calibration.h"
#include "loadgen/runner/capacity_search.h"

namespace tokenpace::tune {
namespace {

struct LaunchError {
  LaunchFailure failure = LaunchFailure::failing;
  std::string cause;
};

std::vector<results::ResultSummary> measure_launch(const loadgen::BenchmarkSpec& spec,
                                                   ChildProcess& engine, const LaunchSetup& setup) {
  if (!spec.conditions.capacity_role) return {setup.run.measure({spec}).front()};
  std::vector<results::ResultSummary> points;
  while (!engine.exit() && !interrupted()) {
    std::optional<loadgen::BenchmarkSpec> point =
        loadgen::next_point(spec, setup.workload.highest_load(), points);
    if (!point || point->conditions.capacity_role >= CapacityRole::search_p99) break;
    points.push_back(setup.run.measure({std::move(*point)}).front());
  }
  return points;
}

// An overloaded engine times requests out too, but answers once they are gone.
bool has_hung(const results::ResultSummary& last, const EngineAddress& address,
              const LaunchSetup& setup) {
  if (std::ranges::count(last.failures, Status::timeout, &results::Failure::status) == 0)
    return false;
  if (last.requests == 1 && last.info.ending == StopReason::failing) return true;
  const std::unique_ptr<loadgen::TargetState> target_state = target_state_at(address, setup.bench);
  loadgen::CostLimiter cost_limiter(std::nullopt);
  loadgen::Prober prober(
      *target_state, cost_limiter,
      {.api = target_state->target.api, .timeout = from_ms(last.info.conditions.timeout_ms)},
      interrupted);
  loadgen::calibrate(
      {.target_state = target_state.get(), .workload = {.input = loadgen::Lengths::exactly(16)}},
      prober, false);
  return !target_state->met;
}

std::optional<LaunchError> launch_error_in(std::span<const results::ResultSummary> results,
                                           ChildProcess& engine, const EngineAddress& address,
                                           const LaunchSetup& setup) {
  if (results.empty() || results.back().failed == 0) return std::nullopt;
  const results::ResultSummary& last = results.back();
  // Its sockets close a moment before its end is known.
  if (engine.exit(300ms)) return std::nullopt;
  if (has_hung(last, address, setup)) {
    return LaunchError{LaunchFailure::hung,
                       fmt::format("It stopped answering, with {} for each request.",
                                   format_duration(from_ms(last.info.conditions.timeout_ms)))};
  }
  if (std::ranges::any_of(results, &results::ResultSummary::succeeded)) return std::nullopt;
  return LaunchError{
      LaunchFailure::failing,
      fmt::format("No request succeeded: {}.", without_full_stop(last.failures.front().message))};
}

std::optional<LaunchError> measure_engine(const LaunchRequest& request, const LaunchSetup& setup,
                                          ChildProcess& engine, EngineAddress address,
                                          Instant start, Launch& launch) {
  const config::Recipe& recipe = setup.variants.recipe();
  const std::unique_ptr<loadgen::TargetState> target_state = target_state_at(address, setup.bench);
  if (const auto lack = await_ready(engine, recipe, target_state->target, target_state->route)) {
    return LaunchError{LaunchFailure::hung,
                       fmt::format("It was not ready within {}: {}.",
                                   format_duration(recipe.start_timeout), *lack)};
  }
  launch.ready_ms = to_ms(now() - start);
  const loadgen::BenchmarkSpec spec = setup.workload.spec(launch, *target_state);
  const std::vector<results::ResultSummary> results = measure_launch(spec, engine, setup);
  if (target_state->first_token_at)
    launch.cold_start_ms = to_ms(*target_state->first_token_at - start);
  std::optional<LaunchError> launch_error = launch_error_in(results, engine, address, setup);
  if (launch_error || !request.evaluation || engine.exit() || interrupted()) return launch_error;

  const Instant evaluation_start = now();
  address.greedy = true;
  const std::unique_ptr<loadgen::TargetState> evaluation_target =
      target_state_at(address, setup.bench);
  loadgen::BenchmarkSpec like = spec;
  like.target_state = evaluation_target.get();
  like.timeout = setup.workload.users_timeout();
  const results::ResultSummary evaluation =
      setup.run.measure({setup.evaluator->evaluation_for(like, setup.min_quality)}).front();
  launch.evaluation_ms = to_ms(now() - evaluation_start);
  return launch_error_in({&evaluation, 1}, engine, address, setup);
}

}  // namespace

std::unique_ptr<loadgen::TargetState> target_state_at(const EngineAddress& address,
                                                      const BenchOptions& bench) {
  config::TargetSettings settings = bench.target.settings;
  settings.url = fmt::format("http://127.0.0.1:{}", address.port);
  settings.model = address.model;
  if (bench.max_cost) settings.price = Price{};
  if (address.greedy &&
      llm::dialect_of(settings.api.value_or(Api::openai_chat)).fields.options.empty())
    settings.extra_bodies.insert(settings.extra_bodies.begin(), R"({"temperature":0})");
  Target target = config::make_target(address.variant, settings, system_environment);
  net::Route route{.origin = target.url};
  return std::make_unique<loadgen::TargetState>(std::move(target), std::move(route));
}

Launch launch(const LaunchRequest& request, const LaunchSetup& setup) {
  Launch launch = request.launch;
  for (const BuildStep& build_step : setup.variants.build_steps(request.choices)) {
    if (!make(build_step, launch)) return launch;
  }
  const EngineAddress address{launch.variant, free_port(), setup.variants.model(request.choices)};
  const Invocation command = setup.variants.command(request.choices, address.port);
  const Instant start = now();
  ChildProcess engine(command);
  const std::optional<LaunchError> launch_error =
      measure_engine(request, setup, engine, address, start, launch);
  const std::optional<ChildProcess::Exit> exit = engine.exit();
  engine.stop(interrupted() || (launch_error && launch_error->failure == LaunchFailure::hung));
  launch.peak_mb = engine.peak_mb();
  launch.took_ms = to_ms(now() - start);
  if (exit) {
    const bool killed = exit->signal == SIGKILL || exit->status == 128 + SIGKILL;
    record_failure(
        launch, engine, killed ? LaunchFailure::out_of_memory : LaunchFailure::crashed,
        fmt::format("It {} {}{}.", exit->text(),
                    launch.ready_ms ? "while it was measured" : "before it was ready",
                    killed ? ", which is how the system ends a program when memory runs out" : ""));
  } else if (launch_error) {
    record_failure(launch, engine, launch_error->failure, launch_error->cause);
  }
  return launch;
}

}  // namespace tokenpace::tune
