#include "commands/common/keys.h"

#include <fmt/format.h>

#include "base/error.h"
#include "config/targets.h"

namespace tokenpace::inline commands {

std::map<std::string, std::string> read_secrets(const config::Config& config) {
  std::map<std::string, std::string> secrets;
  for (const auto& [name, settings] : config.keys) {
    const std::string secret(trim(config::key_from_variable(settings.key_env, system_environment,
                                                            settings.origin + ": key_env")));
    if (secret.empty() || printable(secret) != secret)
      throw Error(
          fmt::format("{}: the key {} is blank, or not one line of text.", settings.origin, name),
          "Set its variable to the key alone.");
    for (const auto& [other, its_secret] : secrets) {
      if (its_secret != secret) continue;
      throw Error(fmt::format("{}: the keys {} and {} are the same.", settings.origin, other, name),
                  "Give each tenant its own.");
    }
    secrets[name] = secret;
  }
  return secrets;
}

Error keyless_error(const std::string& host, std::string_view what_anyone_could_do) {
  return {fmt::format("with no keys, whoever can reach {} could {}.", host, what_anyone_could_do),
          "Add a [keys.NAME] table to the configuration, or accept that with --no-keys."};
}

net::TlsContext tls_of(const std::optional<std::string>& certificate,
                       const std::optional<std::string>& private_key) {
  if (certificate.has_value() != private_key.has_value())
    throw Error("--tls-cert and --tls-key go together.", "Give both, or neither.");
  return certificate && private_key ? net::server_tls(*certificate, *private_key) : nullptr;
}

}  // namespace tokenpace::inline commands
