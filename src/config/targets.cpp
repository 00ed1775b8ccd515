#include "config/targets.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/shell.h"
#include "config/providers.h"
#include "config/realtime_targets.h"
#include "config/vertex_address.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/http_service/http_service.h"
#include "llm/dialect/model_quirks.h"
#include "llm/dialect/vertex.h"
#include "model/key_command.h"

namespace tokenpace::config {
namespace {

constexpr std::uint16_t ollama_port = 11'434;

// Some models have an @ of their own, as in name@20250101.
void take_effort(std::string& model, TargetSettings& settings) {
  const std::size_t at = model.rfind('@');
  if (at == std::string::npos || at == 0) return;
  const std::string effort = model.substr(at + 1);
  if (std::ranges::any_of(effort, is_digit) || contains(effort, "/") || effort == "latest") return;
  settings.reasoning = checked_effort("the reasoning effort after @", effort);
  model.resize(at);
}

// A mistyped name would otherwise be looked up as a host.
void refuse_near_miss(const std::string& name, const Config& config) {
  const std::string first = name.substr(0, name.find('/'));
  // The resolver would read 232 as the address 0.0.0.232.
  if (!first.empty() && std::ranges::all_of(first, is_digit)) {
    throw Error(
        fmt::format("\"{}\" is a number, and no target or run.", first),
        fmt::format("If it is a port, write localhost:{}. tokenpace runs lists the runs.", first));
  }
  if (first.find_first_of(".:@[") != std::string::npos || first == "localhost" || first.size() < 4)
    return;
  std::vector<std::string> known;
  known.reserve(config.targets.size() + providers().size());
  for (const auto& entry : config.targets) known.push_back(entry.first);
  for (const auto& entry : config.pipelines) known.push_back(entry.first);
  for (const Provider& provider : providers()) known.emplace_back(provider.name);
  const std::string suggestion = suggest(first, known);
  if (suggestion.empty()) return;
  throw Error(fmt::format("\"{}\" is neither a configured target nor a provider.", first),
              suggestion + "If it is a host, write it with http://.");
}

TargetSettings own_settings(const std::string& name, const Config& config) {
  if (const auto found = config.targets.find(name); found != config.targets.end())
    return found->second;
  if (config.pipelines.contains(name)) {
    throw Error(fmt::format("{} is a pipeline, where a single target is needed.", name),
                "Name one of its stages.");
  }
  if (name.starts_with("sim/")) return {};
  const std::size_t slash = std::min(name.find('/'), name.size());
  const Provider* provider = provider_named(name.substr(0, slash));
  if (provider == nullptr) {
    refuse_near_miss(name, config);
    return {.url = name};
  }
  TargetSettings settings{.provider = std::string(provider->name)};
  std::string model = checked_label("the target", name).substr(std::min(slash + 1, name.size()));
  take_effort(model, settings);
  if (!model.empty()) settings.model = model;
  return settings;
}

std::string bedrock_url(const Provider& provider, const TargetSettings& settings,
                        const Environment& environment) {
  std::optional<std::string> region = settings.region;
  for (const char* variable : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (!region) region = environment(variable);
  }
  if (!region ||
      region->find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    throw Error("bedrock needs an AWS region.",
                "Give one, as in --region us-east-1, or set AWS_REGION.");
  }
  return fmt::format(fmt::runtime(provider.url), fmt::arg("region", *region));
}

std::string url_of(const Provider& provider, const TargetSettings& settings,
                   const Environment& environment) {
  const std::string variable(provider.url_variable);
  if (auto url = variable.empty() ? std::nullopt : environment(variable)) return *url;
  if (provider.name == "bedrock") return bedrock_url(provider, settings, environment);
  if (provider.name == "vertex") return vertex_url(settings, environment);
  if (!provider.url.empty()) return std::string(provider.url);
  throw Error(fmt::format("{} needs the address of your resource.", provider.name),
              fmt::format("Set {} to it, as in https://NAME.openai.azure.com.", variable));
}

// OpenAI's open models are under /v1, with those of other makers.
bool is_under_bedrocks_openai_path(std::string_view model) {
  return contains(model, "openai.") && !contains(model, "openai.gpt-oss");
}

// Where a provider serves an API that its bare address does not lead to.
void complete_url(Target& target, const Provider& provider, std::string_view text) {
  Url& url = target.url;
  if (provider.name == "ollama" && !url.port && !contains(text, "://")) {
    url.scheme = "http";
    url.port = ollama_port;
  }
  if (url.path.size() > 1) return;
  if (provider.name == "azure") url.path = "/openai/v1";
  if (provider.name == "bedrock" && target.api == Api::anthropic) url.path = "/anthropic";
  if (provider.name == "bedrock" && target.api != Api::anthropic &&
      is_under_bedrocks_openai_path(target.model.value_or("")))
    url.path = "/openai/v1";
  if (provider.name == "gemini" && target.api == Api::openai_chat) url.path = "/v1beta/openai";
}

Api api_of(const Target& target, const TargetSettings& settings, const Provider* provider) {
  if (settings.api == Api::http) return Api::http;
  const std::optional<Api> in_url = llm::api_in_url(target.url);
  if (in_url && settings.api && in_url != settings.api) {
    throw Error(fmt::format("{} is the URL of the {} API, and not of {}.", target.name,
                            name_of(*in_url), name_of(*settings.api)),
                "Give the base URL, or leave the API to be found from the URL.");
  }
  if (settings.api || in_url) return settings.api ? *settings.api : *in_url;
  if (const auto api = llm::vertex::api_of_publisher(target.url.path)) return *api;
  if (provider == nullptr || target.url.path.ends_with("/openai") ||
      target.url.path.ends_with("/endpoints/openapi") || target.url.path.ends_with("/openai/")) {
    return Api::openai_chat;
  }
  const bool claude =
      (provider->name == "bedrock" && contains(settings.model.value_or(""), "anthropic.")) ||
      (provider->name == "vertex" && names_claude(settings));
  return claude ? Api::anthropic : provider->api;
}

enum class KeyUse : std::uint8_t { none, optional, needed };

std::optional<std::string> find_key(const Target& target, const TargetSettings& settings,
                                    const Provider* provider, const Environment& environment,
                                    KeyUse use) {
  if (settings.api_key_env) {
    return key_from_variable(
        *settings.api_key_env, environment,
        settings.origin.empty() ? "--api-key-env" : settings.origin + ": api_key_env");
  }
  if (has_credential_header(target)) return std::nullopt;
  if (provider == nullptr) return environment("TOKENPACE_API_KEY");
  for (const std::string_view variable : {provider->key_variable, provider->other_key_variable}) {
    if (auto key = environment(std::string(variable))) return key;
  }
  if (auto key = settings.provider ? std::nullopt : environment("TOKENPACE_API_KEY")) return key;
  if (use == KeyUse::optional || !target.hosted || contains(target.url.query, "key="))
    return std::nullopt;
  throw Error(
      fmt::format("{} needs an API key, and {} is not set.", target.name, provider->key_variable),
      fmt::format("Export {}, or name another variable with --api-key-env.{}",
                  provider->key_variable,
                  provider->name == "vertex"
                      ? " For a token that is kept fresh, give a named target api_key_command = "
                        R"(["gcloud", "auth", "print-access-token"].)"
                      : ""));
}

void add_key_command(Target& target, const TargetSettings& settings, std::string_view key_header) {
  if (has_credential_header(target)) {
    throw Error(fmt::format("{} has both an api_key_command and a credential.", target.name),
                "Leave out the command, or the header or password.");
  }
  // Azure takes an Entra token only as a bearer token.
  target.key_command = std::make_shared<KeyCommand>(
      KeyCommand::Settings{.target = target.name,
                           .words = settings.api_key_command,
                           .period = settings.api_key_refresh,
                           .header = std::string(target.provider == "azure" ? "" : key_header)});
}

void add_call_settings(Target& target, const TargetSettings& settings) {
  if (settings.voice) target.voice = checked_label("the voice", *settings.voice);
  target.sample_rate = settings.sample_rate;
  add_turn_settings(target, settings);
  if (target.api != Api::http) return;
  target.service = {.method = settings.method.value_or(settings.body ? "POST" : "GET"),
                    .body = settings.body.value_or(""),
                    .output = settings.output.value_or("")};
  llm::http_service::check(target);
}

Target build_target(const std::string& name, const TargetSettings& settings,
                    const Environment& environment, bool needs_model, KeyUse key_use) {
  const Provider* provider = provider_named(settings.provider.value_or(""));
  const std::string url = settings.url ? *settings.url : url_of(*provider, settings, environment);
  Target target = target_from_any_url(
      settings.api == Api::http ? llm::http_service::with_escaped_placeholders(url) : url);
  if (name != settings.url) target.name = name;
  if (provider == nullptr) provider = provider_at(target.url);
  target.api = api_of(target, settings, provider);
  if (is_socket_url(url)) target.api = api_at_socket(target, settings);
  target.model = settings.model ? settings.model : llm::model_in_url(target.url);
  target.region = settings.region;
  target.reasoning = settings.reasoning;
  target.price = settings.price;
  target.quality = settings.quality;
  target.limits = {.rpm = settings.rpm, .tpm = settings.tpm};
  target.hosted = !target.url.is_private();

  std::string_view key_header = llm::dialect_of(target.api).key_header;
  if (provider != nullptr) {
    complete_url(target, *provider, url);
    if (provider->name == "vertex") complete_vertex_url(target, settings, environment);
    target.provider = provider->name;
    target.quirks = provider->quirks;
    target.least_cached_prefix = provider->least_cached_prefix;
    target.hosted = target.hosted || !provider->local;
    if (!provider->key_header.empty()) key_header = provider->key_header;
    if (key_header == "Authorization") key_header = {};
  }
  if (needs_model && target.hosted && provider != nullptr && !target.model) {
    throw Error(fmt::format("{} needs a model.", target.name),
                fmt::format("Write {}/MODEL, or give --model.", provider->name));
  }
  if (target.reasoning && !llm::dialect_of(target.api).has_effort) {
    throw Error(fmt::format("the {} API has no reasoning effort.", name_of(target.api)),
                "Leave it out, or use openai-chat.");
  }

  for (const std::string& header : settings.headers) add_header(target, header);
  for (const std::string& json : settings.extra_bodies) llm::add_extra_body(target, json);
  add_call_settings(target, settings);
  if (key_use == KeyUse::none) return target;
  if (!settings.api_key_command.empty() && !settings.api_key_env) {
    add_key_command(target, settings, key_header);
  } else if (const auto key = find_key(target, settings, provider, environment, key_use)) {
    add_api_key(target, *key, key_header);
    target.has_default_key = !settings.api_key_env && key == environment("TOKENPACE_API_KEY");
  }
  return target;
}

}  // namespace

void check_default_key(std::span<const Target* const> targets) {
  const auto domain_of = [](const Target* target) {
    const std::string host = lower(target->url.host);
    const bool named = !host.empty() && is_letter(host.back()) && !target->url.is_private();
    return target->has_default_key && named ? host.substr(host.rfind('.', host.rfind('.') - 1) + 1)
                                            : "";
  };
  const Target* first = nullptr;
  for (const Target* target : targets) {
    if (domain_of(target).empty()) continue;
    if (first == nullptr) first = target;
    if (domain_of(target) == domain_of(first)) continue;
    throw Error(fmt::format("the key in TOKENPACE_API_KEY would go to both {} and {}.",
                            first->url.host, target->url.host),
                "Give each target its own api_key_env in tokenpace.toml. If the key is for both, "
                "add --api-key-env TOKENPACE_API_KEY.");
  }
}

bool has_credential_header(const Target& target) {
  return target.key_command || std::ranges::any_of(target.headers, [](const Header& header) {
           return contains_any(lower(header.name), {"authorization", "api-key"});
         });
}

std::string additions_of(const Target& target) {
  std::string text;
  for (const auto& [name, value] : target.headers) {
    if (!names_a_secret(name) && !contains_any(lower(name), {"auth", "cookie"}))
      text += fmt::format("{}: {}\n", lower(name), value);
  }
  for (const auto& [name, json] : target.extra_body) text += fmt::format("{}={}\n", name, json);
  return text;
}

std::string key_from_variable(const std::string& variable, const Environment& environment,
                              std::string_view named_by) {
  if (auto key = environment(variable)) return *key;
  // What was given may be the key itself.
  const auto fits_a_name = [](char c) { return (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_'; };
  const bool looks_like_a_name =
      std::ranges::all_of(variable, fits_a_name) && contains(variable, "_");
  throw Error(fmt::format("{} names a variable{} that is not set.", named_by,
                          looks_like_a_name ? ", " + variable + "," : ""),
              "Give the name of an exported variable that holds the key, not the key itself.");
}

TargetSettings settings_for(const std::string& name, const Config& config,
                            const TargetSettings& flags) {
  TargetSettings settings = own_settings(name, config);
  if (flags.model && settings.model && settings.origin.empty() && flags.model != settings.model) {
    throw Error(fmt::format("{} already names its model, and --model names another.", name),
                "Leave out --model. To measure two models, give two targets.");
  }
  const auto lay_over = [&](auto... members) {
    ((settings.*members = flags.*members ? flags.*members : settings.*members), ...);
  };
  using Settings = TargetSettings;
  lay_over(&Settings::model, &Settings::api, &Settings::api_key_env, &Settings::region,
           &Settings::reasoning, &Settings::rpm, &Settings::tpm, &Settings::price, &Settings::voice,
           &Settings::turn_detection, &Settings::turn_silence_ms, &Settings::system);
  // A flag's choice of detection replaces the file's whole.
  if (flags.turn_detection) settings.turn_silence_ms = flags.turn_silence_ms;
  if (flags.api_key_env) settings.origin.clear();
  std::ranges::copy(flags.headers, std::back_inserter(settings.headers));
  std::ranges::copy(flags.extra_bodies, std::back_inserter(settings.extra_bodies));
  return settings;
}

Target make_target(const std::string& name, const TargetSettings& settings,
                   const Environment& environment, bool needs_key) {
  Target target =
      build_target(name, settings, environment, true, needs_key ? KeyUse::needed : KeyUse::none);
  // Here, so that a result is labelled with the effort that was sent.
  if (target.model)
    target.quirks = llm::with_models_quirks(target.quirks, target.api, *target.model);
  if (target.reasoning)
    target.reasoning = std::string(llm::nearest_effort(target.quirks, *target.reasoning));
  return target;
}

Target make_upstream(const std::string& name, const TargetSettings& settings,
                     const Environment& environment, bool clients_bring_keys) {
  return build_target(name, settings, environment, false,
                      clients_bring_keys ? KeyUse::optional : KeyUse::needed);
}

}  // namespace tokenpace::config
