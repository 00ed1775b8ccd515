#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// Questions that an embedding puts side by side may still need different answers.
namespace tokenpace::gateway::cache {

enum class Veto : std::uint8_t { number, unit_or_date, negation, opposite, name, order, wording };
constexpr std::array<std::string_view, 7> names_of(Veto /*tag*/) {
  return {"number", "unit_or_date", "negation", "opposite", "name", "order", "wording"};
}

// The first thing found that parts them. The word lists are English; `wording`, where they are the
// same but for a few words that carry meaning, holds in any language.
std::optional<Veto> veto_between(std::string_view one, std::string_view other);

}  // namespace tokenpace::gateway::cache
