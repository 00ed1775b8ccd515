#pragma once
// The entry point of the command line.
#include <string>
#include <vector>

namespace tokenpace::cli {

// Runs the command that `words` name, and returns the exit status.
int run_program(const std::vector<std::string>& words);

}  // namespace tokenpace::cli
