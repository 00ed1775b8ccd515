#pragma once
// The ways in which the gateway makes traffic faster. docs/reference/techniques.md describes each.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::inline model {

enum class Technique : std::uint8_t {
  affinity,
  cache_markers,
  keep_warm,
  exact_cache,
  semantic_cache,
  coalesced,
  complexity,
  compression,
  output_limit,
  lower_effort,
  cascade,
  batch,
  disaggregation,
  hedge,
};
constexpr std::array<std::string_view, 14> names_of(Technique /*tag*/) {
  return {"affinity",  "cache_markers", "keep_warm",      "exact_cache",  "semantic_cache",
          "coalesced", "complexity",    "compression",    "output_limit", "lower_effort",
          "cascade",   "batch",         "disaggregation", "hedge"};
}

class Techniques {
 public:
  void add(Technique technique) { bits_ |= 1U << static_cast<unsigned>(technique); }
  void add(Techniques others) { bits_ |= others.bits_; }
  [[nodiscard]] bool empty() const { return bits_ == 0; }
  [[nodiscard]] bool has(Technique technique) const {
    return (bits_ >> static_cast<unsigned>(technique) & 1U) != 0;
  }
  void for_each(const auto& visit) const {
    for (unsigned place = 0; bits_ >> place != 0; ++place) {
      if (const auto each = static_cast<Technique>(place); has(each)) visit(each);
    }
  }

 private:
  std::uint32_t bits_ = 0;
};

// What one did for one request, by the gateway's estimate. What it cost is a negative saving.
struct Effect {
  Technique technique = Technique::affinity;
  bool applied = true;  // else it only cost something
  std::optional<double> saved_ms, saved_usd;
  bool won = false;  // a hedge answered first

  bool operator==(const Effect&) const = default;
};

struct Record;
// Sums them into the record. It lists them too, unless `applied` and the sums tell it all.
void add_effects(Record& record, std::span<const Effect> effects);
std::vector<Effect> effects_in(const Record& record);

// A request that the gateway makes on its own behalf.
enum class SubrequestKind : std::uint8_t {
  none,
  embedding,
  check,
  refinement,
  keep_warm,
  provider_batch,  // stored as "handover"
  verification,
};
constexpr std::array<std::string_view, 7> names_of(SubrequestKind /*tag*/) {
  return {"", "embedding", "check", "refinement", "keep_warm", "handover", "verification"};
}

// Subrequests are recorded under a route of their own: "chat (embedding)".
std::string subrequests_route(std::string_view route, SubrequestKind subrequest);

std::string_view route_without_subrequest(std::string_view route);

struct Conditions;
bool is_a_subrequest(const Conditions& conditions);
// Did a target answer these for the user, or for a client of the gateway?
bool is_a_targets_traffic(const Conditions& conditions);

}  // namespace tokenpace::inline model
