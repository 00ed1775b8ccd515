#pragma once
// What `plan` is asked, and what it finds.
#include <optional>
#include <string>
#include <vector>

#include "commands/plan/forecast.h"
#include "commands/plan/recording.h"

namespace tokenpace::plan {

struct Question {
  double scale = 1;
  std::vector<std::int64_t> replicas;  // beside those that the run had
  std::vector<Change> with;
  std::optional<std::string> budget;
};

struct Sizing {
  std::vector<Change> with;
  Needed needed;
};

// The traffic on one kind of server.
struct TargetPlan {
  std::string target;
  bool simulated = false;
  std::optional<ServerModel> model;  // absent where too few requests succeeded
  std::vector<Reproduction> reproductions;
  bool trusted = false;  // else it has no sizings, and its forecasts have no figures
  std::vector<Forecast> forecasts;
  std::vector<Sizing> sizings;  // with a budget; the first changes nothing
  std::optional<double> headroom;
  bool headroom_is_a_bound = false;  // it may well take more
};

struct Plan {
  Question question;
  std::vector<Clause> clauses;
  Conditions conditions;
  std::int64_t requests = 0, played = 0, replicas = 1;
  double per_second = 0;
  std::optional<std::int64_t> users;
  WallTime began_at;
  Duration lasted{};
  std::vector<TargetPlan> targets;  // the first is the traffic's own
  std::vector<std::string> limits;  // what the data cannot tell, each with the run that would

  [[nodiscard]] const Forecast& first() const { return targets.front().forecasts.front(); }
  [[nodiscard]] std::optional<Needed> needed() const;
  [[nodiscard]] bool can_tell() const;
};

// Plays the first load of `own` on its own servers, and on those of each of `versus`.
Plan make_plan(Question question, const Recording& own, std::span<const Recording> versus);

}  // namespace tokenpace::plan
