#pragma once

// Authenticates a request by its key. docs/reference/gateway.md gives the rules.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "gateway/proxy/config_snapshot.h"
#include "llm/dialect/dialect.h"
#include "net/access.h"
#include "net/http_parser.h"

namespace tokenpace::gateway {

using llm::is_credential_header;
using llm::Problem;

constexpr std::size_t shortest_real_key = 8;

struct Authentication {
  const Key* key = nullptr;
  std::optional<Problem> problem;
};

// Basic authentication is accepted only `for_the_page`, since a browser would attach it to any
// request. `host_policy` applies where there are no keys.
Authentication identify(const net::HttpHead& head, std::span<const Key> keys,
                        const net::HostPolicy& host_policy, bool for_the_page);
inline Authentication identify(const net::HttpHead& head, const ConfigSnapshot& snapshot,
                               const net::HostPolicy& host_policy, bool for_the_page) {
  return identify(head, snapshot.keys, host_policy, for_the_page);
}

std::string_view credential_in(const Headers& headers);  // without "Bearer"

}  // namespace tokenpace::gateway
