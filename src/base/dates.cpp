#include "base/dates.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::inline base {
namespace {

namespace chrono = std::chrono;

struct Number {
  int value = 0;
  int digits = 0;  // none for a month's name
};

// Howard Hinnant's date::parse accepts one fixed format, and takes 25 times as long. A trace has
// millions of dates.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : text_(text) {}

  [[nodiscard]] bool done() const { return at_ == text_.size(); }
  [[nodiscard]] char peek() const { return done() ? '\0' : text_[at_]; }

  bool take(char c) {
    const bool found = !done() && text_[at_] == c;
    at_ += found ? 1 : 0;
    return found;
  }

  // With the no-break spaces that spreadsheets put before AM and PM.
  void skip_spaces() {
    while (take(' ') || take('\t')) {
    }
    for (const std::string_view space : {"\u202F", "\u00A0"}) {
      if (peek() == space[0] && text_.substr(at_).starts_with(space)) at_ += space.size();
    }
  }

  void skip_separators() {
    while (take('-') || take(' ') || take('/') || take('.') || take(',') || take('_')) {
    }
  }

  Number number(int most_digits) {
    Number number;
    for (; is_digit(peek()) && number.digits < most_digits; ++number.digits) {
      number.value = (number.value * 10) + (text_[at_++] - '0');
    }
    return number;
  }

  std::string word() {
    const std::size_t from = at_;
    while (is_letter(peek())) ++at_;
    return lower(text_.substr(from, at_ - from));
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
};

template <std::size_t size>
int position_of(std::string_view word, const std::array<std::string_view, size>& names) {
  const auto found = std::ranges::find_if(
      names, [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); });
  return found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

// The number of a month, and 0 for a weekday.
std::optional<int> read_name(DateScanner& in) {
  constexpr std::array<std::string_view, 12> months{
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  constexpr std::array<std::string_view, 7> weekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                     "friday", "saturday", "sunday"};
  const std::string word = in.word();
  if (position_of(word, weekdays) > 0) return 0;
  const int month = position_of(word, months);
  return month > 0 ? std::optional(month) : std::nullopt;
}

// Its value is negative where there is none.
Number date_part(DateScanner& in) {
  while (true) {
    in.skip_separators();
    if (is_digit(in.peek())) return in.number(8);
    if (const int month = read_name(in).value_or(-1); month != 0) return {.value = month};
  }
}

std::optional<Moment> read_day(DateScanner& in, DateOrder order) {
  const Number first = date_part(in);
  if (first.value < 0) return std::nullopt;
  Moment moment;
  Number year{first.value / 10'000, 4};
  Number month{first.value / 100 % 100};
  Number day{first.value % 100};
  if (first.digits != 8) {
    // Nobody puts the month first with dots.
    const bool dotted = in.peek() == '.';
    const Number second = date_part(in);
    const Number third = date_part(in);
    if (second.value < 0 || third.value < 0) return std::nullopt;
    month = second;
    year = first.digits == 4 ? first : third;
    day = first.digits == 4 ? third : first;
    moment.order_mattered = first.digits != 4 && day.digits > 0 && month.digits > 0 && !dotted;
    if (day.digits == 0 || (moment.order_mattered && order == DateOrder::month_first)) {
      std::swap(day, month);
    }
  }
  if ((year.digits != 2 && year.digits != 4) || month.value > 12 || day.value > 31) return {};
  const auto date =
      chrono::year{year.value + (year.digits == 2 ? 2000 : 0)} / month.value / day.value;
  if (!date.ok()) return std::nullopt;
  moment.time = chrono::sys_days{date};
  return moment;
}

chrono::microseconds read_fraction(DateScanner& in) {
  if (!in.take('.') && !in.take(',')) return {};
  Number fraction = in.number(6);
  for (; fraction.digits < 6; ++fraction.digits) fraction.value *= 10;
  while (in.number(6).digits > 0) {
  }
  return chrono::microseconds{fraction.value};
}

std::optional<chrono::microseconds> read_time_of_day(DateScanner& in) {
  in.skip_separators();
  in.take('T');
  Number hour = in.number(2);
  const bool colons = in.take(':');
  const Number minute = in.number(2);
  const Number second = !colons || in.take(':') ? in.number(2) : Number{};
  if (hour.digits == 0 || minute.digits != 2 || hour.value > 23 || minute.value > 59 ||
      second.value > 60) {
    return std::nullopt;
  }
  chrono::microseconds time = chrono::minutes{minute.value} + chrono::seconds{second.value};
  time += read_fraction(in);

  for (in.skip_spaces(); is_letter(in.peek()); in.skip_spaces()) {
    const std::string word = in.word();
    if (word == "am" || word == "pm") {
      hour.value = (hour.value % 12) + (word == "pm" ? 12 : 0);
    } else if (word != "z" && word != "utc" && word != "gmt") {
      return std::nullopt;
    }
  }
  if (const bool east = in.take('+'); east || in.take('-')) {
    chrono::minutes offset = chrono::hours{in.number(2).value};
    in.take(':');
    offset += chrono::minutes{in.number(2).value};
    time += east ? -offset : offset;
  }
  return time + chrono::hours{hour.value};
}

}  // namespace

std::optional<Moment> parse_date(std::string_view text, DateOrder order) {
  DateScanner in(trim(text));
  std::optional<Moment> moment = read_day(in, order);
  if (!moment) return std::nullopt;
  const auto time = read_time_of_day(in);
  if (!time || !in.done()) return std::nullopt;
  moment->time += *time;
  // An offset can carry it past the years that four digits can write.
  constexpr chrono::sys_days first = chrono::year{0} / 1 / 1, end = chrono::year{10'000} / 1 / 1;
  if (moment->time < first || moment->time >= end) return std::nullopt;
  return moment;
}

WallTime parse_moment(const std::string& name, const std::string& text, WallTime at,
                      const std::function<Duration(WallTime)>& utc_offset) {
  for (const std::string& full : {text, text + " 00:00"}) {
    const auto moment = parse_date(full, DateOrder::day_first);
    if (!moment || moment->order_mattered) continue;
    const bool names_zone =
        full.size() > 10 && full.find_first_of("+-ZzUG", 11) != std::string::npos;
    if (!utc_offset || names_zone) return moment->time;
    const auto offset = [&](WallTime time) {
      return std::chrono::floor<std::chrono::seconds>(utc_offset(time));
    };
    return moment->time - offset(moment->time - offset(moment->time));
  }
  try {
    const bool weeks = text.ends_with('w');
    const Duration ago = weeks ? 7 * parse_duration(name, text.substr(0, text.size() - 1) + "d")
                               : parse_duration(name, text);
    return at - std::chrono::floor<WallTime::duration>(ago);
  } catch (const Error&) {
    throw Error(fmt::format("{} \"{}\" is neither a time ago nor a date.", name, text),
                "Write it like 90m, 7d, 2026-03-31 or 2026-03-31T14:00+02:00.");
  }
}

}  // namespace tokenpace::inline base
