#include "cli/target_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/random.h"

namespace tokenpace::cli {
namespace {

void add_credentials(Target& target, const TargetFlags& flags) {
  if (flags.api_key_env) {
    add_api_key(target, key_from_variable(*flags.api_key_env));
  } else if (const auto key = system_environment("TOKENPACE_API_KEY")) {
    if (find_header(target.headers, "authorization").empty()) add_api_key(target, *key);
  }
  for (const std::string& header : flags.headers) add_header(target, header);
}

}  // namespace

FlagGroup TargetFlags::group() {
  return {"Target",
          {{"--model", "NAME", "Needed unless the server lists exactly one", text_into(model)},
           {"--api", "API", "The API to speak: openai-chat", choice_into(api, {"openai-chat"})},
           {"--api-key-env", "VARIABLE", "Where the key is (default TOKENPACE_API_KEY)",
            text_into(api_key_env)},
           {"--header", "'NAME: VALUE'", "Send this header; may be repeated", texts_into(headers),
            true},
           {"--extra-body", "JSON", "Add these members to every request", text_into(extra_body)},
           {"--region", "NAME", "A label for where this is measured", text_into(region)},
           {"--ca-file", "FILE", "Trust these PEM certificates, not the system's",
            text_into(trust.ca_file)},
           {"--insecure", "", "Do not check the server's certificate", switch_on(trust.insecure)}}};
}

std::string checked_label(std::string_view flag, const std::string& text) {
  if (printable(text) == text) return text;
  throw Error(fmt::format("{} holds a control character, or is not UTF-8.", flag),
              "Use one line of plain text.");
}

std::string key_from_variable(const std::string& name) {
  if (auto key = system_environment(name)) return *key;
  // What was given may be the key itself.
  const bool looks_like_a_name =
      std::ranges::all_of(
          name, [](char c) { return (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_'; }) &&
      contains(name, "_");
  throw Error(fmt::format("--api-key-env names a variable{} that is not set.",
                          looks_like_a_name ? ", " + name + "," : ""),
              "Give the name of an exported variable that holds the key, not the key itself.");
}

OpenTarget open_target(const std::string& name, const TargetFlags& flags, Conditions& conditions) {
  OpenTarget open;
  Target& target = open.target;
  if (name.starts_with("sim/")) {
    sim::Settings settings = sim::profile(name);
    settings.seed = conditions.seed ? *conditions.seed : fresh_seed();
    open.simulator = std::make_unique<sim::Endpoint>(settings, sim::Listening{});
    target = target_from_url(open.simulator->url());
    target.name = name;
    conditions.simulated = true;
  } else {
    target = target_from_url(name);
    if (flags.model) target.model = checked_label("--model", *flags.model);
    open.route.proxy = net::proxy_for(target.url, system_environment);
  }
  add_credentials(target, flags);
  if (flags.extra_body) add_extra_body(target, *flags.extra_body);
  open.route.origin = target.url;
  if (target.url.tls() || flags.trust.ca_file) open.route.tls = net::client_tls(flags.trust);
  if (const auto& proxy = open.route.proxy) {
    add_credentials_as_secrets(target, *proxy);
    conditions.proxy = proxy->host_and_port();
  }

  conditions.target = target.name;
  conditions.api = flags.api;
  conditions.insecure = flags.trust.insecure && target.url.tls();
  if (flags.region) conditions.region = checked_label("--region", *flags.region);
  return open;
}

}  // namespace tokenpace::cli
