#include "cli/keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "config/targets.h"

namespace tokenpace::cli {

std::vector<gateway::Key> read_keys(const config::Config& config) {
  std::vector<gateway::Key> keys;
  for (const auto& [name, settings] : config.keys) {
    const std::string secret(trim(config::key_from_variable(settings.key_env, system_environment,
                                                            settings.origin + ": key_env")));
    if (secret.empty() || printable(secret) != secret)
      throw Error(
          fmt::format("{}: the key {} is blank, or not one line of text.", settings.origin, name),
          "Set its variable to the key alone.");
    if (const auto same = std::ranges::find(keys, secret, &gateway::Key::secret);
        same != keys.end())
      throw Error(
          fmt::format("{}: the keys {} and {} are the same.", settings.origin, same->name, name),
          "Give each tenant its own.");
    keys.push_back({name, secret, settings});
  }
  return keys;
}

}  // namespace tokenpace::cli
