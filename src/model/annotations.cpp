#include "model/annotations.h"

#include <fmt/format.h>

#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::inline model {
namespace {

constexpr double a_day_ms = 86'400'000;

bool is_label(std::string_view text) {
  return text.size() <= longest_annotation && printable(text) == text;
}

// A bare number is milliseconds, as in Server-Timing.
std::optional<double> time_in(std::string_view text) {
  std::optional<double> ms = parse_decimal(text);
  try {
    if (!ms) ms = to_ms(parse_duration("", text));
  } catch (const Error&) {
    return std::nullopt;
  }
  return ms <= a_day_ms ? ms : std::nullopt;
}

std::pair<std::string_view, std::string_view> sides_of(std::string_view pair) {
  const std::size_t equals = std::min(pair.find('='), pair.size());
  return {trim(pair.substr(0, equals)), trim(pair.substr(std::min(equals + 1, pair.size())))};
}

// `next_began_ago` is where it ends, unless it says otherwise.
std::optional<AppSpan> parse_span(std::string_view text, double next_began_ago) {
  const std::vector<std::string_view> parts = split(text, ';');
  const auto [name, time] = sides_of(parts.front());
  std::optional<double> ms = time.empty() ? std::nullopt : time_in(time);
  std::optional<double> ago = next_began_ago;
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const auto [key, value] = sides_of(part);
    if (key == "dur") ms = time_in(value);
    if (key == "ago") ago = time_in(value);
  }
  if (name.empty() || !is_label(name) || !ms || !ago || *ago > a_day_ms) return std::nullopt;
  return AppSpan{std::string(name), *ms, *ago};
}

}  // namespace

std::optional<std::vector<AppSpan>> parse_spans(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  std::vector<AppSpan> spans;
  for (const std::string_view part : std::views::reverse(parts)) {
    if (part.empty()) continue;
    const auto span = parse_span(part, spans.empty() ? 0 : spans.front().ago_ms + spans.front().ms);
    if (!span || spans.size() == most_annotations) return std::nullopt;
    spans.insert(spans.begin(), *span);
  }
  return spans;
}

std::string spans_text(const std::vector<AppSpan>& spans) {
  std::string text;
  for (const auto& [name, ms, ago_ms] : spans)
    text += fmt::format("{}{};dur={};ago={}", text.empty() ? "" : ",", name, to_ms(from_ms(ms)),
                        to_ms(from_ms(ago_ms)));
  return text;
}

std::optional<Tags> parse_request_tags(std::string_view text) {
  Tags tags;
  for (const std::string_view pair : split(text, ',')) {
    if (pair.empty()) continue;
    const auto [key, value] = sides_of(pair);
    if (!contains(pair, "=") || key.empty() || !is_label(key) || !is_label(value))
      return std::nullopt;
    tags[std::string(key)] = value;
  }
  return tags.size() <= most_annotations ? std::optional(tags) : std::nullopt;
}

std::string request_tags_text(const Tags& tags) {
  std::string text;
  for (const auto& [key, value] : tags)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", key, value);
  return text;
}

Tags with_request_tags(Tags of_the_run, const std::optional<std::string>& text) {
  if (auto own = text ? parse_request_tags(*text) : std::nullopt) of_the_run.merge(*own);
  return of_the_run;
}

std::optional<TraceParent> parse_traceparent(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  const auto is_hex = [&](std::size_t part, std::size_t digits) {
    return parts[part].size() == digits &&
           parts[part].find_first_not_of("0123456789abcdef") == std::string_view::npos;
  };
  const auto is_id = [&](std::size_t part, std::size_t digits) {
    return is_hex(part, digits) && parts[part].find_first_not_of('0') != std::string_view::npos;
  };
  if (parts.size() < 4 || !is_hex(0, 2) || parts[0] == "ff" ||
      (parts[0] == "00" && parts.size() > 4) || !is_id(1, 32) || !is_id(2, 16) || !is_hex(3, 2))
    return std::nullopt;
  return TraceParent{std::string(parts[1]), std::string(parts[2]),
                     contains("13579bdf", parts[3].substr(1))};
}

}  // namespace tokenpace::inline model
