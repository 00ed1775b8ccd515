#pragma once
// Langfuse's exports of observations: pages of its API, and files from its UI or blob storage.

#include <string>
#include <vector>

#include "base/json.h"
#include "base/text_file.h"
#include "store/database.h"

namespace tokenpace::imports {

// By a file's first JSON value, or by its header where `first` is absent.
bool has_langfuse_observations(const InputFile& file, Json first);

// False for a file of another kind. `attributes` are kept as tags. Throws Error.
bool read_langfuse_file(const InputFile& file, Json first,
                        const std::vector<std::string>& attributes, store::Database& into);

}  // namespace tokenpace::imports
