#include "loadgen/workload/promptfoo.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "loadgen/workload/pattern.h"
#include "loadgen/workload/unicode.h"

namespace tokenpace::loadgen {
namespace {

using AssertionTest = Assertion::Test;

constexpr std::array<std::pair<std::string_view, AssertionTest>, 16> assertion_kinds{{
    {"equals", AssertionTest::equals},
    {"contains", AssertionTest::contains},
    {"contains-any", AssertionTest::contains},
    {"contains-all", AssertionTest::contains},
    {"icontains", AssertionTest::contains},
    {"icontains-any", AssertionTest::contains},
    {"icontains-all", AssertionTest::contains},
    {"starts-with", AssertionTest::starts_with},
    {"regex", AssertionTest::regex},
    {"is-json", AssertionTest::is_json},
    {"contains-json", AssertionTest::contains_json},
    {"llm-rubric", AssertionTest::rubric},
    {"grade", AssertionTest::rubric},
    {"factuality", AssertionTest::rubric},
    {"model-graded-factuality", AssertionTest::rubric},
    {"model-graded-closedqa", AssertionTest::rubric},
}};

bool is_json_text(std::string_view text) {
  return static_cast<bool>(JsonParser().parse(text)) || text == "null";
}

bool holds_an_object(std::string_view text) {
  constexpr int most_tries = 1'000;
  int tries = 0;
  JsonParser parser;
  for (std::size_t open = text.find('{'); open < text.size(); open = text.find('{', open + 1)) {
    for (std::size_t close = text.find('}', open); close < text.size();
         close = text.find('}', close + 1)) {
      if (parser.parse(text.substr(open, close - open + 1))) return true;
      if (++tries == most_tries) throw std::runtime_error("too many braces");
    }
  }
  return false;
}

bool passes(const Assertion& assertion, std::string_view answer) {
  if (assertion.test == AssertionTest::is_json) return is_json_text(answer);
  if (assertion.test == AssertionTest::contains_json) return holds_an_object(answer);
  const auto form = assertion.any_case ? folded : composed;
  const std::string text = form(answer);
  const auto fits = [&](const std::string& written) {
    const std::string value = form(written);
    if (assertion.test == AssertionTest::regex) return Pattern(value).found_in(text);
    if (assertion.test == AssertionTest::starts_with) return text.starts_with(value);
    return assertion.test == AssertionTest::contains ? contains(text, value) : text == value;
  };
  return assertion.any_value ? std::ranges::any_of(assertion.values, fits)
                             : std::ranges::all_of(assertion.values, fits);
}

}  // namespace

// promptfoo adds assertion types often, so anything that looks like one is treated as one.
bool names_an_assertion(std::string_view cell) {
  static const Pattern with_value(R"([a-z][a-z0-9-]*(?:\([\d.]+\))?:)");
  static const Pattern alone(
      R"((?:not-)?(?:(?:is|contains|context|answer)-[a-z-]+|moderation|guardrails|[a-z-]+\([\d.]+\)))");
  return with_value.starts(cell) || alone.matches(cell);
}

bool is_plainly_an_assertion(std::string_view cell) {
  static const Pattern kind(
      R"((?:not-)?(?:i?contains(?:-any|-all)?|equals|starts-with|regex|llm-rubric):|(?:is|contains)-json$)");
  return kind.starts(cell);
}

Assertion parse_assertion(std::string_view cell) {
  if (!names_an_assertion(cell)) return {.values = {std::string(cell)}};
  const std::string_view name = cell.substr(0, cell.find(':'));
  const std::string_view value = trim(cell.substr(std::min(name.size() + 1, cell.size())));
  const bool negated = name.starts_with("not-");
  const auto* kind = std::ranges::find(assertion_kinds, name.substr(negated ? 4 : 0),
                                       [](const auto& each) { return each.first; });
  const bool known = kind != assertion_kinds.end();
  const bool for_json = known && (kind->second == AssertionTest::is_json ||
                                  kind->second == AssertionTest::contains_json);
  if (!known || (negated && kind->second == AssertionTest::rubric) ||
      (for_json && !value.empty())) {
    throw Error(
        fmt::format("tokenpace cannot check promptfoo's assertion {}{}.", printable(name, 40),
                    for_json ? " with a schema" : ""),
        "It has equals, contains, icontains, their -any and -all forms, starts-with, regex, "
        "is-json and contains-json, each also with not-; and llm-rubric. Before plain text with a "
        "colon, write equals:.");
  }
  Assertion assertion{.test = kind->second,
                      .negated = negated,
                      .any_case = kind->first.starts_with("icontains"),
                      .any_value = name.ends_with("-any")};
  if (for_json) return assertion;
  const bool list = name.ends_with("-any") || name.ends_with("-all");
  for (const std::string_view each : list ? split(value, ',') : std::vector{value}) {
    if (!each.empty()) assertion.values.emplace_back(each);
  }
  if (assertion.values.empty())
    throw Error(fmt::format("the assertion {} has no value.", name), "Write one after its colon.");
  if (assertion.test == AssertionTest::regex && !is_pattern(value))
    throw Error(fmt::format("\"{}\" is not a regular expression.", printable(value, 40)),
                "Correct it.");
  return assertion;
}

bool holds(const Assertion& assertion, std::string_view answer) {
  return passes(assertion, trim(answer)) != assertion.negated;
}

}  // namespace tokenpace::loadgen
