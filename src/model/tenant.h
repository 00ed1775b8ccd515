#pragma once
// A record's tenant is the name of its key or, at a gateway with no keys, a label for its client.

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tokenpace::inline model {

inline std::string client_label(std::uint64_t credential_hash) {
  return fmt::format("client-{:08x}", credential_hash >> 32U);
}

constexpr bool names_a_key(std::string_view tenant) {
  constexpr std::string_view prefix = "client-";
  const bool is_a_label =
      tenant.size() == prefix.size() + 8 && tenant.starts_with(prefix) &&
      tenant.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
  return !tenant.empty() && !is_a_label;
}

}  // namespace tokenpace::inline model
