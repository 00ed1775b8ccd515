#pragma once

// Follows how each route is doing now, in one tenant's traffic or in everyone's.

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gateway/telemetry/gateway_status.h"
#include "model/run.h"
#include "results/alerts/budget_alarm.h"

namespace tokenpace::telemetry {

// What "now" means on the page.
constexpr std::chrono::minutes present_window{5};

struct RouteTrouble {
  Conditions conditions;  // only its route, its budget and whether it is simulated
  results::Alert alert;
  bool alerts = false;  // it has lasted, and is not about a budget that a client chose
};

class RouteHealth {
 public:
  static constexpr std::int64_t fewest_stalled_to_alert = 3;

  struct Answers {
    WallTime last_sent_at;  // of the requests that succeeded
    // Their longest recent silences: of whole replies, and of streams.
    std::array<double, 2> silence_ms{};
    std::optional<results::Alert> stall;  // the last, where nothing has succeeded since
    bool stall_lost_requests = false;
  };
  // The requests of one route that have one budget.
  struct Group {
    Conditions conditions;
    results::BudgetAlarm alarm;
    Answers* answers = nullptr;
    Instant heard_at;

    void add(const Record& record, const Conditions& of_its_result, Instant at);
  };

  Group& group_of(const Conditions& conditions);  // lasts as long as this does

  // `silent` has only the requests that this viewer may see.
  std::vector<RouteTrouble> troubles(std::span<const GatewayStatus::Route> routes,
                                     std::span<const SilentRequest> silent, Instant at);

 private:
  [[nodiscard]] std::optional<RouteTrouble> stall_of(const GatewayStatus::Route& route,
                                                     std::span<const SilentRequest> silent);
  [[nodiscard]] std::optional<RouteTrouble> unended_stall_of(const GatewayStatus::Route& route);

  std::map<std::string, Answers> answers_;
  std::map<std::pair<std::string, std::optional<std::string>>, Group> groups_;
};

}  // namespace tokenpace::telemetry
