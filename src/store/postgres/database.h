#pragma once
// The store in a PostgreSQL database, which many machines can share.

#include "store/database.h"

namespace tokenpace::postgres {

// Creates the tables where they are missing. A statement that gets no answer fails after
// `patience`.
std::unique_ptr<store::Database> open(const std::string& url, Duration patience);
// Null where there are no such tables. A statement may take any time.
std::unique_ptr<store::Database> open_existing(const std::string& url);

}  // namespace tokenpace::postgres
