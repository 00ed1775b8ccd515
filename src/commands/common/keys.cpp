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

}  // namespace tokenpace::inline commands
