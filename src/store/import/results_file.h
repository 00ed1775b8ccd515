#pragma once
// Imports a file of results, whichever tool wrote it.

#include <string>
#include <vector>

#include "base/text_file.h"
#include "store/database.h"

namespace tokenpace::imports {

// The runs in a file of ours, of vLLM, SGLang, AIPerf or GuideLLM, or of traces, told apart by
// content. They are put in a temporary store, so that they read as any others do. Spans keep their
// `attributes` as tags. Throws Error.
std::unique_ptr<store::Database> read_results_file(const std::string& path,
                                                   const std::vector<std::string>& attributes = {});

// Is it a file of traces, or an export of ours that has a task? Throws Error.
bool holds_tasks(const InputFile& file);

// As read_results_file(), into a store of the caller's and within the caller's transaction.
void read_results(const InputFile& file, store::Database& into,
                  const std::vector<std::string>& attributes = {});

}  // namespace tokenpace::imports
