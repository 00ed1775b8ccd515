// The `manual` command: the program and every command under it, as a page for man(1).
#include <fmt/format.h>

#include <span>

#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/outline.h"
#include "commands/common/console.h"

namespace tokenpace::cli {
namespace {

// groff would set these as typographic hyphens and quotes, which a shell does not take.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '.' && (out.empty() || out.back() == '\n')) out += "\\&";
    switch (c) {
      case '\\':
        out += "\\e";
        break;
      case '-':
        out += "\\-";
        break;
      case '\'':
        out += "\\(aq";
        break;
      case '"':
        out += "\\(dq";
        break;
      default:
        out += c;
    }
  }
  return out;
}

std::string synopsis(const OutlineEntry& entry) {
  std::string out = fmt::format(R"(\fB{}\fR [\fIOPTIONS\fR])", escaped(entry.path));
  for (const Flag& flag : entry.positionals)
    out += fmt::format(" [\\fI{}\\fR{}]", escaped(flag.name), flag.repeats ? "..." : "");
  if (!entry.command->commands.empty()) out += " [\\fICOMMAND\\fR]";
  if (entry.command->pass_on) out += R"( [\-\- \fIWORD\fR...])";
  return out + '\n';
}

std::string item(const std::string& name, const std::string& value, const std::string& help) {
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", escaped(name),
                     value.empty() ? "" : " \\fI" + escaped(value) + "\\fR",
                     escaped(on_one_line(help)));
}

std::string command_list(const Command& command) {
  std::string out;
  for (const Command& inner : command.commands) out += item(inner.name, "", inner.summary);
  return out;
}

// The end of a command's help is laid out by hand.
std::string as_written(const std::string& text) {
  return text.empty() ? "" : ".PP\n.nf\n" + escaped(text) + "\n.fi\n";
}

std::string section(const OutlineEntry& entry) {
  const Command& command = *entry.command;
  std::string out = fmt::format(".SH \"{}\"\n{}.PP\n{}.\n", escaped(entry.path), synopsis(entry),
                                escaped(command.summary));
  for (const FlagGroup& group : command.groups) {
    if (group.flags.empty()) continue;
    out += fmt::format(".SS \"{}\"\n", escaped(group.title));
    for (const Flag& flag : group.flags) out += item(flag.name, flag.value, flag.help);
  }
  if (!command.commands.empty()) out += ".SS Commands\n" + command_list(command);
  return out + as_written(command.examples);
}

std::string manual_page(const Command& program) {
  const std::vector<OutlineEntry> entries = outline(program);
  // The first line tells man the encoding. Hyphenation would split flags.
  std::string out = fmt::format(
      ".\\\" -*- coding: UTF-8 -*-\n.TH TOKENPACE 1 \"\" \"{0} {1}\" \"User Commands\"\n"
      ".nh\n.ad l\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n{3}.SH OPTIONS\n",
      program.name, version(), escaped(without_full_stop(program.summary)),
      synopsis(entries.front()));
  for (const Flag& flag : entries.front().options) out += item(flag.name, flag.value, flag.help);
  out += ".SH COMMANDS\n" + command_list(program) + as_written(program.examples);
  for (const OutlineEntry& entry : std::span(entries).subspan(1)) out += section(entry);
  return out;
}

}  // namespace

Command manual_command(const Command& program) {
  return {.name = "manual",
          .summary = "Print the man page",
          .examples = "Examples:\n  tokenpace manual | man -l -",
          .run = [&program] {
            print_result(manual_page(program));
            return ExitStatus::done;
          }};
}

}  // namespace tokenpace::cli
