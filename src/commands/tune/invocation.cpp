#include "commands/tune/invocation.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/lists.h"
#include "base/shell.h"
#include "base/text.h"
#include "commands/tune/process_supervisor.h"

namespace tokenpace::tune {
namespace {

bool is_in_a_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-'; }

std::string with_dashes(std::string_view text) {
  std::string out(text);
  std::ranges::replace(out, '_', '-');
  return out;
}

// "--a.b=c" is the flag --a. "-1" is none.
std::optional<std::string> flag_in(std::string_view word) {
  const std::size_t letter = word.find_first_not_of('-');
  if (letter == 0 || letter > 2 || std::isalpha(static_cast<unsigned char>(word[letter])) == 0)
    return std::nullopt;
  return std::string(word.substr(0, word.find_first_of("=.")));
}

bool names(std::string_view help, std::string_view flag) {
  for (auto at = help.find(flag); at != std::string_view::npos; at = help.find(flag, at + 1)) {
    const std::size_t end = at + flag.size();
    if ((at == 0 || !is_in_a_name(help[at - 1])) &&
        (end == help.size() || !is_in_a_name(help[end])))
      return true;
  }
  return false;
}

}  // namespace

config::Words secrets_in(const Invocation& invocation) {
  config::Words secrets = secret_values(invocation.words);
  for (const auto& [variable, value] : invocation.env) {
    if (names_a_secret(variable)) secrets.push_back(value);
  }
  append_all(secrets, secret_values(own_environment()));
  // Blanking each "1" would garble a log, and hide nothing.
  std::erase_if(secrets, [](const std::string& secret) { return secret.size() < 4; });
  return secrets;
}

std::string command_line(const Invocation& invocation) {
  config::Words parts;
  for (const auto& [variable, value] : invocation.env)
    parts.push_back(variable + "=" + shell_quoted(names_a_secret(variable) ? "***" : value));
  for (const std::string& word : with_secrets_masked(invocation.words))
    parts.push_back(shell_quoted(word));
  return join(parts, " ");
}

bool can_run(const Invocation& invocation) {
  const auto is_program = [](const std::filesystem::path& path) {
    std::error_code error;
    return std::filesystem::is_regular_file(path, error) && ::access(path.c_str(), X_OK) == 0;
  };
  const std::string& program = invocation.words.front();
  if (contains(program, "/")) return is_program(program);
  const std::string folders = invocation.env.contains("PATH")
                                  ? invocation.env.at("PATH")
                                  : system_environment("PATH").value_or("/bin:/usr/bin");
  return std::ranges::any_of(split(folders, ':'), [&](std::string_view folder) {
    return is_program(std::filesystem::path(folder) / program);
  });
}

config::Words flags_missing_from(std::string_view help, const config::Words& words) {
  const std::string plain = with_dashes(without_escapes(help));
  config::Words missing;
  for (const std::string& word : words) {
    const std::optional<std::string> flag = flag_in(word);
    if (flag && !names(plain, with_dashes(*flag))) missing.push_back(*flag);
  }
  return missing;
}

}  // namespace tokenpace::tune
