#pragma once
#include <map>
#include <optional>
#include <string>

#include "analysis/alarms.h"
#include "core/json.h"
#include "core/json_writer.h"

namespace tokenpace {

enum class Event : std::uint8_t {
  budget_broken,
  latency_shifted,
  recovered,
  latency_settled,
  no_longer_watched
};
constexpr std::array<std::string_view, 5> names_of(Event /*tag*/) {
  return {"budget_broken", "latency_shifted", "recovered", "latency_settled", "no_longer_watched"};
}

struct Alert {
  Event event = Event::recovered;
  WallTime at, since;  // `since` is when its incident was first announced
  std::optional<Clause> clause;
  std::int64_t probes = 0, misses = 0;
  std::optional<std::string> error;  // the last probe's
  std::optional<Metric> metric;      // that shifted, or is still slow
  std::optional<double> usual_ms, now_ms;

  [[nodiscard]] bool firing() const {
    return event == Event::budget_broken || event == Event::latency_shifted;
  }
};

// Follows one target's probes, and says once when trouble begins and once when it ends.
class Monitor {
 public:
  enum class Told : std::uint8_t { nothing, shift, budget };

  Monitor(std::optional<Budget> budget, double shift_share);

  std::optional<Alert> add(const Record& record);

  [[nodiscard]] Told told() const { return told_; }
  [[nodiscard]] bool shifted() const;
  [[nodiscard]] const std::vector<Clause>& clauses() const { return clauses_; }

  void write(JsonWriter& json) const;
  void read(Json json);  // An incident outlasts a change of budget.
  // Ends what has been announced, since no more probes will come.
  std::optional<Alert> close(WallTime at);

 private:
  [[nodiscard]] Alert alert(Event event, const Record& record) const;

  std::vector<Clause> clauses_;
  std::vector<ClauseAlarm> alarms_;
  std::array<ShiftAlarm, 2> shifts_;
  double shift_share_;
  Told told_ = Told::nothing;
  bool shift_told_ = false;
  WallTime since_;
};
constexpr std::array<std::string_view, 3> names_of(Monitor::Told /*tag*/) {
  return {"nothing", "shift", "budget"};
}

}  // namespace tokenpace
