#include "loadgen/generator/rate_limiter.h"

#include <algorithm>

namespace tokenpace::loadgen {
namespace {

// Even spacing also suits providers that enforce a minute's quota by the second. Leaving out one
// request's worth keeps any minute under the limit, wherever that minute starts.
Duration spacing(std::optional<std::int64_t> per_minute, std::int64_t amount, double share) {
  if (!per_minute || amount == 0) return {};
  const auto one = static_cast<double>(amount);
  const double room = std::max((static_cast<double>(*per_minute) * share) - one, one);
  return from_ms(1.01 * 60e3 * one / room);
}

std::int64_t part_of(std::int64_t allowance, double share) {
  return static_cast<std::int64_t>(static_cast<double>(allowance) * share);
}

}  // namespace

std::variant<RateLimiter::Pass, Instant, RateLimiter::Exhausted> RateLimiter::admit(
    const Tokens& tokens, Instant at) {
  const Usage own{1, tokens.input + tokens.output, tokens.input, tokens.output};
  const std::scoped_lock lock(mutex_);
  Instant earliest = next_at_;
  for (std::size_t i = 0; i < own.size(); ++i) {
    std::optional<Window>& window = windows_.at(i);
    if (window && at >= window->reset_at) {
      window->ceiling =
          sent_.at(i) + std::max(part_of(window->limit.value_or(0), share_), own.at(i));
      window->reset_at = at + 1min;
    }
    if (window && sent_.at(i) + own.at(i) > window->ceiling) {
      earliest = std::max(earliest, window->reset_at);
    }
  }
  if (exhausted_ || earliest > at + longest_wait) return Exhausted{};
  if (earliest > at) return earliest;

  next_at_ =
      at + std::max(spacing(stated_.rpm, own[0], share_), spacing(stated_.tpm, own[1], share_));
  Pass pass{.own = own};
  for (std::size_t i = 0; i < own.size(); ++i) {
    sent_.at(i) += own.at(i);
    pass.counted.at(i) = ended_.at(i) + own.at(i);
  }
  pass.serial = sent_[0];
  return pass;
}

void RateLimiter::settle(const Pass& pass, const llm::QuotaReport& report,
                         std::optional<QuotaHit> hit, Instant replied_at) {
  // Resets are often rounded down.
  constexpr Duration margin = 50ms;
  const std::array told{report.requests, report.tokens, report.input_tokens, report.output_tokens};
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < told.size(); ++i) {
    ended_.at(i) += pass.own.at(i);
    const std::optional<llm::Allowance>& allowance = told.at(i);
    if (!allowance || pass.serial < newest_report_) continue;
    newest_report_ = pass.serial;
    windows_.at(i) = {.limit = allowance->limit,
                      .ceiling = pass.counted.at(i) + part_of(allowance->remaining, share_),
                      .reset_at = replied_at + allowance->reset + margin};
  }
  if (hit) next_at_ = std::max(next_at_, replied_at + report.retry_after.value_or(1s));
  exhausted_ = exhausted_ || hit == QuotaHit::exhausted;
}

void RateLimiter::restate(const RateLimits& stated) {
  const std::scoped_lock lock(mutex_);
  stated_ = stated;
}

void RateLimiter::keep_to(double share) {
  const std::scoped_lock lock(mutex_);
  share_ = share;
}

void RateLimiter::forget() {
  const std::scoped_lock lock(mutex_);
  next_at_ = {};
  windows_ = {};
  exhausted_ = false;
}

}  // namespace tokenpace::loadgen
