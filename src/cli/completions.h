#pragma once
#include <string>

#include "cli/command.h"

// Scripts that complete the program's commands, flags and file names.
namespace tokenpace::cli {

std::string bash_completions(const Command& program);
std::string zsh_completions(const Command& program);
std::string fish_completions(const Command& program);

}  // namespace tokenpace::cli
