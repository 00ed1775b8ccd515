#include "config/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::config {
namespace {

// The parser and its tables recurse on each part of a dotted name, with no limit of their own.
void check_depth(std::string_view text, const std::string& path) {
  constexpr std::int64_t most_dots = 128;
  for (std::int64_t number = 1; const std::string_view line : split(text, '\n')) {
    if (!line.starts_with('#') && std::ranges::count(line, '.') > most_dots) {
      throw Error(fmt::format("{}:{}: this line has over {} dots, which is the limit.", path,
                              number, most_dots),
                  "Nest less deeply, or spread a long value over several lines.");
    }
    ++number;
  }
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& path) {
  check_depth(text, path);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    // What follows "saw" is the file's own text.
    const std::string_view cause = error.description().substr(0, error.description().find(", saw"));
    throw Error(
        fmt::format("{}:{}: this is not TOML: {}.", path, error.source().begin.line, lower(cause)),
        "Put text in double quotes, and give each setting once.");
  }
}

std::string Setting::origin() const { return fmt::format("{}:{}", path, node.source().begin.line); }

Error Setting::error(std::string_view cause, std::string fix) const {
  return {fmt::format("{}: {}", origin(), cause), std::move(fix)};
}

Error Setting::mistyped(std::string_view wanted, std::string_view example) const {
  return error(fmt::format("{} must be {}.", name, wanted),
               fmt::format("Write it like {} = {}.", name, example));
}

std::string Setting::text(std::string_view example) const {
  const auto value = node.value_exact<std::string>();
  if (!value || trim(*value).empty() || printable(*value) != *value) {
    throw mistyped("one line of text in quotes", fmt::format("\"{}\"", example));
  }
  return *value;
}

std::string Setting::choice(const std::vector<std::string>& known) const {
  std::string value = text(known.front());
  if (std::ranges::count(known, value) > 0) return value;
  throw error(fmt::format("{} cannot be \"{}\".", name, value),
              fmt::format("{}It can be {}.", suggest(value, known), join(known, ", ")));
}

std::int64_t Setting::count(std::int64_t least) const {
  // toml++ would cast a float such as 1e308 or nan to an integer, which is undefined.
  const auto value = node.is_number() ? node.value<double>() : std::nullopt;
  if (!(value >= static_cast<double>(least) && value <= 1e12) || *value != std::floor(*value))
    throw mistyped(least > 0 ? "a whole number above zero" : "a whole number that is not negative",
                   "500");
  return std::llround(*value);
}

std::int64_t Setting::count_between(std::int64_t least, std::int64_t most) const {
  const auto value = node.value_exact<std::int64_t>();
  if (!(value >= least && value <= most))
    throw mistyped(fmt::format("a whole number from {} to {}", least, most),
                   std::to_string(std::max<std::int64_t>(least, 2)));
  return *value;
}

double Setting::amount() const {
  const auto value = node.is_number() ? node.value<double>() : std::nullopt;
  if (!(value >= 0 && value <= 1e9)) throw mistyped("a number that is not negative", "0.15");
  return *value;
}

double Setting::share(std::string_view example) const {
  const auto value = node.is_number() ? node.value<double>() : std::nullopt;
  if (!(value >= 0 && value <= 1)) throw mistyped("a share from 0 to 1", example);
  return *value;
}

std::vector<Setting> Setting::members(const std::vector<std::string>& known) const {
  if (!node.is_table()) throw mistyped("a table", "{ … }");
  std::vector<Setting> found;
  for (const auto& [key, value] : *node.as_table()) {
    const Setting& member = found.emplace_back(Setting{path, std::string(key.str()), value});
    if (known.empty() || std::ranges::count(known, member.name) > 0) continue;
    throw member.error(fmt::format("there is no setting \"{}\" in {}.", member.name, name),
                       fmt::format("The nearest is {}; it takes {}.", nearest(member.name, known),
                                   join(known, ", ")));
  }
  return found;
}

void Setting::refuse_unless(bool heeded, std::initializer_list<std::string_view> names,
                            std::string_view needed) const {
  for (const Setting& setting : members()) {
    if (!heeded && std::ranges::count(names, setting.name) > 0)
      throw setting.error(fmt::format("{} has no meaning without {}.", setting.name, needed),
                          "Add that, or leave it out.");
  }
}

void Setting::placed(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& inner) {
    throw error(inner.what(), inner.fix());
  }
}

std::vector<std::string> Setting::texts(std::string_view example) const {
  const toml::array* list = node.as_array();
  if (list == nullptr || list->empty() || !list->is_homogeneous<std::string>())
    throw mistyped("a list of names in quotes", fmt::format("[\"{}\"]", example));
  std::vector<std::string> found;
  for (const toml::node& item : *list) found.push_back(Setting{path, name, item}.text(example));
  return found;
}

std::vector<std::string> Setting::text_or_texts(std::string_view example) const {
  return node.is_string() ? std::vector{text(example)} : texts(example);
}

Duration Setting::time() const {
  if (!node.is_string()) throw mistyped("a time with its unit, in quotes", "\"30s\"");
  const std::string value = text("30s");
  Duration found{};
  placed([&] { found = parse_duration(name, value); });
  if (found <= Duration{}) throw mistyped("above zero, or left out", "\"30s\"");
  return found;
}

bool Setting::flag() const {
  if (!node.is_boolean()) throw mistyped("true or false", "true");
  return node.value_or(false);
}

}  // namespace tokenpace::config
