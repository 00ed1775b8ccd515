// The `completions` command: scripts that complete commands, flags and file names.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/shell.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/outline.h"
#include "commands/common/console.h"

namespace tokenpace::cli {
namespace {

// A run, a recipe and an engine's model can each be a file.
bool takes_file(const Flag& flag) {
  constexpr std::array<std::string_view, 6> kinds{"FILE", "FOLDER", "PATH",
                                                  "RUN",  "RECIPE", "MODEL"};
  return std::ranges::count(kinds, flag.name.starts_with('-') ? flag.value : flag.name) > 0;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) out += '\\';
    out += c;
  }
  return out;
}

std::string fish_quoted(const std::string& help) {
  return "'" + with_backslashes(on_one_line(help), "\\'") + "'";
}

std::vector<std::string> command_names(const Command& command) {
  std::vector<std::string> names;
  names.reserve(command.commands.size());
  for (const Command& inner : command.commands) names.push_back(inner.name);
  return names;
}

// Each path but the program's own, in quotes.
std::string inner_paths(const std::vector<OutlineEntry>& entries, std::string_view separator) {
  std::vector<std::string> paths;
  for (const OutlineEntry& entry : std::span(entries).subspan(1))
    paths.push_back("'" + entry.path + "'");
  return join(paths, separator);
}

std::string bash_case(const OutlineEntry& entry) {
  std::vector<std::string> flags;
  std::vector<std::string> with_file;
  std::vector<std::string> with_text;
  for (const Flag& flag : entry.options) {
    flags.push_back(flag.name);
    if (!flag.value.empty()) (takes_file(flag) ? with_file : with_text).push_back(flag.name);
  }
  return fmt::format(
      "    '{}')\n      commands='{}' files='{}'\n      flags='{}'\n"
      "      with_file='{}'\n      with_text='{}'\n      ;;\n",
      entry.path, join(command_names(*entry.command), " "),
      std::ranges::any_of(entry.positionals, takes_file) ? "yes" : "", join(flags, " "),
      join(with_file, " "), join(with_text, " "));
}

std::string zsh_function_name(std::string path) {
  std::ranges::replace(path, ' ', '_');
  return "_" + path;
}

std::string zsh_value(const Flag& flag, const std::string& label) {
  return fmt::format(":{}:{}", with_backslashes(label, ":"), takes_file(flag) ? "_files" : " ");
}

std::string zsh_commands(const OutlineEntry& entry) {
  std::string list;
  std::string calls;
  for (const Command& inner : entry.command->commands) {
    list += "\n        " + shell_quoted(inner.name + ":" + inner.summary);
    calls += fmt::format("        {}) {} ;;\n", inner.name,
                         zsh_function_name(entry.path + " " + inner.name));
  }
  return fmt::format(R"( \
    '1: :->command' '*:: :->rest' && return
  case $state in
    command)
      local -a names=({})
      _describe command names
      ;;
    rest)
      case $words[1] in
{}      esac
      ;;
  esac)",
                     list, calls);
}

std::string zsh_function(const OutlineEntry& entry) {
  std::string out = zsh_function_name(entry.path) +
                    "() {\n  local context state state_descr line\n  local -A opt_args\n"
                    "  _arguments -S";
  const auto add = [&out](const std::string& spec) { out += " \\\n    " + shell_quoted(spec); };
  for (const Flag& flag : entry.options) {
    add(fmt::format("{}{}{}[{}]{}", flag.repeats ? "*" : "", flag.name,
                    flag.value.empty() ? "" : "=",
                    with_backslashes(on_one_line(flag.help), "\\[]:"),
                    flag.value.empty() ? "" : zsh_value(flag, flag.value)));
  }
  for (const Flag& flag : entry.positionals)
    add((flag.repeats ? "*" : "") + zsh_value(flag, flag.name));
  if (!entry.command->commands.empty()) out += zsh_commands(entry);
  return out + "\n}\n\n";
}

std::string fish_lines(const std::string& program, const OutlineEntry& entry) {
  const std::string start =
      fmt::format("complete -c {0} -n '__{0}_is \"{1}\"'", program, entry.path);
  std::string out;
  for (const Command& inner : entry.command->commands)
    out += fmt::format("{} -a {} -d {}\n", start, inner.name, fish_quoted(inner.summary));
  if (std::ranges::any_of(entry.positionals, takes_file)) out += start + " -F\n";
  for (const Flag& flag : entry.options) {
    const char* value = takes_file(flag) ? " -r -F" : " -x";
    out += fmt::format("{} -l {}{} -d {}\n", start, flag.name.substr(2),
                       flag.value.empty() ? "" : value, fish_quoted(flag.help));
  }
  return out;
}

std::string bash_completions(const Command& program) {
  const std::vector<OutlineEntry> entries = outline(program);
  std::string cases;
  for (const OutlineEntry& entry : entries) cases += bash_case(entry);
  return fmt::format(R"sh(# shellcheck shell=bash disable=SC2207
_{0}() {{
  local now=$2 before=$3 path={0} word commands files flags with_file with_text
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$path $word" in
      {1}) path+=" $word" ;;
    esac
  done
  case $path in
{2}  esac
  # Bash splits --flag=value into three words.
  if [[ $before == = ]]; then before=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  COMPREPLY=()
  if [[ " $with_text " == *" $before "* ]]; then
    return
  elif [[ " $with_file " == *" $before "* || ($files && $now != -*) ]]; then
    compopt -o default
  elif [[ $now == -* ]]; then
    COMPREPLY=($(compgen -W "$flags" -- "$now"))
  else
    COMPREPLY=($(compgen -W "$commands" -- "$now"))
  fi
}}
complete -F _{0} {0}
)sh",
                     program.name, inner_paths(entries, " | "), cases);
}

std::string zsh_completions(const Command& program) {
  std::string out = fmt::format("#compdef {}\n\n", program.name);
  for (const OutlineEntry& entry : outline(program)) out += zsh_function(entry);
  return out + fmt::format(R"(# Loaded from fpath, or sourced.
if [[ $funcstack[1] == _{0} ]]; then _{0} "$@"; else compdef _{0} {0}; fi
)",
                           program.name);
}

std::string fish_completions(const Command& program) {
  const std::vector<OutlineEntry> entries = outline(program);
  std::string out = fmt::format(R"(function __{0}_is
    set -l path {0}
    for word in (commandline -opc)[2..]
        if contains -- "$path $word" {1}
            set path "$path $word"
        end
    end
    test "$path" = "$argv[1]"
end

complete -c {0} -f
)",
                                program.name, inner_paths(entries, " "));
  for (const OutlineEntry& entry : entries) out += fish_lines(program.name, entry);
  return out;
}

}  // namespace

Command completions_command(const Command& program) {
  auto shell = std::make_shared<std::string>();
  const auto set_shell = [shell](const std::string& name, const std::string& text) {
    *shell = checked_choice(name, text, {"bash", "zsh", "fish"});
  };
  const auto run = [shell, &program] {
    if (shell->empty()) throw Error("completions needs a shell.", "Give bash, zsh or fish.");
    if (*shell == "bash") print_result(bash_completions(program));
    if (*shell == "zsh") print_result(zsh_completions(program));
    if (*shell == "fish") print_result(fish_completions(program));
    return ExitStatus::done;
  };
  return {.name = "completions",
          .summary = "Print the script that completes commands and flags in a shell",
          .examples =
              "Examples:\n"
              "  source <(tokenpace completions bash)\n"
              "  tokenpace completions fish | source",
          .groups = {{"Options", {{"SHELL", "", "bash, zsh or fish", set_shell}}}},
          .run = run};
}

}  // namespace tokenpace::cli
