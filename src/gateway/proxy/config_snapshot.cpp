#include "gateway/proxy/config_snapshot.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "config/targets.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::gateway {
namespace {

constexpr std::size_t shortest_unmistakable = 16;

// No SDK that the gateway serves speaks Ollama's own API, and Ollama serves OpenAI's too.
void prefer_openai(Target& target) {
  if (target.api != Api::ollama) return;
  const std::string path = llm::path_under_base(target, "");
  target.url.path = path.substr(0, path.substr(0, path.find('?')).rfind("/api")) + "/v1";
  target.api = Api::openai_chat;
}

std::unique_ptr<Upstream> make_upstream(TargetSetup setup, std::size_t index,
                                        const ConfigSnapshot* earlier) {
  auto made = std::make_unique<Upstream>();
  Upstream& upstream = *made;
  static_cast<TargetSetup&>(upstream) = std::move(setup);
  Target& target = upstream.target;
  prefer_openai(target);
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
  upstream.markers = std::make_shared<prompt_cache::Markers>();
  for (std::size_t i = 0; earlier != nullptr && i < earlier->upstreams.size(); ++i) {
    if (earlier->upstreams[i]->identity != upstream.identity) continue;
    upstream.state = earlier->upstreams[i]->state;
    upstream.markers = earlier->upstreams[i]->markers;
  }
  return made;
}

std::shared_ptr<const telemetry::RouteTarget> route_target_of(
    const Route& route, const Upstream* upstream, std::string_view otherwise = no_target) {
  telemetry::RouteTarget route_target{.target = {.name = std::string(otherwise)},
                                      .conditions = {.target = std::string(otherwise)}};
  if (upstream != nullptr)
    route_target = {upstream->target, upstream->conditions, route.settings.targets.size() > 1};
  Conditions& conditions = route_target.conditions;
  conditions.route = route.name;
  conditions.budget = route.settings.budget;
  conditions.concurrency = conditions.input_tokens = conditions.output_tokens = std::nullopt;
  conditions.cache_mode = "natural";
  route_target.key = hash_of(to_json(conditions));
  return std::make_shared<const telemetry::RouteTarget>(std::move(route_target));
}

// Each replica runs a simulator of its own, on a port of its own.
std::uint64_t number_of(const Upstream& upstream) {
  return hash_of(upstream.conditions.simulated ? upstream.target.name : upstream.identity);
}

void fill_route(Route& route, const ConfigSnapshot& snapshot) {
  const config::RouteSettings& settings = route.settings;
  if (settings.budget) route.clauses = parse_budget(*settings.budget).clauses;
  route.policy.hedge_spend = settings.hedge_spend;
  route.policy.identity = hash_of(route.name);
  route.policy.max_queue = settings.max_queue;
  route.policy.affinity = settings.techniques.affinity;
  route.policy.limits_output = settings.techniques.output_floor.has_value();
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
         .identity = number_of(*upstream)});
    route.route_targets.push_back(route_target_of(route, upstream));
  }
}

// All of them where there are no regions.
routing::Mask in_regions(const Route& route, const std::vector<std::string>& regions) {
  routing::Mask mask = 0;
  for (std::size_t i = 0; i < route.upstreams.size(); ++i) {
    if (regions.empty() || std::ranges::count(regions, route.upstreams[i]->target.region) > 0)
      mask |= routing::bit(i);
  }
  return mask;
}

TierMasks masks_of(const Route& route, const config::Tiers& tiers) {
  TierMasks masks;
  for (std::size_t i = 0; i < route.upstreams.size(); ++i) {
    if (std::ranges::count(tiers.fast, route.settings.targets[i]) > 0)
      masks.fast |= routing::bit(i);
    if (std::ranges::count(tiers.strong, route.settings.targets[i]) > 0)
      masks.strong |= routing::bit(i);
  }
  return masks;
}

std::unique_ptr<Route> side_of(const Route& route, std::vector<std::string> targets,
                               const ConfigSnapshot& snapshot) {
  auto side = std::make_unique<Route>(
      Route{.name = route.name,
            .settings = {.targets = std::move(targets), .regions = route.settings.regions}});
  side->settings.techniques.affinity = route.settings.techniques.affinity;
  fill_route(*side, snapshot);
  side->policy.identity = hash_of(join(side->settings.targets, ","), side->policy.identity);
  return side;
}

void add_techniques(Route& route, ConfigSnapshot& snapshot) {
  const config::TechniqueSettings& settings = route.settings.techniques;
  route.follows_prefixes = (settings.affinity && route.upstreams.size() > 1) ||
                           settings.prompt_cache || settings.keep_warm || settings.compress ||
                           settings.output_floor || settings.disaggregate;
  if (settings.complexity) route.complexity = masks_of(route, settings.complexity->tiers);
  if (settings.cascade) route.cascade = masks_of(route, *settings.cascade);
  if (settings.cache && settings.cache->embedder)
    route.embedder = side_of(route, {*settings.cache->embedder}, snapshot);
  if (settings.disaggregate)
    route.prefill = side_of(route, settings.disaggregate->prefill, snapshot);
  snapshot.cascades = snapshot.cascades || settings.cascade;
  snapshot.takes_batches = snapshot.takes_batches || settings.batch;
  if (!settings.keep_warm) return;
  for (const Upstream* upstream : route.upstreams) {
    std::size_t& wanted = snapshot.upstreams[upstream->index]->warm_connections;
    wanted = std::max(wanted, static_cast<std::size_t>(settings.keep_warm->connections));
  }
}

// A hash of every setting that affects the route's answers.
std::uint64_t answers_of(const Route& route) {
  const config::TechniqueSettings& settings = route.settings.techniques;
  const config::CompressSettings compress =
      settings.compress.value_or(config::CompressSettings{.level = 0});
  std::string text =
      fmt::format("{} {} {} {} {} {} {} {} {} {} {}", route.name, join(route.settings.regions, ","),
                  compress.level, compress.min_tokens, compress.keep,
                  settings.output_floor.value_or(0), route.complexity.fast, route.complexity.strong,
                  settings.complexity ? settings.complexity->strong_share : 0, route.cascade.fast,
                  route.cascade.strong);
  for (const Route* each : std::array<const Route*, 2>{&route, route.embedder.get()}) {
    for (std::size_t i = 0; each != nullptr && i < each->upstreams.size(); ++i) {
      const Target& target = each->upstreams[i]->target;
      text +=
          fmt::format("\n{} {} {} {}", number_of(*each->upstreams[i]), target.model.value_or(""),
                      target.reasoning.value_or(""), target.region.value_or(""));
      text += config::additions_of(target);
    }
  }
  return hash_of(text);
}

TechniqueState memory_for(const Route& route, const Route* earlier) {
  const config::TechniqueSettings& settings = route.settings.techniques;
  const TechniqueState old = earlier != nullptr ? earlier->memory : TechniqueState();
  TechniqueState memory;
  if (settings.cache) {
    const std::uint64_t identity = answers_of(route);
    const bool alike =
        old.cache && old.cache->identity == identity && earlier->settings.techniques == settings;
    memory.cache = alike ? old.cache : std::make_shared<RouteCache>(*settings.cache, identity);
  }
  if (settings.prompt_cache && settings.prompt_cache->diagnose)
    memory.breaks = std::make_shared<prompt_cache::PrefixBreaks>();
  if (settings.keep_warm)
    memory.warm = old.warm ? old.warm : std::make_shared<keep_warm::WarmList>();
  return memory;
}

}  // namespace

bool has_credential(const Target& target) {
  return contains(target.url.query, "key=") || config::has_credential_header(target);
}

bool serves_openai(const Target& target) {
  return target.api != Api::anthropic && target.api != Api::gemini;
}

const Route* ConfigSnapshot::route_for(std::string_view model) const {
  const auto found = routes.find(model);
  return found != routes.end() ? &found->second : fallback;
}

std::shared_ptr<const ConfigSnapshot> make_snapshot(Setup setup, const ConfigSnapshot* earlier) {
  auto snapshot = std::make_shared<ConfigSnapshot>(
      ConfigSnapshot{.keys = std::move(setup.keys), .tls = std::move(setup.tls)});
  for (TargetSetup& target : setup.targets)
    snapshot->upstreams.push_back(
        make_upstream(std::move(target), snapshot->upstreams.size(), earlier));
  for (const auto& [name, settings] : setup.routes) {
    Route& route = snapshot->routes[name] = {.name = name, .settings = settings};
    fill_route(route, *snapshot);
    add_techniques(route, *snapshot);
    const Route* old =
        earlier != nullptr && earlier->routes.contains(name) ? &earlier->routes.at(name) : nullptr;
    if (old != nullptr) route.policy.retry_budget = old->policy.retry_budget;
    route.memory = memory_for(route, old);
    route.router = setup.routers[name];
    if (name == default_route) snapshot->fallback = &route;
  }
  snapshot->unrouted = route_target_of({.name = "(none)"}, nullptr);
  return snapshot;
}

routing::Mask permitted(const Route& route, const Key* key) {
  const routing::Mask mask = in_regions(route, route.settings.regions);
  return key != nullptr ? mask & in_regions(route, key->settings.regions) : mask;
}

}  // namespace tokenpace::gateway
