#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/proxy/config_snapshot.h"
#include "llm/translate/errors.h"
#include "net/access.h"
#include "net/http_parser.h"

// Who may come in. docs/reference/gateway.md gives the rules.
namespace tokenpace::gateway {

using net::is_credential_header;
using translate::Problem;

constexpr std::size_t shortest_real_key = 8;

using Door = net::HostPolicy;  // where there are no keys

struct Authentication {
  const Key* key = nullptr;
  std::optional<Problem> problem;
};

// A browser's password prompt is honoured only `for_the_page`: it would send that anywhere.
Authentication identify(const net::HttpHead& head, const ConfigSnapshot& snapshot,
                        const Door& host_policy, bool for_the_page);

std::string_view credential_in(const Headers& headers);  // less any "Bearer"

}  // namespace tokenpace::gateway
