#pragma once

// Takes a client's key out of its URL, in an API that allows it there.

#include <optional>

#include "net/http_parser.h"

namespace tokenpace::gateway {

// The same request with the key in the API's header, where every rule for credentials applies to
// it. Nothing where its query has no key.
std::optional<net::HttpHead> with_key_in_header(const net::HttpHead& head);

}  // namespace tokenpace::gateway
