#pragma once
// The gateway's priorities and allowances, as the user configures them.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tokenpace::inline model {

enum class Priority : std::uint8_t { interactive, standard, batch };  // the highest first

constexpr std::array<std::string_view, 3> names_of(Priority /*tag*/) {
  return {"interactive", "standard", "batch"};
}

// Of a target, or of a tenant.
struct Allowances {
  std::optional<std::int64_t> max_concurrency, rpm, tpm;
};

}  // namespace tokenpace::inline model
