#pragma once

// Announces each of the gateway's incidents once and its end once, however many replicas have it.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gateway/telemetry/route_health.h"

namespace tokenpace::telemetry {

// It is about one route, one target or one of a key's dollar limits.
struct Incident {
  std::optional<std::string> route, target, tenant, budget;
  std::optional<SpendPeriod> period;
  bool simulated = false, stalled = false;
  std::optional<std::string> finding;  // "the trial of chat-next": the route itself is well
  WallTime since;
  std::string id, message, json;  // of the alert that announces it

  [[nodiscard]] std::string subject() const;

  static void fields(auto& self, auto&& visit) {
    visit("route", self.route);
    visit("target", self.target);
    visit("tenant", self.tenant);
    visit("budget", self.budget);
    visit("period", self.period);
    visit("simulated", self.simulated);
    visit("stalled", self.stalled);
    visit("finding", self.finding);
    visit("since", self.since);
    visit("id", self.id);
    visit("message", self.message);
    visit("json", self.json);
  }
};

std::optional<results::Alert> ejection_of(const GatewayStatus::Target& target, WallTime at);
std::vector<Incident> incidents_in(std::span<const RouteTrouble> troubles,
                                   const GatewayStatus& status, const Run& run, WallTime at);

// What a replica tells the others every second.
struct AlertState {
  std::string run;
  WallTime started_at;
  bool has_webhook = false;
  std::vector<Incident> present, announced;
};

// The oldest replica that has a webhook is the leader, and announces for all. The others copy its
// list, so that the next leader repeats nothing and ends what is open. It does no I/O.
class AlertLog {
 public:
  struct Notice {
    bool firing = false;
    std::string id, message, json;
  };

  AlertLog(Run run, bool has_webhook) : run_(std::move(run)), has_webhook_(has_webhook) {}

  // With no `others`, the replicas cannot be heard, so their incidents may well go on.
  std::vector<Notice> update(std::vector<Incident> present,
                             const std::optional<std::vector<AlertState>>& others, WallTime at);
  // Ends what is open, unless another replica will.
  std::vector<Notice> close(const std::optional<std::vector<AlertState>>& others, WallTime at);

  [[nodiscard]] AlertState state() const;

 private:
  struct Entry {
    Incident incident;
    bool announced_here = false, seen_here = false;
    std::optional<WallTime> absent_since;
  };

  [[nodiscard]] const AlertState* leader_among(std::span<const AlertState> others) const;
  void copy(const AlertState& leader);
  void take_over(const AlertState& other);
  [[nodiscard]] Notice ending(const Incident& incident, results::AlertEvent event,
                              WallTime at) const;

  Run run_;
  bool has_webhook_;
  std::vector<Incident> present_;
  std::map<std::string, Entry> announced_;         // by subject
  std::map<std::string, std::string> last_ended_;  // its id, likewise
};

}  // namespace tokenpace::telemetry
