#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "store/database.h"

// A gateway's run carries its own retention, which any gateway that uses the store then applies.
// Everything here throws Error.
namespace tokenpace::store {

void set_retention(const Database& database, const std::string& run_id,
                   std::optional<Duration> retention);

// Deletes some of the records that have outlived theirs, and any run but `own` that has too and is
// left with none. Returns how many records; call it again until that is 0.
std::int64_t prune_some(const Database& database, const std::string& own, WallTime at);

}  // namespace tokenpace::store
