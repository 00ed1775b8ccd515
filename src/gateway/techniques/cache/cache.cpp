#include "gateway/techniques/cache/cache.h"

#include <fmt/format.h>

#include "base/hash.h"
#include "config/setting.h"
#include "config/targets.h"

namespace tokenpace::gateway::cache {
namespace {

Settings read_settings(const config::Setting& table) {
  Settings read;
  bool semantic = false;
  for (const config::Setting& setting :
       table.members({"mode", "ttl", "max_mb", "embedder", "deadline", "similarity", "consensus",
                      "check", "max_error"})) {
    const std::string& name = setting.name;
    if (name == "mode") semantic = setting.choice({"exact", "semantic"}) == "semantic";
    if (name == "ttl") read.ttl = setting.time();
    if (name == "max_mb") read.max_mb = setting.count_between(1, 1'000'000);
    if (name == "embedder") read.embedder = setting.text("localhost:4003");
    if (name == "deadline") read.deadline = setting.time();
    if (name == "similarity") read.similarity = setting.share("0.97");
    if (name == "consensus") read.consensus = setting.flag();
    if (name == "check") read.check = setting.share("0.05");
    if (name == "max_error") read.max_error = setting.share("0.05");
  }
  table.refuse_unless(semantic,
                      {"embedder", "deadline", "similarity", "consensus", "check", "max_error"},
                      R"(mode = "semantic")");
  if (semantic && !read.embedder)
    throw table.error(
        "a semantic cache needs an embedder.",
        R"(Add embedder = "localhost:4003", or any target that serves OpenAI's embeddings.)");
  return read;
}

// A hash of every setting that affects the route's answers.
std::uint64_t answers_of(const Route& route, const Route* embedder) {
  std::string text =
      fmt::format("{} {}{}", route.name, join(route.settings.regions, ","), route.answer_settings);
  for (const Route* each : {&route, embedder}) {
    for (std::size_t i = 0; each != nullptr && i < each->upstreams.size(); ++i) {
      const Target& target = each->upstreams[i]->target;
      text += fmt::format("\n{} {} {} {}", each->upstreams[i]->number(), target.model.value_or(""),
                          target.reasoning.value_or(""), target.region.value_or(""));
      text += config::additions_of(target);
    }
  }
  return hash_of(text);
}

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  const auto made = std::make_shared<Caching>();
  made->settings = read_settings(table);
  return made;
}

void Caching::prepare(const RouteDraft& draft) {
  if (settings.embedder) draft.open_beside(*settings.embedder);
}

void Caching::attach(Route& route, ConfigSnapshot& snapshot, const Route* earlier) {
  if (settings.embedder) embedder = &add_side_route(route, {*settings.embedder}, snapshot);
  const std::uint64_t identity = answers_of(route, embedder);
  if (earlier != nullptr) cache = cache_of(*earlier);
  if (!cache || cache->identity != identity || cache->settings != settings)
    cache = std::make_shared<RouteCache>(settings, identity);
}

std::shared_ptr<RouteCache> cache_of(const Route& route) {
  const auto* caching = technique_of<Caching>(&route);
  return caching != nullptr ? caching->cache : nullptr;
}

}  // namespace tokenpace::gateway::cache
