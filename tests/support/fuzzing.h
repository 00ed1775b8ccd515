#pragma once
// What the fuzzers in tests/fuzz share. An input's first line names a check, which gets the rest.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tokenpace::fuzz {

struct Check {
  std::string_view name;
  void (*run)(std::string_view input);
};
std::vector<Check> checks();  // each fuzzer defines its own

// These abort, which libFuzzer reports as a finding. So does any exception that leaves a check.
void require(bool holds, std::string_view promise, std::string_view shown = {});
void require_same(std::string_view one, std::string_view other, std::string_view promise);

// Nothing where `read` throws Error, the one way in which a parser may refuse by throwing.
template <class Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    require(*error.what() != '\0' && !error.fix().empty(), "an error has a cause and a fix");
    return std::nullopt;
  }
}

std::string_view take_line(std::string_view& input);

// The same for the same text. Each piece has its own memory, so ASan sees a read past its end.
using Pieces = std::vector<std::vector<char>>;
Pieces cut_up(std::string_view text);
Pieces uncut(std::string_view text);
inline std::string_view view_of(const std::vector<char>& piece) {
  return {piece.data(), piece.size()};
}

// `text` with its first few ~ replaced, for what only a long input reaches.
std::string padded(std::string_view text, std::string_view padding);

// The path of a scratch file that now holds `bytes`.
std::string file_with(std::string_view name, std::string_view bytes);

// RFC 8259's grammar. Unlike simdjson it takes any number, any depth and half a surrogate pair.
enum class Strings : bool { checked, unchecked };
bool is_json(std::string_view text, Strings strings = Strings::checked);

}  // namespace tokenpace::fuzz
