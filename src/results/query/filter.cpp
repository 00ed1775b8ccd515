#include "results/query/filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/dates.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "results/summary/budget_split.h"
#include "results/summary/sample.h"

namespace tokenpace::results {
namespace {

using Test = Filter::Test;
constexpr std::string_view signs = "=!<>";

// A comma in a value, as a tag may have, is not followed by another condition.
std::vector<std::string_view> conditions_of(std::string_view text) {
  std::vector<std::string_view> parts;
  for (std::size_t comma = 0; (comma = text.find(',', comma)) != std::string_view::npos;) {
    const std::string_view next = text.substr(comma + 1, text.find(',', comma + 1) - comma - 1);
    if (next.find_first_of(signs) == std::string_view::npos) {
      ++comma;
      continue;
    }
    parts.push_back(text.substr(0, comma));
    text.remove_prefix(std::exchange(comma, 0) + 1);
  }
  parts.push_back(text);
  return parts;
}

Filter::Operand operand_of(std::string_view text, const Dimension& dimension,
                           std::string_view typed_name) {
  const std::string& name = dimension.name;
  Filter::Operand operand{.text = std::string(text), .number = parse_decimal(text)};
  if (text == "unknown" || text == "null") return {.text = "unknown"};
  if (name.ends_with("_ms") && (!operand.number || (operand.number != 0 && typed_name != name)))
    operand.number = to_ms(parse_duration(fmt::format("--where {}", typed_name), text));
  if (name == "length" || name.ends_with("_tokens") || name == "concurrency")
    operand.number = parse_count("--where " + name, text, 0, 1'000'000'000);
  if (name == "hour")
    operand.number =
        parse_count("--where hour",
                    text.substr(0, text.ends_with(":00") ? text.size() - 3 : text.size()), 0, 24);
  if (name == "day") {
    const auto moment = parse_date(operand.text + " 00:00", DateOrder::day_first);
    if (!moment || moment->order_mattered)
      throw Error(fmt::format("--where day \"{}\" is not a date.", text),
                  "Write it like 2026-03-31.");
    operand.number = moment->time.time_since_epoch() / 24h;
  }
  if (dimension.choices.empty()) return operand;

  const auto choice = std::ranges::find_if(dimension.choices, [&](const std::string& each) {
    return equals_ignoring_case(each, name == "weekday" ? text.substr(0, 3) : text);
  });
  if (choice == dimension.choices.end()) {
    throw Error(fmt::format("--where {} cannot be \"{}\".", name, text),
                fmt::format("It can be {}; join several with |.", join(dimension.choices, ", ")));
  }
  if (name != "weekday") return {.text = *choice};
  return {.text = *choice, .number = choice - dimension.choices.begin() + 1};
}

Filter parse_filter(std::string_view text, const Vocabulary& vocabulary) {
  constexpr std::array<std::pair<std::string_view, Test>, 7> tests{{{"!=", Test::is_not},
                                                                    {"<=", Test::at_most},
                                                                    {">=", Test::at_least},
                                                                    {"==", Test::is},
                                                                    {"=", Test::is},
                                                                    {"<", Test::below},
                                                                    {">", Test::above}}};
  const std::size_t at = std::min(text.find_first_of(signs), text.size());
  const auto* test = std::ranges::find_if(
      tests, [&](const auto& each) { return text.substr(at).starts_with(each.first); });
  if (test == tests.end() || trim(text.substr(0, at)).empty()) {
    throw Error(
        fmt::format("--where \"{}\" is not a condition.", text),
        "Write it like cache=hit, model!=small or 'ttft>500ms', in quotes where it has < or >.");
  }
  Filter filter{dimension_named(trim(text.substr(0, at)), Use::where, vocabulary), test->second};
  const std::string_view rest = trim(text.substr(at + test->first.size()));
  for (const std::string_view part : split(rest, '|'))
    filter.operands.push_back(operand_of(part, filter.dimension, trim(text.substr(0, at))));
  if (filter.test == Test::is || filter.test == Test::is_not) {
    if (filter.operands.size() > 1) filter.operands.push_back({.text = std::string(rest)});
    // The value itself may begin with "=".
    if (test->first == "==") filter.operands.push_back({.text = "=" + std::string(rest)});
  } else if (filter.operands.size() != 1 || !filter.operands.front().number) {
    throw Error(
        fmt::format("--where \"{}\" needs one number after {}.", text, test->first),
        "Write it like 'length>=2k' or 'ttft<300ms'. For times of day, see --since and --until.");
  }
  return filter;
}

std::optional<double> number_in(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return parse_decimal(*text);
  double number = 0;
  return from_value(value, number) ? std::optional(number) : std::nullopt;
}

bool equals(const Value& value, const Filter::Operand& operand) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text == operand.text;
  if (const auto* flag = std::get_if<bool>(&value))
    return operand.text == (*flag ? "true" : "false");
  if (std::holds_alternative<std::monostate>(value)) return operand.text == "unknown";
  return number_in(value) == operand.number;
}

}  // namespace

bool Filter::accepts(const Value& value) const {
  if (test == Test::is || test == Test::is_not) {
    return std::ranges::any_of(operands, [&](const Operand& operand) {
             return equals(value, operand);
           }) == (test == Test::is);
  }
  const std::optional<double> number = number_in(value);
  const std::optional<double>& limit = operands.front().number;
  if (!number) return false;
  if (number == limit) return test == Test::at_most || test == Test::at_least;
  return (number < limit) == (test == Test::below || test == Test::at_most);
}

bool Filter::cannot_yet_tell(const Origin& origin, const Record& record) const {
  if (!has_not_finished(record)) return false;
  if (!dimension.given) return dimension.name == "finish_reason";
  if (dimension.name == "kind") return is_of_unknown_kind(origin.info->conditions);
  return is_unknown(dimension.value(origin, record));
}

std::vector<Filter> parse_filters(std::string_view text, const Vocabulary& vocabulary) {
  std::vector<Filter> filters;
  for (const std::string_view part : conditions_of(text))
    filters.push_back(parse_filter(part, vocabulary));
  return filters;
}

}  // namespace tokenpace::results
