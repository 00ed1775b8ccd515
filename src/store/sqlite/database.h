#pragma once
// The store in an SQLite file.

#include "store/database.h"

namespace tokenpace::sqlite {

// Creates the file and its folder where they are missing, for their owner alone.
std::unique_ptr<store::Database> open(const std::string& path);
// Null where there is no such file. An older one that may not be written is read from a copy.
std::unique_ptr<store::Database> open_existing(const std::string& path);
std::unique_ptr<store::Database> temporary();

}  // namespace tokenpace::sqlite
