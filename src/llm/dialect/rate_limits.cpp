#include "llm/dialect/rate_limits.h"

#include <algorithm>
#include <ctime>
#include <string>

#include "base/dates.h"
#include "base/json.h"
#include "base/units.h"

namespace tokenpace::llm {
namespace {

Duration bounded(double ms) { return from_ms(std::clamp(ms, 0.0, to_ms(365 * 24h))); }

// As Go writes them: "12ms", "6m0s", "1h2m3.5s".
std::optional<Duration> parse_span(std::string_view text) {
  if (text.empty()) return std::nullopt;
  double ms = 0;
  while (!text.empty()) {
    const std::size_t unit_at = std::min(text.find_first_not_of("0123456789."), text.size());
    const std::size_t end = std::min(text.find_first_of("0123456789", unit_at), text.size());
    const auto number = parse_decimal(text.substr(0, unit_at));
    const std::string_view unit = text.substr(unit_at, end - unit_at);
    double each = 0;
    if (unit == "ms") each = 1;
    if (unit == "s") each = 1e3;
    if (unit == "m") each = 6e4;
    if (unit == "h") each = 3.6e6;
    if (!number || each == 0) return std::nullopt;
    ms += *number * each;
    text.remove_prefix(end);
  }
  return bounded(ms);
}

// Seconds, a span, a date, or a count of seconds or milliseconds since 1970.
std::optional<Duration> parse_wait(std::string_view text, WallTime date) {
  if (const auto number = parse_decimal(text)) {
    if (*number < 1e9) return bounded(*number * 1e3);
    // The server's date may be further from 1970 than a Duration reaches.
    const double date_ms = static_cast<double>(date.time_since_epoch().count()) / 1e3;
    return bounded((*number < 1e12 ? *number * 1e3 : *number) - date_ms);
  }
  if (const auto span = parse_span(text)) return span;
  const auto moment = parse_date(text, DateOrder::day_first);
  if (!moment) return std::nullopt;
  return bounded(static_cast<double>((moment->time - date).count()) / 1e3);
}

struct HeaderFamily {
  std::string_view pattern;  // with a * for "limit", "remaining" or "reset"
  Duration window = 1min;    // Azure and Mistral say what is left, and not for how long
};

std::optional<Allowance> read_allowance(const Headers& headers, WallTime date,
                                        std::initializer_list<HeaderFamily> families) {
  std::optional<Allowance> tightest;
  for (const HeaderFamily& family : families) {
    const std::string_view pattern = family.pattern;
    const auto value = [&](std::string_view word) {
      return find_header(headers, std::string(pattern).replace(pattern.find('*'), 1, word));
    };
    const auto count = [&](std::string_view word) -> std::optional<std::int64_t> {
      const auto number = parse_decimal(value(word));
      if (!number) return std::nullopt;
      return static_cast<std::int64_t>(std::min(*number, 1e15));
    };
    const auto remaining = count("remaining");
    if (!remaining || (tightest && tightest->remaining <= *remaining)) continue;
    tightest = {count("limit"), *remaining,
                parse_wait(value("reset"), date).value_or(family.window)};
  }
  return tightest;
}

}  // namespace

QuotaReport read_quota(const Headers& headers, WallTime date) {
  const auto relevant = [](const Header& header) {
    return contains_any(lower(header.name), {"ratelimit", "retry-after"});
  };
  if (std::ranges::none_of(headers, relevant)) return {};
  // The server's clock, unless ours agrees with it as far as its whole seconds can show.
  const auto theirs = parse_date(find_header(headers, "date"), DateOrder::day_first);
  if (theirs && std::chrono::abs(theirs->time - date) > 2s) date = theirs->time;

  QuotaReport report{
      .requests = read_allowance(headers, date,
                                 {{"x-ratelimit-*-requests"},
                                  {"anthropic-ratelimit-requests-*"},
                                  {"x-ratelimit-*"},
                                  {"x-ratelimit-*-req-10-second", 10s},
                                  {"x-ratelimit-*-req-minute"},
                                  {"x-ratelimit-*-requests-minute"},
                                  {"x-ratelimit-*-requests-hour", 1h},
                                  {"x-ratelimit-*-requests-day", 24h}}),
      .tokens = read_allowance(headers, date,
                               {{"x-ratelimit-*-tokens"},
                                {"anthropic-ratelimit-tokens-*"},
                                {"x-ratelimit-*-tokens-minute"},
                                {"x-ratelimit-*-tokens-hour", 1h},
                                {"x-ratelimit-*-tokens-day", 24h},
                                {"x-ratelimit-*-tokens-month", 30 * 24h}}),
      .input_tokens = read_allowance(headers, date, {{"anthropic-ratelimit-input-tokens-*"}}),
      .output_tokens = read_allowance(headers, date, {{"anthropic-ratelimit-output-tokens-*"}}),
      .retry_after = parse_wait(find_header(headers, "retry-after"), date)};
  if (const auto ms = parse_decimal(find_header(headers, "retry-after-ms"))) {
    report.retry_after = bounded(*ms);
  }
  return report;
}

std::optional<QuotaHit> read_refusal(int status, std::string_view body, QuotaReport& report) {
  const std::string text = lower(body);
  const bool spent = contains_any(
      text, {"insufficient_quota", "credit_balance", "credit balance", "spend_limit", "usage_limit",
             "usage limits", "billing_error", "perday", "per day", "insufficient balance"});
  if (status == 402 || (spent && (status == 429 || status == 400))) return QuotaHit::exhausted;
  if (status != 429) return std::nullopt;
  // This is how Mistral answers an account that has no subscription.
  if (report.requests && report.requests->limit == 0) return QuotaHit::exhausted;

  JsonParser parser;
  parser.parse(body)["error"]["details"].for_each_item([&](Json detail) {
    if (!report.retry_after) report.retry_after = parse_span(detail["retryDelay"].text());
  });
  // Some servers shed load with a 429, which says something about them and nothing about the user.
  const bool none_left = report.requests && report.requests->remaining == 0;
  const bool busy = contains_any(
      text, {"overload", "capacity", "queue", "busy", "high traffic", "high demand", "upstream"});
  if (busy && !none_left) return std::nullopt;
  return QuotaHit::rate;
}

}  // namespace tokenpace::llm
