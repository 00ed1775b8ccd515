#pragma once
// Finds the names and values that --by and --where can use for some stored runs.
#include <span>
#include <string_view>

#include "commands/common/stored_runs.h"
#include "results/query/dimension.h"

namespace tokenpace::inline commands {

// `wanted` is the user's keys and conditions, as typed.
results::Vocabulary vocabulary_of(std::span<const StoredRun> runs, std::string_view wanted);

}  // namespace tokenpace::inline commands
