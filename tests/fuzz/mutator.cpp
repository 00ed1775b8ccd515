// A custom mutator. A changed byte seldom leaves JSON, CSV or TOML valid, so half of the mutations
// swap a whole value for an awkward one, or for another from the same input.
#include <algorithm>
#include <array>
#include <cstdint>
#include <random>

#include "support/fuzzing.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace tokenpace::fuzz {
namespace {

constexpr auto awkward = std::to_array<std::string_view>({"",
                                                          "null",
                                                          "true",
                                                          "false",
                                                          "[]",
                                                          "{}",
                                                          "[null]",
                                                          R"("")",
                                                          R"(" ")",
                                                          R"("\u0000")",
                                                          R"("\u001b")",
                                                          R"("\ud800")",
                                                          R"("7")",
                                                          "0",
                                                          "1",
                                                          "-1",
                                                          "0.5",
                                                          "0.0000001",
                                                          "1e-320",
                                                          "1000000000",
                                                          "2000000000",
                                                          "99999999999",
                                                          "9999999999999",
                                                          "9223372036854775807",
                                                          "1e308",
                                                          "inf",
                                                          "nan"});

// A bracketed or quoted stretch, or a bare word, that begins at `from`.
std::string_view value_at(std::string_view text, std::size_t from) {
  constexpr std::string_view ends = ",;\t\r\n]}";
  int depth = 0;
  bool quoted = false;
  std::size_t at = from;
  for (; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (quoted) {
      at += c == '\\' ? 1 : 0;
      continue;
    }
    if (depth == 0 && std::ranges::count(ends, c) > 0) break;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
  }
  return text.substr(from, at - from);
}

std::string_view any_value(std::string_view text, std::minstd_rand& random) {
  const std::size_t before = text.find_first_of(":=,;[\t\n", random() % (text.size() + 1));
  return value_at(text, before == std::string_view::npos ? 0 : before + 1);
}

std::string with_a_value_changed(std::string_view text, std::minstd_rand& random) {
  const std::string_view old = any_value(text, random);
  std::string fresh(awkward.at(random() % awkward.size()));
  const auto way = random() % 4;
  if (way == 0) fresh = any_value(text, random);
  if (way == 1) fresh = std::string(old).append(",").append(any_value(text, random));
  return std::string(text).replace(old.data() - text.data(), old.size(), fresh);
}

}  // namespace
}  // namespace tokenpace::fuzz

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  using namespace tokenpace::fuzz;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  take_line(input);
  const std::size_t kept = size - input.size();
  if (kept >= most || input.empty()) return LLVMFuzzerMutate(data, size, most);
  std::minstd_rand random(seed);
  if (random() % 2 == 0) {
    const std::string changed = with_a_value_changed(input, random);
    if (kept + changed.size() <= most) return std::ranges::copy(changed, data + kept).out - data;
  }
  return kept + LLVMFuzzerMutate(data + kept, input.size(), most - kept);
}
