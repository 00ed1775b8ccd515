#pragma once
// The command line of this process, fit to be stored and mailed.
#include <optional>
#include <string>
#include <vector>

namespace tokenpace::inline commands {

struct TypedWord {
  std::string flag;  // empty for a positional one
  std::optional<std::string> value;
};

// For a shell, less where its output went and whatever may be a key or a prompt.
std::string shareable(const std::string& command, const std::vector<TypedWord>& words);

std::optional<std::string>& typed_command();  // set once, by the parser

}  // namespace tokenpace::inline commands
