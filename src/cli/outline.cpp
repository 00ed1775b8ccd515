#include "cli/outline.h"

#include <algorithm>

namespace tokenpace::cli {
namespace {

void add(std::vector<OutlineEntry>& entries, const Command& command, const std::string& path) {
  OutlineEntry entry{.path = path, .command = &command};
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags)
      (flag.name.starts_with('-') ? entry.options : entry.positionals).push_back(flag);
  }
  entry.options.push_back({"--help", "", "Show this help"});
  if (entries.empty()) entry.options.push_back({"--version", "", "Show the version"});
  entries.push_back(std::move(entry));
  for (const Command& inner : command.commands) add(entries, inner, path + " " + inner.name);
}

}  // namespace

std::vector<OutlineEntry> outline(const Command& program) {
  std::vector<OutlineEntry> entries;
  add(entries, program, program.name);
  return entries;
}

std::string on_one_line(std::string help) {
  std::ranges::replace(help, '\n', ' ');
  return help;
}

}  // namespace tokenpace::cli
