#include "watch/sender.h"

#include <fmt/format.h>

#include "core/error.h"
#include "experiments/preparation.h"
#include "experiments/spend.h"
#include "load/generator.h"

namespace tokenpace {

Sender::Sender(Measurement measurement)
    : measurement_(std::move(measurement)),
      subject_(*measurement_.subject),
      call_(call_settings_for(measurement_)) {}

Sender::Need Sender::need() {
  const std::optional<Price>& price = subject_.target.price;
  if (requests_ && !next_) next_ = requests_->next_task();
  if (!price) return {};
  if (next_) {
    // A little over, so that rounding cannot refuse it.
    const double most = highest_cost(*price, next_->request.most) * margin_ * (1 + 1e-9);
    return {most, most};
  }
  Measurement one = measurement_;
  one.conditions.max_requests = 1;
  const double likely = estimate_spend({&one, 1}, false).front().cost_usd.value_or(0) * margin_;
  return {likely, likely * calibration_room_};
}

Sender::Outcome Sender::calibrate(Purse& purse, const std::function<bool()>& interrupted,
                                  bool fussy) {
  Prober prober(subject_, purse, call_, interrupted);
  Outcome outcome{.info = ResultInfo{.conditions = measurement_.conditions}};
  subject_.notes.clear();
  try {
    outcome.record = prepare(measurement_, prober, purse.limited(), *outcome.info, requests_);
  } catch (const Error& error) {
    if (fussy) throw;
    outcome.record = {.scheduled_at = call_.epoch.wall,
                      .started_at = call_.epoch.wall,
                      .status = Status::protocol_error,
                      .error = printable(fmt::format("{} {}", error.what(), error.fix()))};
  }
  if (prober.stopped()) requests_.reset();
  if (prober.stopped() == Ending::max_cost)
    calibration_room_ = std::min(calibration_room_ * 4, 1e6);
  if (prober.stopped() == Ending::quota && !outcome.record) {
    outcome.record = {.scheduled_at = call_.epoch.wall,
                      .started_at = call_.epoch.wall,
                      .status = Status::rate_limited,
                      .error = "your quota or credit at this provider is used up",
                      .quota = QuotaHit::exhausted};
  }
  return outcome;
}

std::optional<Record> Sender::probe(Purse& purse, const std::function<bool()>& interrupted) {
  std::atomic<std::int64_t> id = 0;
  Generator load({.route = subject_.route,
                  .call = call_,
                  .price = subject_.target.price,
                  .tasks = [this] { return std::exchange(next_, std::nullopt); },
                  .limits = {.requests = 1},
                  .warm_connections = measurement_.conditions.connections == "warm"},
                 {subject_.pacer, purse, id});
  load.start_round(1);
  std::optional<Record> record;
  for (bool cancelled = false, over = false; !over;) {
    if (interrupted() && !std::exchange(cancelled, true)) load.cancel();
    Harvest harvest = load.harvest(50ms);
    if (!harvest.records.empty()) record = std::move(harvest.records.front());
    over = harvest.at_rest;
  }
  if (!subject_.met) requests_.reset();
  return record;
}

Sender::Outcome Sender::step(std::optional<double> grant_usd, WallTime wall,
                             const std::function<bool()>& interrupted, bool fussy) {
  call_.epoch = {.wall = wall};
  subject_.pacer.forget();
  Purse purse(grant_usd);
  Outcome outcome =
      next_ ? Outcome{.record = probe(purse, interrupted)} : calibrate(purse, interrupted, fussy);
  const Purse::Account account = purse.account();
  outcome.spent_usd = account.known_usd + account.assumed_usd;
  outcome.refused = account.refused;
  if (grant_usd > 0 && outcome.spent_usd > grant_usd)
    margin_ *= 1.25 * outcome.spent_usd / *grant_usd;
  if (outcome.record && !outcome.record->marks.empty())
    outcome.record->timeline = timeline_text(std::exchange(outcome.record->marks, {}));
  return outcome;
}

}  // namespace tokenpace
