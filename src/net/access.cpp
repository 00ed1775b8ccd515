#include "net/access.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "base/base64.h"
#include "base/text.h"
#include "base/url.h"

namespace tokenpace::net {

// As a destination, 0.0.0.0 is this machine. To listen there is to listen everywhere.
bool listens_on_loopback(const std::string& host) {
  return Url{.host = host}.is_loopback() && host != "0.0.0.0";
}

bool same_secret(std::string_view given, std::string_view secret) {
  // One of another length is compared with itself, which takes as long.
  const bool fits = given.size() == secret.size();
  return CRYPTO_memcmp(given.data(), (fits ? secret : given).data(), given.size()) == 0 && fits;
}

std::string_view without_bearer(std::string_view value) {
  constexpr std::string_view bearer = "Bearer ";
  return trim(value.substr(begins_ignoring_case(value, bearer) ? bearer.size() : 0));
}

std::string basic_password(std::string_view value) {
  constexpr std::string_view basic = "Basic ";
  if (!value.starts_with(basic)) return {};
  value.remove_prefix(basic.size());
  const std::string plain = from_base64(value).value_or("");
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
