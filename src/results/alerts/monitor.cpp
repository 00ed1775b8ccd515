#include "results/alerts/monitor.h"

#include <algorithm>

#include "base/units.h"

namespace tokenpace::results {
namespace {

constexpr std::array shift_metrics{Metric::ttfo, Metric::tpot};
constexpr std::array least_shift_ms{10.0, 1.0};

}  // namespace

// Even with no budget, requests must succeed.
Monitor::Monitor(std::optional<Budget> budget, std::optional<double> shift_share)
    : clauses_(budget ? std::move(budget->clauses) : std::vector{Clause{}}),
      alarms_(clauses_.size()),
      shift_share_(shift_share) {}

bool Monitor::shifted() const { return std::ranges::any_of(shifts_, &ShiftAlarm::on); }

Alert Monitor::alert(AlertEvent event, WallTime at, const std::optional<std::string>& error) const {
  Alert alert{.event = event, .at = at, .since = since_};
  // From the end, so that an outage is put down to failures and not to a clause that they miss.
  for (std::size_t i = alarms_.size();
       event == AlertEvent::budget_broken && !alert.clause && i-- > 0;) {
    if (!alarms_[i].on) continue;
    alert.clause = clauses_[i];
    alert.probes = std::llround(alarms_[i].probes + alarms_[i].recovery_probes);
    alert.misses = std::llround(alarms_[i].misses + alarms_[i].recovery_misses);
    alert.error = error;
  }
  for (std::size_t i = 0; i < shifts_.size() && !alert.metric && event != AlertEvent::budget_broken;
       ++i) {
    const ShiftAlarm& shift = shifts_.at(i);
    const bool just_settled = event == AlertEvent::latency_settled && shift.settled;
    if (!shift.on && !just_settled) continue;
    alert.metric = shift_metrics.at(i);
    alert.usual_ms = shift.on ? shift.usual_ms : std::nullopt;
    alert.now_ms = shift.now_ms;
  }
  return alert;
}

std::optional<Alert> Monitor::trouble(WallTime at, const std::optional<std::string>& error) const {
  if (announced_ != Announced::budget) return std::nullopt;
  return alert(AlertEvent::budget_broken, at, error);
}

std::optional<Alert> Monitor::add(const Record& record, const CountedMisses& counted) {
  if (!counts(record)) return std::nullopt;
  const Sample sample = sample_of(record);
  for (std::size_t i = 0; i < alarms_.size(); ++i) {
    const Outcome outcome = outcome_of(sample, clauses_[i]);
    if ((outcome == Outcome::met || outcome == Outcome::missed) && (counted.empty() || !counted[i]))
      alarms_[i].add(outcome == Outcome::missed, clauses_[i], record.started_at);
  }
  if (record.status == Status::ok)
    last_wait_ms_ = std::max(sample.ttft_ms.or_zero(), sample.max_gap_ms.or_zero());
  bool settled = false;
  for (std::size_t i = 0; shift_share_ && i < shifts_.size() && record.status == Status::ok &&
                          !record.timing_uncertain;
       ++i) {
    ShiftAlarm& shift = shifts_.at(i);
    const bool was_on = shift.on;
    shift.add(i == 0 ? sample.wait_ms() : sample.tpot_ms, {*shift_share_, least_shift_ms.at(i)},
              record.started_at);
    settled = settled || (was_on && shift.settled);
  }
  return update_alert(time_after(record.started_at, sample.duration_ms), record.error, settled);
}

bool Monitor::is_overdue(const OpenRequest& request, const Clause& clause) const {
  // What has arrived in time may not have been read yet.
  constexpr double grace_ms = 100;
  if (clause.metric == Metric::success) {
    // Only its timeout would prove it, minutes later. So a silence that is far beyond both the
    // target's habit and the budget counts as a failure.
    double longest_ms = std::max(10'000.0, 10 * last_wait_ms_);
    for (const Clause& other : clauses_) {
      if (other.metric != Metric::tps) longest_ms = std::max(longest_ms, other.limit);
    }
    return request.silent_ms > longest_ms + grace_ms;
  }
  if (request.calibrating) return false;
  const bool late = request.elapsed_ms > clause.limit + grace_ms;
  switch (clause.metric) {
    case Metric::ttft:
      return late && !request.any_token;
    case Metric::ttfo:
      return late && !request.any_output;
    case Metric::total:
      return late;
    case Metric::gap:
      return request.any_token && request.silent_ms > clause.limit + grace_ms;
    default:
      return false;
  }
}

std::optional<Alert> Monitor::add_open(const OpenRequest& request, CountedMisses& counted) {
  bool any = false;
  for (std::size_t i = 0; i < clauses_.size(); ++i) {
    if ((!counted.empty() && counted[i]) || !is_overdue(request, clauses_[i])) continue;
    counted.resize(clauses_.size());
    counted[i] = any = true;
    alarms_[i].add(true, clauses_[i], request.sent_at);
  }
  if (!any) return std::nullopt;
  return update_alert(time_after(request.sent_at, request.elapsed_ms),
                      "no token for " + format_ms(request.silent_ms), false);
}

WallTime Monitor::start_of_trouble(WallTime at) const {
  const auto take = [&at](bool on, WallTime since) {
    // Stored state may have no date.
    if (on && since != WallTime{}) at = std::min(at, since);
  };
  for (const ClauseAlarm& alarm : alarms_) {
    take(alarm.on, alarm.since);
    // Its first probes may have missed another clause, as when a target freezes in mid-reply.
    const stats::RiseTest::Sum& steep = alarm.rise.sums.back();
    take(announced_ == Announced::budget && steep.nats > 0, steep.since);
  }
  // A shift that is still on from an incident that has ended does not date the next.
  for (const ShiftAlarm& shift : shifts_)
    take(announced_ == Announced::shift && shift.on, shift.since);
  return at;
}

std::optional<Alert> Monitor::update_alert(WallTime at, const std::optional<std::string>& error,
                                           bool settled) {
  const bool broken = std::ranges::any_of(alarms_, &ClauseAlarm::on);
  const bool new_shift = shifted() && !shift_announced_;
  shift_announced_ = shifted();
  const Announced before = announced_;
  if (broken) {
    announced_ = Announced::budget;
  } else if (before == Announced::budget || !shifted()) {
    announced_ = Announced::nothing;
  } else if (new_shift) {
    announced_ = Announced::shift;
  }
  if (announced_ == before) return std::nullopt;
  if (before == Announced::nothing) since_ = start_of_trouble(at);
  if (announced_ != Announced::nothing)
    return alert(broken ? AlertEvent::budget_broken : AlertEvent::latency_shifted, at, error);
  return alert(
      settled && before == Announced::shift ? AlertEvent::latency_settled : AlertEvent::recovered,
      at, error);
}

void Monitor::write(JsonWriter& json) const {
  json.begin_object()
      .field("told", announced_)
      .field("shift_told", shift_announced_)
      .field("since", since_);
  for (std::size_t i = 0; i < alarms_.size(); ++i)
    json.key(clause_text(clauses_[i])).begin_object().fields(alarms_[i]).end_object();
  for (std::size_t i = 0; i < shifts_.size(); ++i) {
    json.key(name_of(shift_metrics.at(i))).begin_object().fields(shifts_.at(i));
    for (const auto& [name, times] :
         {std::pair{"history", &shifts_.at(i).history}, {"held", &shifts_.at(i).held}}) {
      json.key(name).begin_array();
      for (const double ms : *times) json.value(ms);
      json.end_array();
    }
    json.end_object();
  }
  json.end_object();
}

void Monitor::read(Json json) {
  from_value(json["told"].value(), announced_);
  from_value(json["shift_told"].value(), shift_announced_);
  from_value(json["since"].value(), since_);
  for (std::size_t i = 0; i < alarms_.size(); ++i)
    json[clause_text(clauses_[i])].read_fields(alarms_[i]);
  for (std::size_t i = 0; i < shifts_.size(); ++i) {
    ShiftAlarm& shift = shifts_.at(i);
    const Json saved = json[name_of(shift_metrics.at(i))];
    saved.read_fields(shift);
    saved["history"].for_each_item(
        [&](Json ms) { shift.history.push_back(ms.amount().value_or(0)); });
    saved["held"].for_each_item([&](Json ms) { shift.held.push_back(ms.amount().value_or(0)); });
  }
  // A broken clause that has left the budget passes its alarm to the one on its metric, or else to
  // the last, on success. Probes then have to show that the incident is over.
  json.for_each_member([&](std::string_view text, Json saved) {
    if (!saved.has("mending") || !saved["on"].is_true() ||
        std::ranges::any_of(alarms_, &ClauseAlarm::on))
      return;
    const auto successor = std::ranges::find(
        clauses_.begin(), clauses_.end() - 1, text.substr(0, text.find_first_of(".<>=")),
        [](const Clause& clause) { return name_of(clause.metric); });
    saved.read_fields(alarms_[successor - clauses_.begin()]);
  });
}

std::optional<Alert> Monitor::close(WallTime at) {
  const bool open = announced_ != Announced::nothing;
  const Alert last{.event = AlertEvent::no_longer_watched, .at = at, .since = since_};
  announced_ = Announced::nothing;
  shift_announced_ = false;
  std::ranges::fill(alarms_, ClauseAlarm{});
  shifts_ = {};
  return open ? std::optional(last) : std::nullopt;
}

}  // namespace tokenpace::results
