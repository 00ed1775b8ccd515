#pragma once
// Imports a file of results, whichever tool wrote it.

#include <string>

#include "base/text_file.h"
#include "store/database.h"

namespace tokenpace::imports {

// The runs in a file of ours, or of vLLM, SGLang, AIPerf or GuideLLM, told apart by content. They
// are put in a temporary store, so that they read as any others do. Throws Error.
std::unique_ptr<store::Database> read_results_file(const std::string& path);

// The same, into a store of the caller's and within the caller's transaction.
void read_results(const InputFile& file, store::Database& into);

}  // namespace tokenpace::imports
