#include "gateway/proxy/route_draft.h"

#include <fmt/format.h>

#include <algorithm>

namespace tokenpace::gateway {

Error RouteDraft::error(const std::string& cause, const std::string& fix) const {
  return {fmt::format("{}: route {}: {}", settings.origin, name, cause), fix};
}

const Target& RouteDraft::target(const std::string& target_name) const {
  return std::ranges::find(opened, target_name, [](const auto& one) { return one.target.name; })
      ->target;
}

void RouteDraft::open_beside(std::string& target_name) const {
  target_name = open(target_name);
  const Target& own = target(target_name);
  if (!serves_openai(own))
    throw error(target_name + " does not speak OpenAI's API.", "Name a target that does.");
  require_region(target_name);
}

void RouteDraft::require_region(const std::string& target_name) const {
  const Target& own = target(target_name);
  if (!settings.regions.empty() && std::ranges::count(settings.regions, own.region) == 0)
    throw error(fmt::format("{} would see its prompts, and is not in {}.", target_name,
                            join(settings.regions, " or ")),
                fmt::format(R"(Give it region = "{}".)", settings.regions.front()));
}

void RouteDraft::require_own_keys(std::string_view table) const {
  for (const std::string& each : settings.targets) require_own_key(each, table);
}

void RouteDraft::require_own_key(const std::string& target_name, std::string_view table) const {
  const Target& own = target(target_name);
  if (own.hosted && own.provider && !has_credential(own))
    throw error(
        fmt::format("{} has no API key of its own, and the gateway never keeps a client's for {}.",
                    target_name, table),
        "Give it an api_key_env.");
}

}  // namespace tokenpace::gateway
