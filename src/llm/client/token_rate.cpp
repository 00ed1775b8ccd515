#include "llm/client/token_rate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace tokenpace::llm {
namespace {

double as_real(std::int64_t count) { return static_cast<double>(count); }

}  // namespace

// Tokenizers cut text before each space and after each run of letters, so an event that crosses
// neither is nearly always one token. Outside ASCII, each byte may be one.
TextSize TextSize::of(std::string_view text) {
  constexpr std::int64_t bytes_per_token_without_spaces = 6, longest_word = 24;
  if (text.empty()) return {};
  std::int64_t words = 0;
  std::int64_t not_ascii = 0;
  bool crosses = false;
  bool after_space = true;
  bool after_letter = false;
  for (const char c : text) {
    const bool letter = (c | ' ') >= 'a' && (c | ' ') <= 'z';
    const bool space = !letter && is_space(c);
    if (static_cast<unsigned char>(c) > 0x7F) {
      ++not_ascii;
    } else if (after_letter && !letter && !space && c != '\'') {
      crosses = true;
    }
    words += after_space && !space ? 1 : 0;
    after_space = space;
    after_letter = letter;
  }
  const std::int64_t bytes = std::ssize(text);
  const std::int64_t by_length =
      std::max({std::int64_t{1}, words, bytes / bytes_per_token_without_spaces});
  if (words > 1 || crosses || bytes > longest_word) return {bytes, by_length, bytes};
  return {.bytes = bytes,
          .likely = not_ascii == 0 ? 1 : std::min(by_length, 1 + not_ascii),
          .most = 1 + not_ascii,
          .lone_words = after_space || is_space(text.front()) ? words : 0};
}

TextSize& TextSize::operator+=(const TextSize& other) {
  bytes += other.bytes;
  likely += other.likely;
  most += other.most;
  lone_words += other.lone_words;
  return *this;
}

void TokenRate::add(const TextSize& size, Instant at) {
  constexpr Duration at_once = 1ms;
  (empty() ? blanks_before_ : blanks_between_) += std::exchange(blanks_since_, 0);
  if (empty()) first_ = last_ = at;
  const bool opens =
      opening_.events == events_ && (at - first_ < at_once || at - last_ < shortest_real_gap);
  ++events_;
  size_ += size;
  ended_ = last_ = std::max(last_, at);
  if (opens) opening_ = {events_, size_.likely, last_};
}

void TokenRate::add_blank(Instant at) {
  if (finished_) return;
  ++blanks_since_;
  ended_ = std::max(ended_, at);
}

// Nothing where the count includes so many unsent tokens that it is useless.
std::optional<std::int64_t> TokenRate::timed_part(std::int64_t counted) const {
  constexpr std::int64_t preamble_events = 4, special_tokens = 8;
  std::int64_t timed = counted - std::max<std::int64_t>(blanks_before_ - preamble_events, 0);
  // A server that went on after its last text may have been making the rest of its count.
  const double span = to_ms(last_ - first_);
  const double after = to_ms(ended_ - last_);
  if (span > 0 && after > 2 * span / as_real(events_ - 1)) {
    const std::int64_t opening = opening_.likely;
    timed = opening + std::llround(as_real(timed - opening) * span / (span + after));
  }
  timed = std::max(timed, std::min(counted, size_.likely));
  const std::int64_t most = (token_by_token() ? size_.most : size_.bytes) + blanks_between_;
  if (timed > most + special_tokens) return std::nullopt;
  return std::min(timed, most);
}

std::int64_t TokenRate::opening_tokens(std::int64_t tokens) const {
  const double share = as_real(opening_.likely) / as_real(size_.likely + blanks_between_);
  const std::int64_t by_text = std::max<std::int64_t>(std::llround(as_real(tokens) * share), 1);
  if (tokens < events_) return by_text;
  return std::clamp(token_by_token() ? opening_.likely : by_text, opening_.events,
                    tokens - (events_ - opening_.events));
}

TokenRate::Finding TokenRate::find(std::optional<std::int64_t> counted) const {
  if (empty()) return {};
  const std::optional<std::int64_t> timed = counted ? timed_part(*counted) : std::nullopt;
  Finding found{.tokens = timed.value_or(size_.likely)};
  // With no count, only events of about one token each can be counted.
  if (!timed && 2 * size_.likely > 3 * events_) return found;
  const std::int64_t steps = found.tokens - opening_tokens(found.tokens);
  // Where the first burst is nearly all of a reply, the error in its size would decide the rate.
  if (5 * steps < found.tokens || steps < 1 || last_ == opening_.at) return found;
  found.tpot_ms = to_ms(last_ - opening_.at) / as_real(steps);
  return found;
}

}  // namespace tokenpace::llm
