#pragma once
// The tree of commands as a list, for the manual and the completions.
#include <string>
#include <vector>

#include "cli/command.h"

namespace tokenpace::cli {

struct OutlineEntry {
  std::string path;  // "tokenpace runs export"
  const Command* command;
  std::vector<Flag> positionals, options;  // with those that the parser adds, such as --help
};

// The program first, and each command before its own. The entries point into `program`.
std::vector<OutlineEntry> outline(const Command& program);

std::string on_one_line(std::string help);

}  // namespace tokenpace::cli
