#include "gateway/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/hash.h"
#include "dialect/dialect.h"

namespace tokenpace::gateway {
namespace {

constexpr std::size_t shortest_unmistakable = 16;

// Ollama's own API is nobody's SDK's, and it serves OpenAI's too.
void prefer_openai(Target& target) {
  if (target.api != Api::ollama) return;
  const std::string path = path_under_base(target, "");
  target.url.path = path.substr(0, path.substr(0, path.find('?')).rfind("/api")) + "/v1";
  target.api = Api::openai_chat;
}

std::unique_ptr<Upstream> make_upstream(TargetSetup setup, std::size_t index, const Plan* earlier) {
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
  upstream.base = path_under_base(target, "");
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

  upstream.lane = std::make_shared<routing::Lane>();
  for (std::size_t i = 0; earlier != nullptr && i < earlier->upstreams.size(); ++i) {
    if (earlier->upstreams[i]->identity == upstream.identity)
      upstream.lane = earlier->upstreams[i]->lane;
  }
  return made;
}

std::shared_ptr<const ledger::Account> account_of(const Route& route, const Upstream* upstream) {
  ledger::Account account{.target = {.name = std::string(no_target)},
                          .conditions = {.target = std::string(no_target)}};
  if (upstream != nullptr)
    account = {upstream->target, upstream->conditions, route.settings.targets.size() > 1};
  Conditions& conditions = account.conditions;
  conditions.route = route.name;
  conditions.budget = route.settings.budget;
  conditions.concurrency = conditions.input_tokens = conditions.output_tokens = std::nullopt;
  conditions.cache_mode = "natural";
  account.key = hash_of(to_json(conditions));
  return std::make_shared<const ledger::Account>(std::move(account));
}

void fill_route(Route& route, const Plan& plan) {
  const RouteSettings& settings = route.settings;
  if (settings.budget) route.clauses = parse_budget(*settings.budget).clauses;
  route.policy.hedge_spend = settings.hedge_spend;
  route.policy.max_queue = settings.max_queue;
  route.refusals = account_of(route, nullptr);
  for (const std::string& name : settings.targets) {
    route.upstreams.push_back(std::ranges::find(plan.upstreams, name, [](const auto& each) {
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
        {.lane = upstream->lane,
         .quality = target.quality.value_or(0),
         .input_price = priced ? target.price->rates.input : 1,
         .model = one_model ? std::optional(hash_of(target.model.value_or(""))) : std::nullopt});
    route.accounts.push_back(account_of(route, upstream));
  }
}

}  // namespace

bool has_credential(const Target& target) {
  return contains(target.url.query, "key=") ||
         std::ranges::any_of(target.headers, [](const Header& header) {
           return contains_any(lower(header.name), {"authorization", "api-key"});
         });
}

const Route* Plan::route_for(std::string_view model) const {
  const auto found = routes.find(model);
  return found != routes.end() ? &found->second : fallback;
}

std::shared_ptr<const Plan> make_plan(Setup setup, const Plan* earlier) {
  auto plan =
      std::make_shared<Plan>(Plan{.keys = std::move(setup.keys), .tls = std::move(setup.tls)});
  for (TargetSetup& target : setup.targets)
    plan->upstreams.push_back(make_upstream(std::move(target), plan->upstreams.size(), earlier));
  for (const auto& [name, settings] : setup.routes) {
    Route& route = plan->routes[name] = {.name = name, .settings = settings};
    fill_route(route, *plan);
    if (earlier != nullptr && earlier->routes.contains(name))
      route.policy.funds = earlier->routes.at(name).policy.funds;
    if (name == default_route) plan->fallback = &route;
  }
  plan->unrouted = account_of({.name = "(none)"}, nullptr);
  return plan;
}

routing::Mask in_regions(const Route& route, const std::vector<std::string>& regions) {
  routing::Mask mask = 0;
  for (std::size_t i = 0; i < route.upstreams.size(); ++i) {
    if (regions.empty() || std::ranges::count(regions, route.upstreams[i]->target.region) > 0)
      mask |= routing::bit(i);
  }
  return mask;
}

}  // namespace tokenpace::gateway
