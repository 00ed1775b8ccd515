#pragma once

// Starts other programs, with no shell.

#include <cstddef>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"

namespace tokenpace::inline base {

// The words as exec wants them. They must outlive the result.
std::vector<char*> pointers_to(std::vector<std::string>& words);
std::vector<std::string> own_environment();

struct CommandResult {
  std::string output;
  std::string failure;  // "exited with status 1", or empty. It quotes nothing that was printed
};

// Runs a short command for its standard output. It gets no input and no terminal, and its standard
// error is discarded. Past either limit, or on `stop`, its whole process group is killed.
CommandResult run_for_output(std::vector<std::string> words, Duration timeout,
                             std::size_t most_bytes, const std::stop_token& stop = {});

}  // namespace tokenpace::inline base
