#pragma once
// Imports tokenpace's own exports.

#include "base/text_file.h"
#include "store/database.h"

namespace tokenpace::imports {

// A file of records, as --records and `runs export` write it. Throws Error.
void read_own_export(const InputFile& file, store::Database& into);
bool is_export_of_tasks(const InputFile& file);  // The same.

}  // namespace tokenpace::imports
