// The `completions` and `manual` commands.
#include <memory>

#include "cli/commands.h"
#include "cli/completions.h"
#include "cli/manual.h"
#include "commands/common/console.h"

namespace tokenpace::cli {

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
