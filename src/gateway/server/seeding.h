#pragma once

// Seeds an upstream's forecasts from the latest stored requests to it.

#include <cstdint>

#include "gateway/proxy/config_snapshot.h"
#include "store/database.h"

namespace tokenpace::gateway {

// The upstream must not be in use yet. Returns how many requests it learnt from. Throws Error.
std::int64_t seed_from(const store::Database& database, const Upstream& upstream, WallTime at);

}  // namespace tokenpace::gateway
