#pragma once
// Scripts that complete the program's commands, flags and file names.
#include <string>

#include "cli/command.h"

namespace tokenpace::cli {

std::string bash_completions(const Command& program);
std::string zsh_completions(const Command& program);
std::string fish_completions(const Command& program);

}  // namespace tokenpace::cli
