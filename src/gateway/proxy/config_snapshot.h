#pragma once

// The gateway's immutable configuration. A reload makes a new snapshot, and a request keeps the one
// that it began with.

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/hash.h"
#include "config/gateway_settings.h"
#include "gateway/proxy/learnt_parameters.h"
#include "gateway/proxy/learnt_quirk.h"
#include "gateway/proxy/technique_state.h"
#include "gateway/proxy/transport.h"
#include "gateway/routing/ticket.h"
#include "gateway/telemetry/request_event.h"
#include "model/budget.h"
#include "model/target.h"
#include "net/route.h"

namespace tokenpace::gateway {

constexpr std::string_view default_route = "default";  // takes the models that match no other

struct TargetSetup {
  Target target;
  net::Route route;
  Conditions conditions;
  Allowances limits;
  std::optional<std::int64_t> reserve;
  bool api_unknown = false;  // a bare URL, which may speak any API that engines do
  bool only_api = false;     // it is never tried in another API than its own

  // An empty list allows every region.
  [[nodiscard]] bool is_in(const std::vector<std::string>& regions) const {
    return regions.empty() || std::ranges::count(regions, target.region) > 0;
  }
};

struct Key {
  std::string name, secret;
  config::KeySettings settings;

  // Limits, memory, figures and stored ids all know it by this.
  [[nodiscard]] std::uint64_t tenant() const { return hash_of(name); }
  [[nodiscard]] bool may_use(std::string_view route) const {
    return !settings.routes || std::ranges::count(*settings.routes, route) > 0;
  }
};

struct Setup {
  std::vector<TargetSetup> targets;
  std::map<std::string, config::RouteSettings> routes;  // each names some of those
  std::vector<Key> keys;
  net::TlsContext tls;
};

bool has_credential(const Target& target);
bool serves_openai(const Target& target);  // its paths, beside any of its own

struct Upstream : TargetSetup {
  std::size_t index = 0;
  Api configured_api = Api::openai_chat;  // `target.api` may be that of its family
  std::string identity;  // while this is unchanged, a reload keeps its connections and state
  std::shared_ptr<routing::UpstreamState> state;
  TechniqueState technique_state;
  std::size_t warm_connections = 2;
  bool own_key = false;
  std::string lines;                      // Host, and its own headers
  std::string root, base;                 // its path before "/v1", and with it
  std::vector<std::string> long_secrets;  // those that no answer could hold by chance
  std::string label;                      // its name, as a header can carry it

  // Learnt from its error responses.
  mutable std::array<LearntQuirk, names_of(Api{}).size()> lacks_api;
  mutable LearntQuirk wants_no_model;
  mutable LearntParameters learnt_parameters;

  [[nodiscard]] std::uint64_t number() const;  // the same in every replica
};

class CheckBoard;

struct Route {
  std::string name;
  config::RouteSettings settings;
  std::vector<Clause> clauses;
  routing::RoutePolicy policy;
  // These two are indexed like the policy's candidates.
  std::vector<const Upstream*> upstreams;
  std::vector<std::shared_ptr<const telemetry::RouteTarget>> route_targets;
  std::shared_ptr<const telemetry::RouteTarget> refusals, hits;

  // Its techniques set these.
  bool follows_prefixes = false, has_side_requests = false;
  std::vector<std::unique_ptr<Route>> side_routes;
  std::shared_ptr<CheckBoard> checks;  // never null; a reload begins a new one
  std::string answer_settings;  // any that change an answer, so that a cache does not mix answers
};

struct ConfigSnapshot {
  std::vector<std::unique_ptr<Upstream>> upstreams;
  std::map<std::string, Route, std::less<>> routes;
  std::vector<Key> keys;
  net::TlsContext tls;
  const Route* fallback = nullptr;
  TechniqueState technique_state;  // a reload keeps it
  std::shared_ptr<const telemetry::RouteTarget> unrouted;

  [[nodiscard]] const Route* route_for(std::string_view model) const;  // null where there is none
};

// Shares the upstream states and the retry and hedge budgets that still apply with `earlier`, which
// may be null. It changes none of them.
std::shared_ptr<const ConfigSnapshot> make_snapshot(Setup setup, const ConfigSnapshot* earlier);

enum class SideRoute : std::uint8_t { for_subrequests, for_clients };  // who have its budget too

// Adds a route of other targets under the same name, with no techniques.
const Route& add_side_route(Route& route, std::vector<std::string> targets,
                            const ConfigSnapshot& snapshot,
                            SideRoute use = SideRoute::for_subrequests);

// A snapshot, with one thread's connections to its targets.
struct WorkerConfig {
  std::shared_ptr<const ConfigSnapshot> snapshot;
  std::vector<std::shared_ptr<Transport>> transports;  // by an upstream's index
};

// The route's targets that it and the key, which may be null, allow.
routing::Mask permitted(const Route& route, const Key* key);

}  // namespace tokenpace::gateway
