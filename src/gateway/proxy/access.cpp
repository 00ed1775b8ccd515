#include "gateway/proxy/access.h"

#include "base/text.h"

namespace tokenpace::gateway {
namespace {

const Key* key_in(const net::HttpHead& head, std::span<const Key> keys, bool for_the_page) {
  const Key* found = nullptr;
  for (const auto& [name, value] : head.headers) {
    if (!is_credential_header(name)) continue;
    const std::string password = for_the_page ? net::basic_password(value) : "";
    for (const Key& key : keys) {
      if (net::same_secret(password.empty() ? net::without_bearer(value) : password, key.secret))
        found = &key;
    }
  }
  return found;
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

std::string_view credential_in(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (is_credential_header(name) && !value.empty()) return net::without_bearer(value);
  }
  return {};
}

Authentication identify(const net::HttpHead& head, std::span<const Key> keys,
                        const net::HostPolicy& host_policy, bool for_the_page) {
  if (!keys.empty()) {
    if (const Key* key = key_in(head, keys, for_the_page)) return {.key = key};
    return {.problem =
                Problem{401, "invalid_api_key",
                        "That is not a key of this gateway. Give one as your SDK's API key."}};
  }
  const std::string_view host = find_header(head.headers, "host");
  if (!net::answers_to(host, host_policy)) {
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
