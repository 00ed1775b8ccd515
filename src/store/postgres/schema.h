#pragma once
// The tables of a store in PostgreSQL. A later version only adds to them, so that an earlier one
// can go on using them beside it. Everything here throws Error.

#include <string>

#include "store/postgres/connection.h"

namespace tokenpace::postgres {

bool has_tables(Connection& connection);
void prepare_schema(Connection& connection);

// Records are partitioned by the day on which they expire, as "2027-01-31", or else `never`.
constexpr const char* never = "infinity";
void prepare_partition(Connection& connection, const std::string& day);  // in a transaction
// It fails soon if records are being read.
void drop_partitions_before(Connection& connection, const std::string& day);

}  // namespace tokenpace::postgres
