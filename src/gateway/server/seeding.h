#pragma once

#include <cstdint>

#include "gateway/proxy/config_snapshot.h"
#include "store/database.h"

namespace tokenpace::gateway {

// Teaches a lane that is not yet in use the latest stored requests to its target, and returns how
// many. Throws Error.
std::int64_t seed_from(const store::Database& database, const Upstream& upstream, WallTime at);

}  // namespace tokenpace::gateway
