#pragma once
// The store's schema and its migrations.

#include "store/sqlite.h"

namespace tokenpace::store {

// Brings an empty or older database to the present format. One that belongs to another program,
// or to a newer version, is refused untouched. Throws Error.
void prepare_schema(const sqlite::Connection& connection);
bool needs_migration(const sqlite::Connection& connection);

}  // namespace tokenpace::store
