#include "net/access.h"

#include <algorithm>

#include "base/text.h"
#include "base/url.h"

namespace tokenpace::net {

// As a destination, 0.0.0.0 is this machine. To listen there is to listen everywhere.
bool listens_on_loopback(const std::string& host) {
  return Url{.host = host}.is_loopback() && host != "0.0.0.0";
}

bool is_credential_header(std::string_view name) {
  return equals_ignoring_case(name, "authorization") || equals_ignoring_case(name, "x-api-key") ||
         equals_ignoring_case(name, "api-key") || equals_ignoring_case(name, "x-goog-api-key");
}

bool same_secret(std::string_view given, std::string_view secret) {
  volatile std::size_t difference = given.size() ^ secret.size();
  std::size_t at = 0;
  for (const char c : given) {
    difference = difference | static_cast<unsigned char>(c ^ secret[at]);
    at = (at + 1) * static_cast<std::size_t>(at + 1 != secret.size());
  }
  return difference == 0;
}

std::string_view without_bearer(std::string_view value) {
  constexpr std::string_view bearer = "Bearer ";
  return trim(equals_ignoring_case(value.substr(0, bearer.size()), bearer)
                  ? value.substr(bearer.size())
                  : value);
}

std::string basic_password(std::string_view value) {
  constexpr std::string_view basic = "Basic ";
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (!value.starts_with(basic)) return {};
  std::string plain;
  unsigned bits = 0;
  for (unsigned held = 0; const char c : value.substr(basic.size())) {
    const std::size_t digit = digits.find(c);
    if (digit == std::string_view::npos) break;
    bits = (bits << 6U) | static_cast<unsigned>(digit);
    held += 6;
    if (held >= 8) plain += static_cast<char>(bits >> (held -= 8));
  }
  return plain.substr(plain.find(':') + 1);
}

bool answers_to(std::string_view authority, const HostPolicy& policy) {
  if (authority.starts_with('[')) return true;
  const Url url{.host = lower(authority.substr(0, authority.find(':')))};
  const bool address = url.host.find_first_not_of("0123456789.") == std::string::npos;
  return address || url.is_loopback() || (!policy.loopback && url.is_private()) ||
         std::ranges::count(policy.hosts, url.host) > 0;
}

}  // namespace tokenpace::net
