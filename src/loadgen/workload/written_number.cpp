#include "loadgen/workload/written_number.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/text.h"
#include "base/units.h"
#include "loadgen/workload/pattern.h"
#include "loadgen/workload/unicode.h"

namespace tokenpace::loadgen {
namespace {

// In groups of three, or India's of two and then three.
constexpr const char* grouped_with_point =
    R"((?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:[ ']\d{3})+)|[1-9]\d?(?:,\d\d)+,\d{3})(?!\d)(?:\.\d+)?)";
constexpr const char* grouped_with_comma = R"([1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d+))";

// The commas of 1,2,3 are not decimal ones.
const std::string& number_expression() {
  static const std::string expression =
      std::string(R"((?:(?<![\w)])-)?(?:\$|€|£)?(?:)") + grouped_with_comma + "|" +
      grouped_with_point + R"(|[1-9]\d{0,2}(?:\.\d{3}){2,}(?!\d)|(?<!\d,)\d++,\d++(?![.,]\d))" +
      R"(|\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d+|/[1-9]\d*)?)";
  return expression;
}

WrittenNumber readings_of(std::string_view written) {
  static const Pattern by_point(std::string(grouped_with_point) + R"(|\d*(?:\.\d+)?)");
  static const Pattern by_comma(R"((?:[1-9]\d{0,2}(?:[. ']\d{3})+|\d+)(?:,\d+)?)");
  const std::size_t begin = written.find_first_of("0123456789.");
  const std::size_t end = std::min(written.find_first_of("eE/"), written.size());
  const std::string_view digits = written.substr(begin, end - begin);
  const auto reading = [&](const Pattern& form, char decimal) -> std::optional<std::string> {
    if (!form.matches(digits)) return std::nullopt;
    std::string plain = written.starts_with('-') ? "-" : "";
    for (const char c : digits) {
      if (is_digit(c) || c == decimal) plain += c == decimal ? '.' : c;
    }
    return plain.append(written.substr(end));
  };
  return {reading(by_point, '.'), reading(by_comma, ',')};
}

// LaTeX's 1{,}250, 1\,250 and \frac{1}{2}.
std::string without_latex(const std::string& text) {
  static const Pattern markup(R"(\{,\}|\\,|\\[dt]?frac\{\d+\}\{\d+\})");
  std::string plain;
  std::size_t done = 0;
  for (const auto& [begin, end] : markup.all_in(text)) {
    const std::string_view found = std::string_view(text).substr(begin, end - begin);
    plain.append(text, done, begin - done);
    if (contains(found, "frac")) {
      std::string fraction(found.substr(found.find('{') + 1));
      fraction.replace(fraction.find("}{"), 2, "/").pop_back();
      plain += fraction;
    } else {
      plain += found == "{,}" ? ',' : ' ';
    }
    done = end;
  }
  return plain.append(text, done);
}

}  // namespace

std::optional<WrittenNumber> as_number(std::string_view text) {
  static const Pattern alone(number_expression() + R"((?: ?(?:%|€|\$))?)");
  if (!alone.matches(trim(typed(text)))) return std::nullopt;
  const std::vector<WrittenNumber> found = numbers_in(text);
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

std::vector<WrittenNumber> numbers_in(std::string_view text) {
  static const Pattern number(number_expression());
  const std::string plain = without_latex(typed(text));
  std::vector<WrittenNumber> found;
  for (const auto& [begin, end] : number.all_in(plain))
    found.push_back(readings_of(std::string_view(plain).substr(begin, end - begin)));
  return found;
}

bool same_number(double a, double b) {
  // Infinity is within any share of itself from every number.
  return std::isfinite(a - b) && std::abs(a - b) <= 1e-9 * std::max(std::abs(a), std::abs(b));
}

bool same_number(const std::string& a, const std::string& b) {
  const auto value_of = [](std::string_view text) {
    const std::size_t slash = text.find('/');
    const double value = parse_as<double>(text.substr(0, slash)).value_or(NAN);
    return slash == std::string_view::npos
               ? value
               : value / parse_as<double>(text.substr(slash + 1)).value_or(NAN);
  };
  const auto long_and_whole = [](const std::string& text) {
    return text.size() > 8 && std::ranges::all_of(text, is_digit);
  };
  if (a == b) return true;
  return !(long_and_whole(a) && long_and_whole(b)) && same_number(value_of(a), value_of(b));
}

}  // namespace tokenpace::loadgen
