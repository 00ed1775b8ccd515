#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Is an answer right? docs/pick.md gives each rule.
namespace tokenpace {

enum class Grader : std::uint8_t { exact, contains, regex, number, choice, json, judge };
constexpr std::array<std::string_view, 7> names_of(Grader /*tag*/) {
  return {"exact", "contains", "regex", "number", "choice", "json", "judge"};
}

// The one that an expected answer looks made for.
Grader grader_for(std::string_view expected);

// Why this grader cannot use this expected answer; nothing where it can.
std::optional<std::string> fault_in(Grader grader, const std::string& expected);

// Nothing for a judge's case, or where a pattern is too costly to match.
std::optional<bool> grade(Grader grader, const std::string& expected, std::string_view answer);

}  // namespace tokenpace
