#pragma once

// A list of HTTP headers, with case-insensitive lookup.

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace tokenpace::inline base {

struct Header {
  std::string name, value;

  bool operator==(const Header&) const = default;
};

using Headers = std::vector<Header>;

// Empty where there is none.
inline std::string_view find_header(const Headers& headers, std::string_view name) {
  for (const Header& header : headers) {
    if (equals_ignoring_case(header.name, name)) return header.value;
  }
  return {};
}

// Replaces any header of that name.
inline void set_header(Headers& headers, Header header) {
  std::erase_if(headers,
                [&](const Header& other) { return equals_ignoring_case(other.name, header.name); });
  headers.push_back(std::move(header));
}

}  // namespace tokenpace::inline base
