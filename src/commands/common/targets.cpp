#include "cli/target_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.h"
#include "config/price_list.h"
#include "config/targets.h"

namespace tokenpace::cli {
namespace {

Flag::Setter label_into(std::optional<std::string>& setting) {
  return [&setting](Text name, Text text) { text_into(setting)(name, checked_label(name, text)); };
}

}  // namespace

net::Route route_to(Target& target, const TargetFlags& flags, bool simulated) {
  net::Route route{.origin = target.url};
  if (!simulated) route.proxy = net::proxy_for(target.url, system_environment);
  if (route.proxy) add_credentials_as_secrets(target, *route.proxy);
  if (target.url.tls() || flags.trust.ca_file) route.tls = net::client_tls(flags.trust);
  if (flags.http) route.http = flags.http == "2" ? net::HttpVersion::two : net::HttpVersion::one;
  return route;
}

FlagGroup TargetFlags::group() {
  return {
      "Target",
      {{"--model", "NAME", "The model; needed unless the server lists only one",
        label_into(settings.model)},
       {"--api", "API",
        "openai-chat (default), openai-completions,\nopenai-responses, anthropic, gemini or ollama",
        choice_into(settings.api)},
       {"--api-key-env", "VARIABLE",
        "The variable that holds the API key (default: the\nprovider's, or TOKENPACE_API_KEY for a "
        "URL)",
        text_into(settings.api_key_env)},
       {"--reasoning", "EFFORT", "none, minimal, low, medium, high, xhigh or max",
        [this](Text name, Text text) { settings.reasoning = config::checked_effort(name, text); }},
       {"--header", "'NAME: VALUE'", "Send this header; may be repeated",
        texts_into(settings.headers), true},
       {"--extra-body", "JSON", "Add these JSON fields to every request",
        texts_into(settings.extra_bodies)},
       {"--region", "NAME", "A label; for bedrock, the AWS region", label_into(settings.region)},
       {"--http", "VERSION", "1.1 or 2 (default: 2 where TLS offers it)",
        [this](Text name, Text text) { http = checked_choice(name, text, {"1.1", "2"}); }},
       {"--ca-file", "FILE", "Trust these PEM certificates, not the system's",
        text_into(trust.ca_file)},
       {"--insecure", "", "Do not check the server's certificate", switch_on(trust.insecure)},
       {"--config", "FILE", "Named targets (default ./tokenpace.toml, if present)",
        text_into(config)}}};
}

std::vector<Flag> TargetFlags::price_flags() {
  constexpr std::int64_t most = 1'000'000'000'000;
  return {
      {"--price", "PRICE", "USD per million tokens: input=0.15,output=0.60",
       [this](Text /*name*/, Text text) { settings.price = parse_price(text); }},
      {"--prices", "FILE", "A price list in LiteLLM's format", text_into(prices)},
      {"--rpm", "N", "Stay under this many requests per minute", count_into(settings.rpm, 1, most)},
      {"--tpm", "N", "Stay under this many tokens per minute", count_into(settings.tpm, 1, most)}};
}

void OpenTarget::describe(Conditions& conditions, const TargetFlags& flags) const {
  describe_target(conditions, target_state->target, target_state->route, flags);
  conditions.simulated = simulator != nullptr;
}

void describe_target(Conditions& conditions, const Target& target, const net::Route& route,
                     const TargetFlags& flags) {
  conditions.target = target.name;
  conditions.api = name_of(target.api);
  conditions.provider = target.provider;
  conditions.region = target.region;
  conditions.reasoning = target.reasoning;
  conditions.hosted = target.hosted;
  conditions.quality = target.quality;
  if (target.price) {
    conditions.input_price = target.price->rates.input;
    conditions.output_price = target.price->rates.output;
  }
  conditions.rpm = target.limits.rpm;
  conditions.tpm = target.limits.tpm;
  conditions.http = flags.http;
  conditions.insecure = flags.trust.insecure && target.url.tls();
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
  return true;
}

void refuse_mistyped_runs(const std::vector<std::string>& names, const TargetFlags& flags) {
  const config::Config config = config::load_config(flags.config);
  for (const std::string& name : names) {
    if (config.targets.contains(name) || config::settings_for(name, config, {}).url != name)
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
                                     const TargetFlags& flags, std::optional<std::int64_t> seed,
                                     bool need_keys) {
  const config::Config config = config::load_config(flags.config);
  std::optional<config::PriceList> prices;
  if (flags.prices) prices.emplace(*flags.prices);
  std::vector<OpenTarget> targets;
  for (const std::string& name : names) {
    OpenTarget& open = targets.emplace_back();
    config::TargetSettings settings = config::settings_for(name, config, flags.settings);
    simulate(name, settings, seed, open.simulator);
    Target target = config::make_target(name, settings, system_environment, need_keys);
    if (prices && !target.price) target.price = prices->find(target);
    net::Route route = route_to(target, flags, open.simulator != nullptr);
    open.target_state = std::make_unique<loadgen::TargetState>(std::move(target), std::move(route));
  }
  return targets;
}

}  // namespace tokenpace::cli
