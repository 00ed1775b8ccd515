#include "commands/common/targets.h"

#include <fmt/format.h>

#include "base/lists.h"
#include "base/random.h"
#include "commands/common/pipelines.h"
#include "config/price_list.h"
#include "config/targets.h"
#include "loadgen/runner/pipeline_state.h"
#include "model/key_command.h"

namespace tokenpace::inline commands {
namespace {

void note_other_effort(loadgen::TargetState& state, const std::optional<std::string>& asked) {
  if (state.target.reasoning == asked) return;
  state.notes.push_back(
      {"left_out", fmt::format("The model has no reasoning effort {0}, so it was sent the nearest, "
                               "{1}. Send {1} from your application.",
                               asked.value_or(""), state.target.reasoning.value_or(""))});
}

void start_key_command(Target& target) {
  if (!target.key_command) return;
  target.key_command->start();
  target.secrets.insert(target.secrets.begin(), target.key_command->key()->secrets.front());
}

void start_key_commands(loadgen::TargetState& state) {
  start_key_command(state.target);
  if (!state.pipeline) return;
  for (const loadgen::StageState& stage : state.pipeline->stages)
    start_key_command(stage.target_state->target);
}

}  // namespace

net::Route route_to(Target& target, const TargetOptions& options, bool simulated) {
  net::Route route{.origin = target.url};
  if (!simulated) route.proxy = net::proxy_for(target.url, system_environment);
  if (route.proxy) add_credentials_as_secrets(target, *route.proxy);
  if (target.url.tls() || options.trust.ca_file) route.tls = net::client_tls(options.trust);
  if (options.http)
    route.http = options.http == "2" ? net::HttpVersion::two : net::HttpVersion::one;
  return route;
}

void describe_target(Conditions& conditions, const Target& target, const net::Route& route,
                     const TargetOptions& options, bool simulated) {
  conditions.target = target.name;
  conditions.api = name_of(target.api);
  conditions.provider = target.provider;
  conditions.region = target.region;
  conditions.reasoning = target.reasoning;
  conditions.simulated = simulated;
  conditions.hosted = target.hosted;
  conditions.quality = target.quality;
  if (target.price) {
    conditions.input_price = target.price->rates.input;
    conditions.output_price = target.price->rates.output;
  }
  conditions.rpm = target.limits.rpm;
  conditions.tpm = target.limits.tpm;
  conditions.http = options.http;
  conditions.insecure = options.trust.insecure && target.url.tls();
  if (route.proxy) conditions.proxy = route.proxy->host_and_port();
}

bool simulate(const std::string& name, config::TargetSettings& settings,
              std::optional<std::int64_t> seed, std::unique_ptr<sim::Endpoint>& simulator) {
  if (settings.url || settings.provider) return false;
  sim::Settings model = sim::profile(name);
  model.seed = seed ? *seed : fresh_seed();
  if (!simulator) simulator = std::make_unique<sim::Endpoint>(model, sim::Listening{});
  settings.url = simulator->url();
  settings.model = model.model;
  if (!settings.api && model.api != Api::openai_chat) settings.api = model.api;
  if (settings.api == Api::http) {
    *settings.url += sim::search_path;
    settings.body = sim::search_body;
    settings.output = sim::search_output;
  }
  return true;
}

void refuse_mistyped_runs(const std::vector<std::string>& names, const TargetOptions& options) {
  const config::Config config = config::load_config(options.config);
  for (const std::string& name : names) {
    if (config.targets.contains(name) || config.pipelines.contains(name) ||
        config::settings_for(name, config, {}).url != name)
      continue;
    const std::string host = name.substr(0, name.find('/'));
    const bool is_address = host.find_first_of(".:") != std::string::npos && !host.starts_with('.');
    if (is_address || host == "localhost") continue;
    throw Error(fmt::format("\"{}\" is not a run's id, a file or a target.",
                            printable(without_credentials(name))),
                "tokenpace runs lists the ids. If it is a host, give its port or write it with "
                "http://.");
  }
}

std::vector<OpenTarget> open_targets(const std::vector<std::string>& names,
                                     const TargetOptions& options, std::optional<std::int64_t> seed,
                                     bool need_keys) {
  const config::Config config = config::load_config(options.config);
  std::optional<config::PriceList> prices;
  if (options.prices) prices.emplace(*options.prices);
  std::vector<const Target*> opened;
  const auto open_one = [&](const std::string& name, const TargetOptions& own) {
    OpenTarget open;
    config::TargetSettings settings = config::settings_for(name, config, own.settings);
    simulate(name, settings, seed, open.simulator);
    Target target = config::make_target(name, settings, system_environment, need_keys);
    if (prices && !target.price) target.price = prices->find(target);
    net::Route route = route_to(target, own, open.simulator != nullptr);
    open.target_state = std::make_unique<loadgen::TargetState>(std::move(target), std::move(route));
    opened.push_back(&open.target_state->target);
    config::check_default_key(opened);
    note_other_effort(*open.target_state, settings.reasoning);
    return open;
  };
  std::vector<OpenTarget> targets = map_to_vector(names, [&](const std::string& name) {
    return config.pipelines.contains(name) ? open_pipeline(name, names, config, options, open_one)
                                           : open_one(name, options);
  });
  // Last, so that a mistake in any target runs nothing.
  for (const OpenTarget& open : targets) start_key_commands(*open.target_state);
  return targets;
}

std::optional<std::pair<Target, net::Route>> webhook_of(const std::optional<std::string>& flag) {
  const auto url = flag ? flag : system_environment("TOKENPACE_WEBHOOK");
  if (!url) return std::nullopt;
  const auto parsed = parse_url(trim(*url));
  if (!parsed || (parsed->scheme != "http" && !parsed->tls()))
    throw Error("the webhook is not an http or https URL.",
                "Write it like https://hooks.example.com/latency.");
  Target address = target_from_url(*url);
  net::Route route = route_to(address, {}, false);
  return std::pair(std::move(address), std::move(route));
}

}  // namespace tokenpace::inline commands
