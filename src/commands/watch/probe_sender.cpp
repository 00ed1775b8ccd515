#include "commands/watch/probe_sender.h"

#include <fmt/format.h>

#include "base/error.h"
#include "loadgen/generator/generator.h"
#include "loadgen/runner/preparation.h"
#include "loadgen/runner/spend.h"

namespace tokenpace::watch {

ProbeSender::ProbeSender(loadgen::BenchmarkSpec spec)
    : spec_(std::move(spec)),
      target_state_(*spec_.target_state),
      call_(loadgen::call_settings_for(spec_)) {}

ProbeSender::Need ProbeSender::need() {
  const std::optional<Price>& price = target_state_.target.price;
  if (requests_ && !next_) next_ = requests_->next_task();
  if (!price) return {};
  if (next_) {
    // A little over, so that rounding cannot refuse it.
    const double most = highest_cost(*price, next_->request.most) * margin_ * (1 + 1e-9);
    return {most, most};
  }
  loadgen::BenchmarkSpec one = spec_;
  one.conditions.max_requests = 1;
  const double likely =
      loadgen::estimate_spend({&one, 1}, false).front().cost_usd.value_or(0) * margin_;
  return {likely, likely * calibration_room_};
}

ProbeSender::Outcome ProbeSender::calibrate(loadgen::CostLimiter& cost_limiter,
                                            const llm::CallSettings& call, const Options& options) {
  loadgen::Prober prober(target_state_, cost_limiter, call, options.interrupted);
  Outcome outcome{.info = ResultInfo{.conditions = spec_.conditions}};
  target_state_.notes.clear();
  try {
    outcome.record =
        loadgen::prepare(spec_, prober, cost_limiter.limited(), *outcome.info, requests_);
  } catch (const Error& error) {
    if (options.strict) throw;
    outcome.record = {.scheduled_at = options.wall,
                      .started_at = options.wall,
                      .status = Status::protocol_error,
                      .error = printable(fmt::format("{} {}", error.what(), error.fix()))};
  }
  if (prober.stopped()) requests_.reset();
  if (prober.stopped() == StopReason::max_cost)
    calibration_room_ = std::min(calibration_room_ * 4, 1e6);
  if (prober.stopped() == StopReason::quota && !outcome.record) {
    outcome.record = {.scheduled_at = options.wall,
                      .started_at = options.wall,
                      .status = Status::rate_limited,
                      .error = "your quota or credit at this provider is used up",
                      .quota = QuotaHit::exhausted};
  }
  return outcome;
}

std::optional<Record> ProbeSender::probe(loadgen::Task task, loadgen::CostLimiter& cost_limiter,
                                         const llm::CallSettings& call,
                                         const Options& options) const {
  std::optional<loadgen::Task> only(std::move(task));
  std::atomic<std::int64_t> id = 0;
  loadgen::Generator load({.route = target_state_.route,
                           .call = call,
                           .price = target_state_.target.price,
                           .tasks = [&only] { return std::exchange(only, std::nullopt); },
                           .limits = {.requests = 1},
                           .warm_connections = spec_.conditions.connections == "warm"},
                          {target_state_.rate_limiter, cost_limiter, id});
  load.start_round(1);
  std::optional<Record> record;
  for (bool cancelled = false, over = false; !over;) {
    if (options.interrupted() && !std::exchange(cancelled, true)) load.cancel();
    loadgen::PollResult polled = load.poll(50ms);
    if (!polled.records.empty()) record = std::move(polled.records.front());
    over = polled.at_rest;
  }
  if (record && !record->marks.empty())
    record->timeline = timeline_text(std::exchange(record->marks, {}));
  return record;
}

std::future<ProbeSender::Outcome> ProbeSender::start(Options options) {
  if (options.alone) target_state_.rate_limiter.forget();
  auto work = [this, options = std::move(options), task = std::exchange(next_, std::nullopt)] {
    llm::CallSettings call = call_;
    call.epoch = {.wall = options.wall};
    call.on_progress = options.on_progress;
    loadgen::CostLimiter cost_limiter(options.max_usd);
    Outcome outcome = task ? Outcome{.record = probe(*task, cost_limiter, call, options)}
                           : calibrate(cost_limiter, call, options);
    const loadgen::CostLimiter::Account account = cost_limiter.account();
    outcome.spent_usd = account.known_usd + account.assumed_usd;
    outcome.refused = account.refused;
    return outcome;
  };
  return std::async(std::launch::async, std::move(work));
}

void ProbeSender::settle(const Outcome& outcome, double set_aside_usd) {
  if (!outcome.info && !target_state_.met) requests_.reset();
  if (set_aside_usd > 0 && outcome.spent_usd > set_aside_usd)
    margin_ *= 1.25 * outcome.spent_usd / set_aside_usd;
}

}  // namespace tokenpace::watch
