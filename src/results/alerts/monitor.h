#pragma once
// Turns the records of one target's probes, or of live traffic, into alerts.
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/json_writer.h"
#include "model/policy.h"
#include "results/alerts/alarms.h"

namespace tokenpace::results {

enum class AlertEvent : std::uint8_t {
  budget_broken,
  latency_shifted,
  recovered,
  latency_settled,
  no_longer_watched,
  stalled,
  target_ejected,
  spend_near_limit,
  trial_stopped,
  answers_paused,
};
constexpr std::array<std::string_view, 10> names_of(AlertEvent /*tag*/) {
  return {"budget_broken",     "latency_shifted", "recovered",      "latency_settled",
          "no_longer_watched", "stalled",         "target_ejected", "spend_near_limit",
          "trial_stopped",     "answers_paused"};
}

struct Alert {
  AlertEvent event = AlertEvent::recovered;
  WallTime at, since;  // when it was decided; when its incident's first bad probe was sent
  std::optional<Clause> clause;
  std::int64_t probes = 0, misses = 0;
  std::optional<std::string> error;  // the last probe's
  std::optional<Metric> metric;      // that shifted, or is still slow
  std::optional<double> usual_ms, now_ms;
  double silent_ms =
      0;  // of a stall: the longest wait among its requests, of which `probes` are open
  std::optional<SpendPeriod> period;  // where it is about a key's dollar limit
  std::optional<double> spent_usd, limit_usd;
  std::string message;  // where it has one of its own

  [[nodiscard]] bool firing() const {
    return event != AlertEvent::recovered && event != AlertEvent::latency_settled &&
           event != AlertEvent::no_longer_watched;
  }
};

// A request that has been sent and has not ended.
struct OpenRequest {
  WallTime sent_at;
  double elapsed_ms = 0;
  double silent_ms = 0;  // since its last token, or since it was sent
  bool any_token = false, any_output = false;
  bool calibrating = false;  // so it is not of the size that the budget is for
};

// For each clause, whether a probe was counted as missing it while it was still open.
// Empty until it is overdue.
using CountedMisses = std::vector<bool>;

// Follows one target's probes, and says once when trouble begins and once when it ends.
class Monitor {
 public:
  enum class Announced : std::uint8_t { nothing, shift, budget };

  // With no `shift_share`, it looks for no shift.
  Monitor(std::optional<Budget> budget, std::optional<double> shift_share);

  // Neither a cancellation nor the user's own rate limit says anything of the target. Credit that
  // has run out does: nothing will work.
  static bool counts(const Record& record) {
    // A request that the gateway refused as malformed or forbidden says nothing of any target.
    const bool clients_fault =
        record.attempts == 0 && record.status == Status::http_error && record.http_status < 500;
    return record.status != Status::cancelled && record.quota != QuotaHit::rate && !clients_fault;
  }
  std::optional<Alert> add(const Record& record, const CountedMisses& counted = {});
  // Counts the clauses that it can no longer meet, each once however often it is shown.
  std::optional<Alert> add_open(const OpenRequest& request, CountedMisses& counted);

  [[nodiscard]] Announced announced() const { return announced_; }
  // While the budget is broken: that alert, with the counts so far.
  [[nodiscard]] std::optional<Alert> trouble(WallTime at,
                                             const std::optional<std::string>& error) const;
  [[nodiscard]] bool shifted() const;
  [[nodiscard]] const std::vector<Clause>& clauses() const { return clauses_; }

  void write(JsonWriter& json) const;
  void read(Json json);  // An incident outlasts a change of budget.
  // Ends what has been announced, since no more probes will come.
  std::optional<Alert> close(WallTime at);

 private:
  [[nodiscard]] bool is_overdue(const OpenRequest& request, const Clause& clause) const;
  [[nodiscard]] WallTime start_of_trouble(WallTime at) const;
  std::optional<Alert> update_alert(WallTime at, const std::optional<std::string>& error,
                                    bool settled);
  [[nodiscard]] Alert alert(AlertEvent event, WallTime at,
                            const std::optional<std::string>& error) const;

  std::vector<Clause> clauses_;
  std::vector<ClauseAlarm> alarms_;
  std::array<ShiftAlarm, 2> shifts_;
  std::optional<double> shift_share_;
  Announced announced_ = Announced::nothing;
  bool shift_announced_ = false;
  WallTime since_;
  double last_wait_ms_ = 3'000;  // of the last probe that succeeded; a guess until one has
};
constexpr std::array<std::string_view, 3> names_of(Monitor::Announced /*tag*/) {
  return {"nothing", "shift", "budget"};
}

}  // namespace tokenpace::results
