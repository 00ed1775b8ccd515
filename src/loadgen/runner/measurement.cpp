#include "loadgen/runner/measurement.h"

#include <algorithm>
#include <functional>
#include <list>

namespace tokenpace::loadgen {
namespace {

constexpr Duration look_interval = 25ms;

// Long enough that most of a turn's requests meet the full load, and short enough for four turns.
std::int64_t tasks_in_a_turn(const Conditions& conditions) {
  const std::int64_t users = conditions.virtual_users();
  if (users == 1) return 1;
  if (conditions.has_tasks()) return 2 * users;
  if (conditions.stop != StopRule::fixed || !conditions.max_requests) return 5 * users;
  return std::clamp((*conditions.max_requests + 3) / 4, 3 * users, 10 * users);
}

void show(const BenchmarkRunner& runner, bool among_others, const Observer& observer) {
  results::Progress progress = runner.progress();
  if (among_others) progress.target = runner.conditions().target;
  observer.on_progress(progress);
}

bool is_loading(const BenchmarkRunner* runner) { return !runner->ended() && !runner->paused(); }
bool is_paused(const BenchmarkRunner* runner) { return runner->paused(); }

// The one that is least far along goes next, and of equals the one that went last: A B B A.
void take_turns(std::vector<BenchmarkRunner*> runners, const Observer& observer) {
  const bool several = runners.size() > 1;
  while (true) {
    std::erase_if(runners, std::not_fn(is_loading));
    if (runners.empty() || observer.interrupted()) return;
    const auto next = std::ranges::min_element(runners, {}, &BenchmarkRunner::share_done);
    std::rotate(runners.begin(), next, next + 1);
    BenchmarkRunner& runner = *runners.front();
    runner.start_round(runners.size() > 1 ? std::optional(tasks_in_a_turn(runner.conditions()))
                                          : std::nullopt);
    while (!runner.poll(look_interval)) show(runner, several, observer);
    if (!runner.ended()) show(runner, several, observer);
  }
}

void run_side_by_side(std::vector<BenchmarkRunner*> runners,
                      bool (*takes_part)(const BenchmarkRunner*), const Observer& observer) {
  const bool several = runners.size() > 1;
  if (observer.interrupted()) return;
  std::erase_if(runners, std::not_fn(takes_part));
  for (BenchmarkRunner* runner : runners) runner->start_round(std::nullopt);
  for (; !runners.empty(); std::erase_if(runners, std::not_fn(takes_part))) {
    for (BenchmarkRunner* runner : runners) {
      if (runner->poll(look_interval / runners.size()) && takes_part(runner))
        runner->start_round(std::nullopt);
    }
    show(*runners.front(), several, observer);
  }
}

bool shares_a_machine(const BenchmarkSpec& one, const std::vector<BenchmarkSpec>& all) {
  const Target& target = one.target_state->target;
  return !target.hosted && !one.conditions.simulated &&
         std::ranges::any_of(all, [&](const BenchmarkSpec& other) {
           const Url& url = other.target_state->target.url;
           return &other != &one && !other.conditions.simulated &&
                  (url.host == target.url.host || (url.is_loopback() && target.url.is_loopback()));
         });
}

}  // namespace

std::vector<results::ResultSummary> measure(std::vector<BenchmarkSpec> specs, RunContext& context) {
  std::list<BenchmarkRunner> runners;
  std::vector<BenchmarkRunner*> all;
  for (BenchmarkSpec& spec : specs) {
    if (context.observer.interrupted() && !runners.empty()) break;
    spec.conditions.interleaved = specs.size() > 1;
    all.push_back(&runners.emplace_back(spec, context));
    if (!spec.conditions.open_loop() || !shares_a_machine(spec, specs)) continue;
    all.back()->note(
        {"shared_machine",
         "Another target on the same host was under load at the same time. If they share "
         "a GPU or CPU, measure each in a command of its own."});
  }
  if (all.empty()) return {};
  // Probes wait until no target is under load, which on a shared machine they would feel.
  while (std::ranges::any_of(all, is_loading) && !context.observer.interrupted()) {
    if (all.front()->conditions().open_loop()) {
      run_side_by_side(all, is_loading, context.observer);
    } else {
      take_turns(all, context.observer);
    }
    run_side_by_side(all, is_paused, context.observer);
  }
  std::vector<results::ResultSummary> results;
  for (BenchmarkRunner& runner : runners) results.push_back(runner.finish());
  return results;
}

}  // namespace tokenpace::loadgen
