#include "gateway/proxy/config_snapshot.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "config/targets.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/proxy/route_technique.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::gateway {
namespace {

constexpr std::size_t shortest_unmistakable = 16;

// A target whose API has a base of its own is known by its family's, where most requests go.
void prefer_family(Target& target) {
  const llm::Dialect& own = llm::dialect_of(target.api);
  if (own.base == llm::dialect_of(own.family).base ||
      operation_of(target.api) != Operation::generation)
    return;
  const std::string path = llm::path_under_base(target, "");
  target.url.path = path.substr(0, path.substr(0, path.find('?')).rfind(own.base));
  target.url.path += llm::dialect_of(own.family).base;
  target.api = own.family;
}

std::unique_ptr<Upstream> make_upstream(TargetSetup setup, std::size_t index,
                                        const ConfigSnapshot* earlier) {
  auto made = std::make_unique<Upstream>();
  Upstream& upstream = *made;
  static_cast<TargetSetup&>(upstream) = std::move(setup);
  Target& target = upstream.target;
  upstream.configured_api = target.api;
  prefer_family(target);
  upstream.route.timed = false;
  upstream.index = index;
  upstream.identity = fmt::format("{} {}://{}{}", target.name, target.url.scheme,
                                  target.url.host_and_port(), target.url.path);
  upstream.own_key = has_credential(target);

  if (find_header(target.headers, "host").empty())
    net::append_header(upstream.lines, "Host", target.url.authority());
  for (const auto& [name, value] : target.headers) net::append_header(upstream.lines, name, value);
  upstream.base = llm::path_under_base(target, "");
  upstream.base.resize(std::min(upstream.base.find('?'), upstream.base.size()));
  const std::size_t last = upstream.base.rfind("/v");
  const bool versioned = last != std::string::npos && is_digit(upstream.base[last + 2]) &&
                         upstream.base.find('/', last + 1) == std::string::npos;
  upstream.root = upstream.base.substr(0, versioned ? last : upstream.base.size());
  std::ranges::copy_if(
      target.secrets, std::back_inserter(upstream.long_secrets),
      [](const std::string& secret) { return secret.size() >= shortest_unmistakable; });
  for (const unsigned char c : target.name)
    upstream.label += c < 0x7F ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);

  upstream.state = std::make_shared<routing::UpstreamState>();
  for (std::size_t i = 0; earlier != nullptr && i < earlier->upstreams.size(); ++i) {
    if (earlier->upstreams[i]->identity != upstream.identity) continue;
    upstream.state = earlier->upstreams[i]->state;
    upstream.technique_state = earlier->upstreams[i]->technique_state;
  }
  return made;
}

std::shared_ptr<const telemetry::RouteTarget> route_target_of(
    const Route& route, const Upstream* upstream, std::string_view otherwise = no_target) {
  telemetry::RouteTarget route_target{.target = {.name = std::string(otherwise)},
                                      .conditions = {.target = std::string(otherwise)}};
  if (upstream != nullptr)
    route_target = {upstream->target, upstream->conditions, route.settings.targets.size() > 1};
  // Telemetry may keep this past a reload, when the command should stop.
  route_target.target.key_command.reset();
  Conditions& conditions = route_target.conditions;
  conditions.route = route.name;
  conditions.budget = route.settings.budget;
  conditions.concurrency = conditions.input_tokens = conditions.output_tokens = std::nullopt;
  conditions.cache_mode = "natural";
  route_target.key = hash_of(to_json(conditions));
  return std::make_shared<const telemetry::RouteTarget>(std::move(route_target));
}

void fill_route(Route& route, const ConfigSnapshot& snapshot) {
  const config::RouteSettings& settings = route.settings;
  if (settings.budget) route.clauses = parse_budget(*settings.budget).clauses;
  route.policy.hedge_spend = settings.hedge_spend;
  route.policy.identity = hash_of(route.name);
  route.policy.max_queue = settings.max_queue;
  route.policy.affinity = settings.affinity;
  route.checks = std::make_shared<CheckBoard>(route.name, std::nullopt, "");
  route.refusals = route_target_of(route, nullptr);
  route.hits = route_target_of(route, nullptr, cache_target);
  for (const std::string& name : settings.targets) {
    route.upstreams.push_back(std::ranges::find(snapshot.upstreams, name, [](const auto& each) {
                                return each->target.name;
                              })->get());
  }
  const bool priced = std::ranges::all_of(route.upstreams, [](const Upstream* each) {
    return each->target.price && each->target.price->rates.input > 0;
  });
  for (const Upstream* upstream : route.upstreams) {
    const Target& target = upstream->target;
    const bool one_model = target.model || route.name != default_route;
    route.policy.candidates.push_back(
        {.state = upstream->state,
         .quality = target.quality.value_or(0),
         .input_price = priced ? target.price->rates.input : 1,
         .model = one_model ? std::optional(hash_of(target.model.value_or(""))) : std::nullopt,
         .identity = upstream->number()});
    route.route_targets.push_back(route_target_of(route, upstream));
  }
}

// All of them where there are no regions.
routing::Mask in_regions(const Route& route, const std::vector<std::string>& regions) {
  routing::Mask mask = 0;
  for (std::size_t i = 0; i < route.upstreams.size(); ++i) {
    if (route.upstreams[i]->is_in(regions)) mask |= routing::bit(i);
  }
  return mask;
}

}  // namespace

// Each replica runs a simulator of its own, on a port of its own.
std::uint64_t Upstream::number() const {
  return hash_of(conditions.simulated ? target.name : identity);
}

const Route& add_side_route(Route& route, std::vector<std::string> targets,
                            const ConfigSnapshot& snapshot, SideRoute use) {
  config::RouteSettings settings{.regions = route.settings.regions,
                                 .affinity = route.settings.affinity};
  if (use == SideRoute::for_clients) settings = route.settings;
  settings.targets = std::move(targets);
  settings.techniques.clear();
  Route& side = *route.side_routes.emplace_back(
      std::make_unique<Route>(Route{.name = route.name, .settings = std::move(settings)}));
  fill_route(side, snapshot);
  side.policy.identity = hash_of(join(side.settings.targets, ","), side.policy.identity);
  return side;
}

bool has_credential(const Target& target) {
  return contains(target.url.query, "key=") || config::has_credential_header(target);
}

bool serves_openai(const Target& target) {
  if (operation_of(target.api) != Operation::generation)
    return target.api == Api::openai_embeddings;
  return llm::dialect_of(target.api).family == Api::openai_chat;
}

const Route* ConfigSnapshot::route_for(std::string_view model) const {
  const auto found = routes.find(model);
  return found != routes.end() ? &found->second : fallback;
}

std::shared_ptr<const ConfigSnapshot> make_snapshot(Setup setup, const ConfigSnapshot* earlier) {
  auto snapshot = std::make_shared<ConfigSnapshot>(
      ConfigSnapshot{.keys = std::move(setup.keys), .tls = std::move(setup.tls)});
  if (earlier != nullptr) snapshot->technique_state = earlier->technique_state;
  for (TargetSetup& target : setup.targets)
    snapshot->upstreams.push_back(
        make_upstream(std::move(target), snapshot->upstreams.size(), earlier));
  for (const auto& [name, settings] : setup.routes) {
    Route& route = snapshot->routes[name] = {.name = name, .settings = settings};
    fill_route(route, *snapshot);
    route.follows_prefixes = settings.affinity && route.upstreams.size() > 1;
    const Route* old =
        earlier != nullptr && earlier->routes.contains(name) ? &earlier->routes.at(name) : nullptr;
    if (old != nullptr) route.policy.retry_budget = old->policy.retry_budget;
    for (const auto& technique : settings.techniques) technique->attach(route, *snapshot, old);
    if (name == default_route) snapshot->fallback = &route;
  }
  snapshot->unrouted = route_target_of({.name = "(none)"}, nullptr);
  return snapshot;
}

routing::Mask permitted(const Route& route, const Key* key) {
  if (key != nullptr && !key->may_use(route.name)) return 0;
  const routing::Mask mask = in_regions(route, route.settings.regions);
  return key != nullptr ? mask & in_regions(route, key->settings.regions) : mask;
}

}  // namespace tokenpace::gateway
