#include "loadgen/workload/grading.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "loadgen/workload/pattern.h"
#include "loadgen/workload/unicode.h"

namespace tokenpace::loadgen {
namespace {

bool contains_words(std::string_view answer, const std::string& expected) {
  const std::optional<std::string_view> conclusion = conclusion_of(answer);
  const std::string text = bare(conclusion.value_or(answer));
  const std::string part = bare(expected);
  // Brackets and signs have no word boundary to show that more of them follow.
  if (conclusion && only_signs(text))
    return bare(text.substr(text.starts_with(':') ? 1 : 0)) == part;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    if (is_whole(text, at, at + part.size()) && !is_denied(text, at)) return true;
  }
  return false;
}

bool number_matches(const EvalCase& asked, const std::string& expected, std::string_view answer) {
  const WrittenNumber wanted = as_number(expected).value_or(WrittenNumber{});
  const WrittenNumber given = final_number(answer).value_or(WrittenNumber{});
  const auto is_wanted = [&](const std::optional<std::string>& reading) {
    return reading &&
           same_number(*reading, wanted.with_point.value_or(wanted.with_comma.value_or("")));
  };
  return is_wanted(given.with_point) ||
         ((asked.decimal_comma || !given.with_point) && is_wanted(given.with_comma));
}

// A model may answer with a choice's text, and not its letter.
bool choice_matches(const EvalCase& asked, const std::string& expected, const ModelAnswer& answer) {
  std::optional<std::size_t> given = final_letter(answer);
  if (given && given == as_letter(expected)) return true;
  if (asked.labels && (!given || *given >= asked.labels->size()))
    given = final_label(answer, *asked.labels);
  return given && given == as_letter(expected);
}

bool label_matches(const EvalCase& asked, const std::string& expected, const ModelAnswer& answer) {
  const std::optional<std::size_t> given =
      asked.labels ? final_label(answer, *asked.labels) : std::nullopt;
  return given && asked.labels->at(*given) == bare(expected);
}

// The answer may have more members than are expected.
bool has_fields(Json expected, Json given) {
  if (expected.is_string()) return given.is_string() && bare(expected.text()) == bare(given.text());
  if (expected.amount() && given.amount()) return same_number(*expected.amount(), *given.amount());
  if (!expected.is_object())
    return !expected ? !given : given && composed(expected.dump()) == composed(given.dump());
  bool all = given.is_object();
  // Of two members with one name, the first counts on both sides.
  expected.for_each_member([&](std::string_view name, Json /*value*/) {
    all = all && has_fields(expected[name], given[name]);
  });
  return all;
}

// A spreadsheet may have curled its quotes. Those inside a string must stay as they are.
Json expected_object(JsonParser& parser, std::string_view expected) {
  const Json as_given = parser.parse(trim(expected));
  return as_given ? as_given : parser.parse(typed(trim(expected)));
}

bool json_matches(const std::string& expected, std::string_view answer) {
  const std::size_t open = answer.find('{');
  const std::size_t close = answer.rfind('}');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open)
    return false;
  JsonParser ours;
  JsonParser theirs;
  return has_fields(expected_object(ours, expected),
                    theirs.parse(answer.substr(open, close - open + 1)));
}

bool is_right(const EvalCase& asked, const std::string& expected, const ModelAnswer& answer) {
  switch (asked.grader) {
    case Grader::exact:
      return bare(answer.text) == bare(expected);
    case Grader::contains:
      return contains_words(answer.text, expected);
    case Grader::regex:
      return Pattern(composed(expected)).found_in(composed(answer.text));
    case Grader::number:
      return number_matches(asked, expected, answer.text);
    case Grader::choice:
      return choice_matches(asked, expected, answer);
    case Grader::label:
      return label_matches(asked, expected, answer);
    case Grader::json:
      return json_matches(expected, answer.text);
    case Grader::promptfoo:
    case Grader::judge:
      break;
  }
  return true;
}

}  // namespace

Grader grader_for(std::string_view expected) {
  static const Pattern choice(R"([A-J]\.?|\(?[A-Za-z]\))");
  if (JsonParser parser; expected_object(parser, expected).is_object()) return Grader::json;
  if (as_number(expected)) return Grader::number;
  return choice.matches(trim(typed(expected))) ? Grader::choice : Grader::contains;
}

std::optional<std::string> fault_in(Grader grader, const std::string& expected) {
  if (grader == Grader::regex) {
    if (!is_pattern(composed(expected))) return "is not a regular expression";
    return std::nullopt;
  }
  if (bare(expected).empty()) return "is empty";
  if (grader == Grader::number && grader_for(expected) != grader)
    return "is not a number such as 1234.5";
  if (grader == Grader::json && grader_for(expected) != grader) return "is not a JSON object";
  if (grader == Grader::choice && !as_letter(expected)) return "is not one letter";
  return std::nullopt;
}

std::optional<bool> grade(const EvalCase& asked, const ModelAnswer& answer) {
  const ModelAnswer trimmed{trim(answer.text), answer.cut_short};
  const auto is_held = [&](const Assertion& assertion) { return holds(assertion, trimmed.text); };
  const auto is_given = [&](const std::string& expected) {
    return is_right(asked, expected, trimmed);
  };
  try {
    if (!std::ranges::all_of(asked.assertions, is_held)) return false;
    if (asked.grader == Grader::judge) return std::nullopt;
    return is_given(asked.expected) || std::ranges::any_of(asked.alternatives, is_given);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace tokenpace::loadgen
