#include "gateway/techniques/batch/batch.h"

#include <algorithm>

#include "config/setting.h"

namespace tokenpace::gateway::batch {

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  const auto read = std::make_shared<BatchLane>();
  for (const config::Setting& setting : table.members({"via", "concurrency"})) {
    if (setting.name == "via")
      read->via_provider = setting.choice({"spare", "provider"}) != "spare";
    if (setting.name == "concurrency") read->concurrency = setting.count_between(1, 64);
  }
  table.refuse_unless(!read->via_provider, {"concurrency"}, R"(via = "spare")");
  return read;
}

void BatchLane::prepare(const RouteDraft& draft) {
  draft.require_own_keys(name());
  if (via_provider && std::ranges::none_of(draft.settings.targets, [&](const std::string& each) {
        return serves_openai(draft.target(each));
      }))
    throw draft.error(R"(via = "provider" needs a target with OpenAI's batch API.)",
                      R"(Use via = "spare".)");
}

bool takes_batches(const ConfigSnapshot& snapshot) {
  return std::ranges::any_of(snapshot.routes, [](const auto& route) {
    return technique_of<BatchLane>(&route.second) != nullptr;
  });
}

}  // namespace tokenpace::gateway::batch
