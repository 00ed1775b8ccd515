#pragma once

// Rules that reject a semantic match: questions with close embeddings may need different answers.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tokenpace::gateway::cache {

enum class Veto : std::uint8_t { number, unit_or_date, negation, opposite, name, order, wording };
constexpr std::array<std::string_view, 7> names_of(Veto /*tag*/) {
  return {"number", "unit_or_date", "negation", "opposite", "name", "order", "wording"};
}

// The first difference found. The word lists are English. `wording`, where the questions differ
// only in a few words that carry meaning, works in any language.
std::optional<Veto> veto_between(std::string_view one, std::string_view other);

}  // namespace tokenpace::gateway::cache
