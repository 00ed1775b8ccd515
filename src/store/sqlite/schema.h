#pragma once
// The store's schema and its migrations.

#include "store/sqlite/connection.h"

namespace tokenpace::sqlite {

// Brings an empty or older database to the present format. One that belongs to another program,
// or to a newer version, is refused untouched. Throws Error.
void prepare_schema(const Connection& connection);
bool needs_migration(const Connection& connection);

// For a file beside the store, which has a format of its own: creates its tables where it is new,
// and refuses it where a newer version wrote it. Throws Error.
void prepare_side_file(const Connection& connection, std::int64_t version, const char* tables);

}  // namespace tokenpace::sqlite
