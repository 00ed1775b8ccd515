#include "workload/grading.h"

#include <algorithm>
#include <boost/regex.hpp>
#include <cmath>
#include <cstdlib>

#include <clocale>
#include <cwctype>
#include "core/json.h"
#include "core/text.h"

namespace tokenpace {
namespace {

// Typographic spaces, signs and quotes, as a keyboard has them.
std::string typed(std::string_view original) {
  std::string text(original);
  for (const auto& [fancy, plain] :
       std::initializer_list<std::pair<std::string_view, const char*>>{{"\u00A0", " "},
                                                                       {"\u202F", " "},
                                                                       {"\u2212", "-"},
                                                                       {"\u2018", "'"},
                                                                       {"\u2019", "'"},
                                                                       {"\u201C", "\""},
                                                                       {"\u201D", "\""}}) {
    for (std::size_t at = 0; (at = text.find(fancy, at)) != std::string::npos;)
      text.replace(at, fancy.size(), plain);
  }
  return text;
}

// In every script that the C library knows; only A to Z where it has no UTF-8 locale.
std::string lower_in_any_script(const std::string& text) {
  static const auto utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (utf8 == nullptr) return lower(text);
  const auto before = ::uselocale(utf8);
  std::wstring wide(text.size() + 1, L'\0');
  std::string out((4 * text.size()) + 1, '\0');
  std::size_t size = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  for (wchar_t& c : wide) c = static_cast<wchar_t>(std::towlower(c));
  if (size < wide.size()) size = std::wcstombs(out.data(), wide.c_str(), out.size());
  ::uselocale(before);
  return size < out.size() ? out.substr(0, size) : lower(text);
}

// Models dress an answer in quotes, emphasis and a full stop.
std::string bare(std::string_view original) {
  constexpr std::string_view dressing = " \t\n\v\f\r\"'`*_";
  std::string text = lower_in_any_script(typed(original));
  text.erase(0, text.find_first_not_of(dressing));
  text.erase(text.find_last_not_of(std::string(dressing) + ".!") + 1);
  std::string out;
  for (const char c : text) {
    if (!is_space(c) || !out.ends_with(' ')) out += is_space(c) ? ' ' : c;
  }
  return out;
}

bool in_a_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z'); }

// Does a word or a number that has `edge` at one end go on through these next two characters?
bool goes_on(char edge, char next, char beyond, std::string_view signs) {
  const bool in_a_number = is_digit(edge) && (next == '.' || next == ',') && is_digit(beyond);
  return in_a_word(edge) && (in_a_word(next) || in_a_number || contains(signs, {&next, 1}));
}

// "no" is not in "not", "4" in "42", "4.5" or "-4", nor "c" in "c++".
bool contains_whole(const std::string& bare_text, const std::string& part) {
  const std::string text = "  " + bare_text + "  ";
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    const std::size_t end = at + part.size();
    if (!goes_on(part.front(), text[at - 1], text[at - 2], is_digit(part.front()) ? "-" : "") &&
        !goes_on(part.back(), text[end], text[end + 1], "+#")) {
      return true;
    }
  }
  return false;
}

std::optional<std::string> last_match(const std::string& text, const boost::regex& pattern) {
  std::optional<std::string> last;
  for (boost::sregex_iterator match(text.begin(), text.end(), pattern), end; match != end; ++match)
    last = (*match)[1].str();
  return last;
}

const boost::regex& number_pattern() {
  static const boost::regex pattern(
      R"(((?:(?<![\w)])-)?\$?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d+|/[1-9]\d*)?)%?)");
  return pattern;
}

std::optional<std::string> last_number(std::string_view text) {
  std::optional<std::string> digits = last_match(typed(text), number_pattern());
  if (digits) std::erase_if(*digits, [](char c) { return c == ',' || c == '$'; });
  return digits;
}

bool same_number(double a, double b) {
  // Infinity is within any share of itself from every number.
  return std::isfinite(a - b) && std::abs(a - b) <= 1e-9 * std::max(std::abs(a), std::abs(b));
}

bool same_number(const std::string& a, const std::string& b) {
  const auto value_of = [](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    return *end == '/' ? value / std::strtod(end + 1, nullptr) : value;
  };
  const auto long_and_whole = [](const std::string& text) {
    return text.size() > 8 && std::ranges::all_of(text, is_digit);
  };
  if (a == b) return true;
  return !(long_and_whole(a) && long_and_whole(b)) && same_number(value_of(a), value_of(b));
}

// "A" and "I" are words too, so a letter counts only where it is plainly offered as the answer.
std::optional<std::string> letter_in(const std::string& answer) {
  static const boost::regex stated(
      R"((?i:answer|option|choice)(?i:\s+is)?[\s:*("'\[]*([A-Z])(?![A-Za-z']))");
  static const boost::regex opening(R"(\A[\s*("'\[]*([A-Z])(?:[.):*"'\]]|\s*$))");
  static const boost::regex lone(R"((?<![\w'])([B-HJ-Z]|[AI](?![ ']*[a-z]))(?![\w']))");
  if (bare(answer).size() == 1) return bare(answer);
  for (const boost::regex* pattern : {&stated, &opening, &lone}) {
    if (const auto letter = last_match(answer, *pattern)) return lower(*letter);
  }
  return std::nullopt;
}

// The answer may have more members than are expected.
bool has_fields(Json expected, Json given) {
  if (expected.is_string()) return given.is_string() && bare(expected.text()) == bare(given.text());
  if (expected.amount() && given.amount()) return same_number(*expected.amount(), *given.amount());
  if (!expected.is_object()) return !expected ? !given : given && expected.dump() == given.dump();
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

bool is_letter_alone(std::string_view text) {
  const std::string letter = bare(text);
  return letter.size() == 1 && letter[0] >= 'a' && letter[0] <= 'z';
}

}  // namespace

Grader grader_for(std::string_view expected) {
  const std::string text = typed(trim(expected));
  if (JsonParser parser; expected_object(parser, expected).is_object()) return Grader::json;
  if (boost::regex_match(text, number_pattern())) return Grader::number;
  return text.size() == 1 && text[0] >= 'A' && text[0] <= 'J' ? Grader::choice : Grader::contains;
}

std::optional<std::string> fault_in(Grader grader, const std::string& expected) {
  if (grader == Grader::regex) {
    if (boost::regex(expected, boost::regex::no_except).status() != 0)
      return "is not a regular expression";
    return std::nullopt;
  }
  if (bare(expected).empty()) return "is empty";
  if (grader == Grader::number && grader_for(expected) != grader)
    return "is not a number such as 1234.5";
  if (grader == Grader::json && grader_for(expected) != grader) return "is not a JSON object";
  if (grader == Grader::choice && !is_letter_alone(expected)) return "is not one letter";
  return std::nullopt;
}

std::optional<bool> grade(Grader grader, const std::string& expected, std::string_view answer) {
  const std::string text(trim(answer));
  try {
    switch (grader) {
      case Grader::exact:
        return bare(text) == bare(expected);
      case Grader::contains:
        return contains_whole(bare(text), bare(expected));
      case Grader::regex:
        return boost::regex_search(text, boost::regex(expected), boost::match_single_line);
      case Grader::number: {
        const auto given = last_number(text);
        return given && same_number(*given, last_number(expected).value_or(""));
      }
      case Grader::choice:
        return letter_in(text) == bare(expected);
      case Grader::json:
        return json_matches(expected, text);
      case Grader::judge:
        break;
    }
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace tokenpace
