#pragma once
// Deletes expired records. A gateway's run carries its own retention, which any gateway that uses
// the store then applies. Everything here throws Error.

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "store/database.h"

namespace tokenpace::store {

void set_retention(const Database& database, const std::string& run_id,
                   std::optional<Duration> retention);

// Deletes some expired records, and any expired run but `own` that is left with none. Returns how
// many records; call it again until that is 0.
std::int64_t prune_some(const Database& database, const std::string& own, WallTime at);

}  // namespace tokenpace::store
