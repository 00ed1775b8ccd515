#include "gateway/access.h"

#include <algorithm>

#include "core/text.h"

namespace tokenpace::gateway {
namespace {

// Its time depends on the length of `given` alone.
bool same_secret(std::string_view given, std::string_view secret) {
  volatile std::size_t difference = given.size() ^ secret.size();
  std::size_t at = 0;
  for (const char c : given) {
    difference = difference | static_cast<unsigned char>(c ^ secret[at]);
    at = (at + 1) * static_cast<std::size_t>(at + 1 != secret.size());
  }
  return difference == 0;
}

std::string_view without_scheme(std::string_view value) {
  constexpr std::string_view bearer = "Bearer ";
  return trim(equals_ignoring_case(value.substr(0, bearer.size()), bearer)
                  ? value.substr(bearer.size())
                  : value);
}

std::string password_in(std::string_view value) {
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

const Key* key_in(const net::HttpHead& head, const Plan& plan, bool for_the_page) {
  const Key* found = nullptr;
  for (const auto& [name, value] : head.headers) {
    if (!is_credential_header(name)) continue;
    const std::string password = for_the_page ? password_in(value) : "";
    for (const Key& key : plan.keys) {
      if (same_secret(password.empty() ? without_scheme(value) : password, key.secret))
        found = &key;
    }
  }
  return found;
}

// Another site's script can reach this machine by pointing a public name of its own here.
bool answers_to(std::string_view authority, const Door& door) {
  if (authority.starts_with('[')) return true;
  const Url url{.host = lower(authority.substr(0, authority.find(':')))};
  const bool address = url.host.find_first_not_of("0123456789.") == std::string::npos;
  return address || url.is_loopback() || (!door.loopback && url.is_private()) ||
         std::ranges::count(door.hosts, url.host) > 0;
}

bool comes_from_another_site(const net::HttpHead& head, std::string_view host, bool for_the_page) {
  const std::string_view origin = find_header(head.headers, "origin");
  const std::size_t scheme = origin.find("://");
  if (!origin.empty() &&
      (scheme == std::string_view::npos || !equals_ignoring_case(origin.substr(scheme + 3), host)))
    return true;
  const std::string_view site = find_header(head.headers, "sec-fetch-site");
  if (site.empty() || site == "same-origin" || site == "none") return false;
  return !for_the_page || find_header(head.headers, "sec-fetch-dest") != "document";
}

}  // namespace

bool is_credential_header(std::string_view name) {
  return std::ranges::any_of(
      std::array<std::string_view, 4>{"authorization", "x-api-key", "api-key", "x-goog-api-key"},
      [&](std::string_view known) { return equals_ignoring_case(name, known); });
}

std::string_view credential_in(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (is_credential_header(name) && !value.empty()) return without_scheme(value);
  }
  return {};
}

Caller identify(const net::HttpHead& head, const Plan& plan, const Door& door, bool for_the_page) {
  if (!plan.keys.empty()) {
    if (const Key* key = key_in(head, plan, for_the_page)) return {.key = key};
    return {.problem =
                Problem{401, "invalid_api_key",
                        "That is not a key of this gateway. Give one as your SDK's API key."}};
  }
  const std::string_view host = find_header(head.headers, "host");
  if (!answers_to(host, door)) {
    return {.problem = Problem{403, "host_not_allowed",
                               "Without keys, the gateway does not answer to that host name. Use "
                               "its address, or start it with --allow-host NAME."}};
  }
  if (comes_from_another_site(head, host, for_the_page))
    return {.problem = Problem{403, "origin_not_allowed",
                               "Without keys, a web page cannot use the gateway."}};
  return {};
}

}  // namespace tokenpace::gateway
