#pragma once
// The URL of a PostgreSQL database, as libpq's settings and as a name with no password in it.

#include <map>
#include <string>
#include <string_view>

namespace tokenpace::postgres {

bool is_address(std::string_view location);

struct Address {
  explicit Address(const std::string& url);  // Throws Error.

  std::map<std::string, std::string> settings;
  std::string name;
};

}  // namespace tokenpace::postgres
