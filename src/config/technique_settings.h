#pragma once
// The settings of a route's techniques. docs/reference/configuration.md lists each.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace tokenpace::config {

struct PromptCacheSettings {
  bool markers = true, diagnose = true;

  bool operator==(const PromptCacheSettings&) const = default;
};

struct KeepWarmSettings {
  Duration every = 4min;
  std::int64_t connections = 2, prefixes = 4;
  bool models = true;
  double max_daily_cost = 1;

  bool operator==(const KeepWarmSettings&) const = default;
};

struct CacheSettings {
  Duration ttl = 1h;
  std::int64_t max_mb = 128;

  std::optional<std::string> embedder;  // this and what follows are for the semantic mode only
  Duration deadline = 100ms;
  double similarity = 0.97, check = 0.05, max_error = 0.05;
  bool consensus = true;

  bool operator==(const CacheSettings&) const = default;
};

// Names among the route's targets. Where one list is empty, it is the rest; where both are, the
// strong ones are those of the highest quality.
struct Tiers {
  std::vector<std::string> fast, strong;

  bool operator==(const Tiers&) const = default;
};

struct ComplexitySettings {
  Tiers tiers;
  std::optional<std::string> model;  // a path
  double strong_share = 0.5;

  bool operator==(const ComplexitySettings&) const = default;
};

struct CompressSettings {
  std::int64_t level = 1, min_tokens = 500;
  double keep = 0.3;

  bool operator==(const CompressSettings&) const = default;
};

struct BatchSettings {
  bool via_provider = false;
  std::int64_t concurrency = 4;

  bool operator==(const BatchSettings&) const = default;
};

struct DisaggregateSettings {
  bool at_once = false;  // SGLang's way; vLLM's is in sequence
  std::vector<std::string> prefill;
  std::int64_t min_tokens = 0, bootstrap_port = 8998;

  bool operator==(const DisaggregateSettings&) const = default;
};

struct TechniqueSettings {
  bool affinity = true;
  std::optional<PromptCacheSettings> prompt_cache;
  std::optional<KeepWarmSettings> keep_warm;
  std::optional<CacheSettings> cache;
  std::optional<ComplexitySettings> complexity;
  std::optional<CompressSettings> compress;
  std::optional<std::int64_t> output_floor;
  std::optional<Tiers> cascade;
  std::optional<BatchSettings> batch;
  std::optional<DisaggregateSettings> disaggregate;

  bool operator==(const TechniqueSettings&) const = default;
};

std::vector<std::string> technique_tables();
std::vector<std::string> tables_in_use(const TechniqueSettings& settings);

// Ignores a setting that belongs to no technique. Throws Error.
struct Setting;
void read_technique(const Setting& setting, TechniqueSettings& into);

}  // namespace tokenpace::config
