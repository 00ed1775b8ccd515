#pragma once

// Lists the names that a client may give as its model, in the client's API.

#include <optional>
#include <string>

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

// Nothing where the request asks for something else, or the target's own list is the answer.
std::optional<std::string> models_for(const net::HttpHead& head, const ConfigSnapshot& snapshot,
                                      const Key* key, WallTime since);

}  // namespace tokenpace::gateway
