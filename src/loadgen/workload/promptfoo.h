#pragma once
// The assertions in the __expected columns of promptfoo's test files, with its meanings.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::loadgen {

struct Assertion {
  enum class Test : std::uint8_t {
    equals,
    contains,
    starts_with,
    regex,
    is_json,
    contains_json,
    rubric
  };

  Test test = Test::equals;
  std::vector<std::string> values;
  bool negated = false;
  bool any_case = false;
  bool any_value = false;  // else all

  bool operator==(const Assertion&) const = default;
};

// Does the cell name a kind of assertion? One that does not is a value that the answer must equal.
bool names_an_assertion(std::string_view cell);
// Is it one that no expected answer would be mistaken for, whatever its column is called?
bool is_plainly_an_assertion(std::string_view cell);
// Throws Error, with no file or line, for one that tokenpace cannot check.
Assertion parse_assertion(std::string_view cell);

// Not for a rubric, which takes a judge. Throws std::runtime_error for a pattern that is too
// costly.
bool holds(const Assertion& assertion, std::string_view answer);

}  // namespace tokenpace::loadgen
