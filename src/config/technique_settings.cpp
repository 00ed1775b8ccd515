#include "config/technique_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "config/setting.h"

namespace tokenpace::config {
namespace {

std::int64_t count_up_to(const Setting& setting, std::int64_t least, std::int64_t most) {
  const auto value = setting.node.value_exact<std::int64_t>();
  if (!(value >= least && value <= most))
    throw setting.mistyped(fmt::format("a whole number from {} to {}", least, most),
                           std::to_string(std::max<std::int64_t>(least, 2)));
  return *value;
}

std::vector<std::string> one_or_more(const Setting& setting) {
  return setting.node.is_string() ? std::vector{setting.text("small")} : setting.texts("small");
}

// A setting that would be ignored is probably a mistake.
void refuse_unless(bool heeded, const Setting& table, std::initializer_list<std::string_view> names,
                   std::string_view needed) {
  for (const Setting& setting : table.members()) {
    if (!heeded && std::ranges::count(names, setting.name) > 0)
      throw setting.error(fmt::format("{} has no meaning without {}.", setting.name, needed),
                          "Add that, or leave it out.");
  }
}

PromptCacheSettings read_prompt_cache(const Setting& table) {
  PromptCacheSettings read;
  for (const Setting& setting : table.members({"markers", "diagnose"}))
    (setting.name == "markers" ? read.markers : read.diagnose) = setting.flag();
  return read;
}

KeepWarmSettings read_keep_warm(const Setting& table) {
  KeepWarmSettings read;
  for (const Setting& setting :
       table.members({"every", "connections", "models", "prefixes", "max_daily_cost"})) {
    const std::string& name = setting.name;
    if (name == "every") read.every = setting.time();
    if (name == "connections") read.connections = count_up_to(setting, 1, 1'000);
    if (name == "models") read.models = setting.flag();
    if (name == "prefixes") read.prefixes = count_up_to(setting, 0, 32);
    if (name == "max_daily_cost") read.max_daily_cost = setting.amount();
  }
  return read;
}

CacheSettings read_cache(const Setting& table) {
  CacheSettings read;
  bool semantic = false;
  for (const Setting& setting : table.members({"mode", "ttl", "max_mb", "embedder", "deadline",
                                               "similarity", "consensus", "check", "max_error"})) {
    const std::string& name = setting.name;
    if (name == "mode") semantic = setting.choice({"exact", "semantic"}) == "semantic";
    if (name == "ttl") read.ttl = setting.time();
    if (name == "max_mb") read.max_mb = count_up_to(setting, 1, 1'000'000);
    if (name == "embedder") read.embedder = setting.text("localhost:4003");
    if (name == "deadline") read.deadline = setting.time();
    if (name == "similarity") read.similarity = setting.share("0.97");
    if (name == "consensus") read.consensus = setting.flag();
    if (name == "check") read.check = setting.share("0.05");
    if (name == "max_error") read.max_error = setting.share("0.05");
  }
  refuse_unless(semantic, table,
                {"embedder", "deadline", "similarity", "consensus", "check", "max_error"},
                R"(mode = "semantic")");
  if (semantic && !read.embedder)
    throw table.error(
        "a semantic cache needs an embedder.",
        R"(Add embedder = "localhost:4003", or any target that serves OpenAI's embeddings.)");
  return read;
}

void read_tier(const Setting& setting, Tiers& tiers) {
  if (setting.name == "fast") tiers.fast = one_or_more(setting);
  if (setting.name == "strong") tiers.strong = one_or_more(setting);
}

ComplexitySettings read_complexity(const Setting& table) {
  ComplexitySettings read;
  for (const Setting& setting : table.members({"fast", "strong", "model", "strong_share"})) {
    read_tier(setting, read.tiers);
    if (setting.name == "model")
      read.model = std::filesystem::path(setting.path).parent_path() / setting.text("router.json");
    if (setting.name == "strong_share") read.strong_share = setting.share("0.5");
  }
  refuse_unless(read.model.has_value(), table, {"strong_share"}, R"(model = "router.json")");
  return read;
}

CompressSettings read_compress(const Setting& table) {
  CompressSettings read;
  for (const Setting& setting : table.members({"level", "keep", "min_tokens"})) {
    if (setting.name == "level") read.level = count_up_to(setting, 1, 2);
    if (setting.name == "keep") read.keep = setting.share("0.3");
    if (setting.name == "min_tokens") read.min_tokens = setting.count();
  }
  refuse_unless(read.level == 2, table, {"keep", "min_tokens"}, "level = 2");
  return read;
}

BatchSettings read_batch(const Setting& table) {
  BatchSettings read;
  for (const Setting& setting : table.members({"via", "concurrency"})) {
    if (setting.name == "via") read.via_provider = setting.choice({"spare", "provider"}) != "spare";
    if (setting.name == "concurrency") read.concurrency = count_up_to(setting, 1, 64);
  }
  refuse_unless(!read.via_provider, table, {"concurrency"}, R"(via = "spare")");
  return read;
}

DisaggregateSettings read_disaggregate(const Setting& table) {
  DisaggregateSettings read;
  std::optional<std::string> protocol;
  std::optional<std::int64_t> least;
  for (const Setting& setting :
       table.members({"protocol", "prefill", "min_tokens", "bootstrap_port"})) {
    const std::string& name = setting.name;
    if (name == "protocol") protocol = setting.choice({"vllm", "sglang"});
    if (name == "prefill") read.prefill = one_or_more(setting);
    if (name == "min_tokens") least = setting.count(0);
    if (name == "bootstrap_port") read.bootstrap_port = count_up_to(setting, 1, 65'535);
  }
  if (!protocol || read.prefill.empty())
    throw table.error("disaggregate needs a protocol and its prefill targets.",
                      R"(Write it like disaggregate = { protocol = "vllm", prefill = ["p1"] }.)");
  read.at_once = protocol == "sglang";
  refuse_unless(read.at_once, table, {"bootstrap_port"}, R"(protocol = "sglang")");
  // SGLang's decode servers take no request that has had no prefill.
  read.min_tokens = least.value_or(read.at_once ? 0 : 256);
  return read;
}

}  // namespace

std::vector<std::string> technique_tables() {
  return {"affinity", "prompt_cache", "keep_warm", "cache", "complexity",
          "compress", "output_limit", "cascade",   "batch", "disaggregate"};
}

std::vector<std::string> tables_in_use(const TechniqueSettings& settings) {
  std::vector<std::string> names;
  if (settings.prompt_cache) names.emplace_back("prompt_cache");
  if (settings.keep_warm) names.emplace_back("keep_warm");
  if (settings.cache) names.emplace_back(settings.cache->embedder ? "semantic cache" : "cache");
  if (settings.complexity) names.emplace_back("complexity");
  if (settings.compress) names.emplace_back("compress");
  if (settings.output_floor) names.emplace_back("output_limit");
  if (settings.cascade) names.emplace_back("cascade");
  if (settings.batch) names.emplace_back("batch");
  if (settings.disaggregate) names.emplace_back("disaggregate");
  return names;
}

void read_technique(const Setting& setting, TechniqueSettings& into) {
  const std::string& name = setting.name;
  if (name == "affinity") into.affinity = setting.flag();
  if (name == "prompt_cache") into.prompt_cache = read_prompt_cache(setting);
  if (name == "keep_warm") into.keep_warm = read_keep_warm(setting);
  if (name == "cache") into.cache = read_cache(setting);
  if (name == "complexity") into.complexity = read_complexity(setting);
  if (name == "compress") into.compress = read_compress(setting);
  if (name == "batch") into.batch = read_batch(setting);
  if (name == "disaggregate") into.disaggregate = read_disaggregate(setting);
  if (name == "output_limit") {
    into.output_floor = 64;
    for (const Setting& floor : setting.members({"floor"})) into.output_floor = floor.count();
  }
  if (name == "cascade") {
    into.cascade.emplace();
    for (const Setting& tier : setting.members({"fast", "strong"})) read_tier(tier, *into.cascade);
  }
}

}  // namespace tokenpace::config
