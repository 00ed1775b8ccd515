#pragma once

// The dispatcher's inputs and outputs: a route's policy, a request, its lease and its report.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "gateway/routing/spend_ledger.h"
#include "gateway/routing/upstream_state.h"
#include "model/budget.h"
#include "model/policy.h"

namespace tokenpace::routing {

struct Candidate {
  std::shared_ptr<UpstreamState> state;
  double quality = 0;
  double input_price = 1;              // 1 for all, unless all have one
  std::optional<std::uint64_t> model;  // the hash of the one that it always serves
  std::uint64_t identity = 0;          // the same in every gateway
};

// What has been earned for hedges, and not spent.
struct HedgeBudget {
  static constexpr double most_hedges = 20;

  double balance = 0, usual_cost = 0;

  void add(double change) { balance = std::min(balance + change, usual_cost * most_hedges); }
};

// The retries that each tenant may make on one route.
class RetryBudget {
 public:
  static constexpr double most_retries = 20, earned_by_a_request = 0.2;
  static constexpr std::size_t most_tenants = 1'024;

  void earn(std::uint64_t tenant) {
    const auto found = spent_.find(tenant);
    if (found == spent_.end()) return;
    found->second -= earned_by_a_request;
    if (found->second <= 0) spent_.erase(found);
  }

  bool take(std::uint64_t tenant) {
    if (spent_.size() >= most_tenants && !spent_.contains(tenant))
      spent_.erase(
          std::ranges::min_element(spent_, {}, [](const auto& each) { return each.second; }));
    double& spent = spent_[tenant];
    if (spent + 1 > most_retries) return false;
    ++spent;
    return true;
  }

 private:
  std::unordered_map<std::uint64_t, double> spent_;
};

// A route's retry and hedge balances, and its queue lengths. It outlives a reload.
struct RetryAndHedgeBudget {
  RetryBudget retries;
  HedgeBudget hedging;                   // of all its tenants together
  std::array<std::int64_t, 3> queued{};  // by Priority
};

struct RoutePolicy {
  std::vector<Candidate> candidates;
  std::optional<double> hedge_spend;
  std::int64_t max_queue = 1'000;
  bool affinity = true, limits_output = false;
  std::shared_ptr<RetryAndHedgeBudget> retry_budget = std::make_shared<RetryAndHedgeBudget>();
  std::uint64_t identity = 0;  // the same in every gateway

  // Notes that a prompt has gone to a candidate.
  void place(std::size_t index, std::span<const PrefixMark> prefix, Instant at) const {
    constexpr double kept_share = 0.99;
    for (const Candidate& each : candidates)
      each.state->placed = each.state->placed < 1e-6 ? 0 : each.state->placed * kept_share;
    ++candidates[index].state->placed;
    candidates[index].state->prefixes.add(prefix, at);
  }
};

using Mask = std::uint64_t;  // a bit for each of a route's candidates

constexpr Mask bit(std::size_t index) { return Mask{1} << index; }

struct RouteRequest {
  const RoutePolicy* route = nullptr;
  Mask allowed = ~Mask{0};
  Mask preferred = 0;  // the others are only fallbacks
  Kind kind = Kind::streamed;
  std::uint64_t model = 0;
  double tokens = 0;
  std::optional<double> output_cap;
  Duration thinking{};  // for how long the effort that it asks for may keep a model silent
  std::span<const Clause> clauses;
  Priority priority = Priority::standard;
  std::uint64_t tenant = 0;
  Allowances limits;  // the tenant's
  CostEstimate cost;  // where the tenant has a dollar limit
  // Unless 0, each target's health is that of this path, and what happens here leaves chat alone.
  std::uint64_t path = 0;
  bool in_order = false;  // with a path: the first healthy target is preferred
  bool may_hedge = true;
  bool typical = true;  // else nothing is learnt from it
  std::span<const PrefixMark> prefix;
  Instant at;
};

// How many output tokens fit in a budget's total.
struct OutputRoom {
  double tokens = 0;
  bool reasons = false, usually_overrun = false;
};

// A slot at one candidate, which must be given back.
struct Lease {
  std::size_t index = 0;
  Instant at;
  WaitFeatures features;
  std::optional<double> predicted_ms, predicted_p95_ms;  // of the wait from `at`
  std::optional<Duration> hedge_after;
  PrefixIndex::Match match;
  double gained_tokens = 0;  // cached there, beyond the mean of the targets that it could have had
  std::optional<std::pair<double, double>> ms_per_token;  // as the forecaster's
  std::optional<OutputRoom> output_room;
  bool has_backup = false;
  Probe probe = Probe::none;
  std::uint64_t watched_as = 0, stream_watched_as = 0;  // in the target's two lists
  std::optional<PathHealth::Call> on_path;              // in place of those
  bool answered = false;
};

struct Queued {};

struct Refusal {
  enum class Why : std::uint8_t {
    tenant_rate,
    tenant_concurrency,
    tenant_daily_cost,
    tenant_monthly_cost,
    tenant_reserved,  // its open requests may cost all that it has left
    queue_full,
    too_late,
    cooling,    // every target has asked for a pause
    exhausted,  // none is left to try, or the route is out of retries
  };

  Why why = Why::exhausted;
  Duration retry_after = 1s;
};

using Decision = std::variant<Lease, Queued, Refusal>;

// How an attempt ended.
struct Report {
  enum class Verdict : std::uint8_t {
    served,
    failed,     // by the target's fault
    timed_out,  // likewise, and it was at least this slow
    outrun,     // by a hedge: at least this slow
    hung,       // it was given up for its silence, which says nothing of its usual wait
    blameless,
  };

  Verdict verdict = Verdict::blameless;
  bool unsent = false, unreachable = false, lacks_model = false;
  bool lacks_path = false;  // or the model, whoever chose it
  Pace pace;
  std::optional<Duration> retry_after;
  std::optional<double> tokens;        // in and out, as counted
  std::optional<double> cached_share;  // of the input
};

// An open request that has had no token, or no more tokens, since then.
struct Silence {
  std::uint64_t route = 0, tenant = 0;
  bool stream = false;
  Instant sent_at, since;
  std::optional<double> limit_ms;  // its budget's, while it has had no token
};

class Dispatcher;

// Dollars that are held for a request until it is settled, or else until it is destroyed.
struct CostReservation {
  CostReservation() = default;
  CostReservation(CostReservation&& other) noexcept
      : dispatcher(std::exchange(other.dispatcher, nullptr)),
        tenant(other.tenant),
        usd(other.usd) {}
  CostReservation& operator=(CostReservation&&) = delete;
  ~CostReservation();

  Dispatcher* dispatcher = nullptr;  // null while it holds nothing
  std::uint64_t tenant = 0;
  double usd = 0;
};

// One request's state in the dispatcher, from admit() to leave(). It must not move.
struct Ticket {
  RouteRequest route_request;
  // Called for one that was queued, when collect() has an answer: from any thread, and under the
  // dispatcher's lock.
  std::function<void()> wake;
  const StreamActivity* activity = nullptr;  // of a stream of text
  bool avoids_stalls = false;                // its silences after a token count against its target
  bool listed = false;                       // by Dispatcher::silences()

  // The rest is the dispatcher's.
  Mask tried = 0;
  bool admitted = false, queued = false, answered = false;
  bool counted = false;              // among its tenant's open requests
  std::optional<std::size_t> place;  // among those that are listed
  double charged_tokens = 0;
  CostReservation reservation;
  Instant deadline = Instant::max();
  std::uint64_t number = 0;
  std::optional<Decision> answer;
};

}  // namespace tokenpace::routing
