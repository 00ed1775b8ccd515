#include "commands/serve/setup.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "commands/common/keys.h"
#include "config/providers.h"
#include "config/targets.h"
#include "gateway/techniques/registry.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::serve {
namespace {

using gateway::default_route;

std::string placed(const std::string& origin, const std::string& cause) {
  return origin.empty() ? cause : origin + ": " + cause;
}

std::map<std::string, config::RouteSettings> routes_of(const config::Config& config,
                                                       const ServeOptions& options) {
  std::map<std::string, config::RouteSettings> routes = config.routes;
  if (!options.targets.empty()) routes[std::string(default_route)].targets = options.targets;
  if (routes.empty()) {
    for (const auto& [name, target] : config.targets)
      routes[name] = {.origin = target.origin, .targets = {name}};
  }
  if (routes.empty()) {
    throw Error("serve needs a target, or a configuration with routes.",
                "Give your endpoint, as in tokenpace serve localhost:8080, or try sim/fast.");
  }
  for (auto& [name, route] : routes) {
    if (!route.budget || (name == default_route && options.budget)) route.budget = options.budget;
    if (route.targets.empty())
      throw Error(placed(route.origin, fmt::format("the route {} has no targets.", name)),
                  R"(Add targets = ["small", "large"].)");
    if (route.targets.size() > config::RouteSettings::most_targets)
      throw Error(
          fmt::format("a route can have at most {} targets.", config::RouteSettings::most_targets),
          "Give fewer.");
  }
  return routes;
}

// On the command line a bare word may be a host. In a file it is a mistake.
void check_known(const std::string& name, const config::RouteSettings& route,
                 const config::Config& config) {
  if (config.targets.contains(name) || config::provider_named(name) != nullptr ||
      name.find_first_of("./:") != std::string::npos)
    return;
  const auto known = map_to_vector(config.targets, [](const auto& entry) { return entry.first; });
  throw Error(placed(route.origin, fmt::format("there is no target \"{}\".", name)),
              known.empty() ? fmt::format("Add a [targets.{}] table.", name)
                            : fmt::format("The nearest is {}; there are {}.", nearest(name, known),
                                          join(known, ", ")));
}

void check_route(const std::string& name, const config::RouteSettings& route,
                 const gateway::Setup& setup) {
  bool any_allowed = false;
  for (const std::string& each : route.targets) {
    const gateway::TargetSetup& found =
        *std::ranges::find(setup.targets, each, [](const auto& one) { return one.target.name; });
    const Target& target = found.target;
    any_allowed = any_allowed || found.is_in(route.regions);
    if (std::ranges::count(route.targets, each) > 1)
      throw Error(placed(route.origin, each + " is given twice."), "Give each target once.");
    if (target.provider && target.hosted && !gateway::has_credential(target) &&
        each != route.targets.front()) {
      throw Error(
          placed(route.origin,
                 fmt::format(
                     "{} has no API key, and a client's own goes only to a route's first target.",
                     each)),
          fmt::format("Export {}, or give it an api_key_env.",
                      config::provider_named(*target.provider)->key_variable));
    }
  }
  if (!any_allowed) {
    throw Error(placed(route.origin, fmt::format("no target of the route {} is in {}.", name,
                                                 join(route.regions, " or "))),
                fmt::format(R"(Give one region = "{}", or change the route's regions.)",
                            route.regions.front()));
  }
}

void check_key(const gateway::Key& key, const gateway::Setup& setup) {
  const auto names = map_to_vector(setup.routes, [](const auto& entry) { return entry.first; });
  for (const std::string& route : key.settings.routes.value_or(names)) {
    if (!setup.routes.contains(route))
      throw Error(placed(key.settings.origin, fmt::format("there is no route \"{}\".", route)),
                  fmt::format("The nearest is {}; there are {}.", nearest(route, names),
                              join(names, ", ")));
    const std::vector<std::string>& targets = setup.routes.at(route).targets;
    for (const gateway::TargetSetup& each : setup.targets) {
      const Target& target = each.target;
      if (!key.settings.spend.any() || target.price ||
          std::ranges::count(targets, target.name) == 0 || !each.is_in(key.settings.regions))
        continue;
      throw Error(placed(key.settings.origin,
                         fmt::format("the key {} has a dollar limit, so it cannot use {} on the "
                                     "route {}, which has no price.",
                                     key.name, target.name, route)),
                  "Give the target a price, which may be { input = 0, output = 0 }, or list the "
                  "key's routes without that one.");
    }
  }
}

void check_exposure(const ServeOptions& options, const gateway::Setup& setup) {
  const gateway::GatewaySettings& settings = options.settings;
  if (setup.keys.empty() && !options.no_keys && !settings.on_loopback())
    throw keyless_error(settings.host, "use your targets");
  for (const auto& each : setup.targets) {
    const Url& url = each.target.url;
    if (url.port_or_default() != settings.port || !(url.is_loopback() || url.host == settings.host))
      continue;
    throw Error(fmt::format("{} is the gateway's own address.", each.target.name),
                "Choose another with --listen. If a variable such as OPENAI_BASE_URL points here, "
                "unset it for the gateway.");
  }
}

}  // namespace

gateway::TargetSetup SetupReader::open(const std::string& name, const config::Config& config,
                                       bool from_the_command_line) {
  config::TargetSettings settings = config::settings_for(
      name, config, from_the_command_line ? options_.target.settings : config::TargetSettings{});
  const bool simulated = simulate(name, settings, std::nullopt, simulators_[name]);
  gateway::TargetSetup setup{
      .target = config::make_upstream(name, settings, system_environment, config.keys.empty()),
      .limits = {settings.max_concurrency, settings.rpm, settings.tpm},
      .reserve = settings.reserve};
  Target& target = setup.target;
  if (prices_ && !target.price) target.price = prices_->find(target);
  setup.route = route_to(target, options_.target, simulated);
  setup.only_api = settings.only_api;
  setup.api_unknown = !config.targets.contains(name) && !settings.api && !target.provider &&
                      !llm::api_in_url(target.url);
  describe_target(setup.conditions, target, setup.route, options_.target, simulated);
  return setup;
}

gateway::Setup SetupReader::read() {
  const config::Config config = config::load_config(
      options_.target.config,
      {.keys = true, .routes = true, .techniques = gateway::technique_tables()});
  if (options_.target.prices) prices_.emplace(*options_.target.prices);
  gateway::Setup setup{.routes = routes_of(config, options_)};
  for (const auto& [name, secret] : read_secrets(config))
    setup.keys.push_back({name, secret, config.keys.at(name)});
  std::map<std::string, std::string> shown;  // by the name as given, which may hold a password
  const auto open_once = [&](const config::RouteSettings& route, const std::string& each) {
    const bool typed = std::ranges::count(options_.targets, each) > 0;
    if (!typed) check_known(each, route, config);
    if (!shown.contains(each))
      shown[each] = setup.targets.emplace_back(open(each, config, typed)).target.name;
    return shown[each];
  };
  for (auto& [name, route] : setup.routes) {
    for (std::string& each : route.targets) each = open_once(route, each);
    check_route(name, route, setup);
  }
  for (const auto& [name, route] : setup.routes) {
    for (const auto& technique : route.techniques)
      technique->prepare(
          {name, route, setup.targets, std::bind_front(open_once, std::cref(route)), setup.routes});
  }
  config::check_default_key(
      map_to_vector(setup.targets, [](const gateway::TargetSetup& each) { return &each.target; }));
  for (const gateway::Key& key : setup.keys) check_key(key, setup);
  check_exposure(options_, setup);
  if (had_keys_ && setup.keys.empty() && !options_.no_keys)
    throw Error("the configuration no longer has any key.",
                "To serve without keys, restart the gateway.");
  setup.tls = tls_of(options_.certificate, options_.private_key);
  has_keys_ = !setup.keys.empty();
  return setup;
}

}  // namespace tokenpace::serve
