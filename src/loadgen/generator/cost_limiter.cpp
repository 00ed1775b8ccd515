#include "loadgen/generator/cost_limiter.h"

#include <algorithm>

#include "model/api.h"

namespace tokenpace::loadgen {

bool is_never_billed(const Record& record) {
  return !record.connection || record.status == Status::rate_limited ||
         (record.status == Status::http_error && record.http_status < 500);
}

CostLimiter::Correction& CostLimiter::correction_for(const Price& price) {
  const auto found = std::ranges::find(corrections_, price, &Correction::price);
  return found != corrections_.end() ? *found : corrections_.emplace_back(Correction{price});
}

std::optional<double> CostLimiter::reserve(const std::optional<Price>& price, const Tokens& most) {
  if (!price) return 0;
  const std::scoped_lock lock(mutex_);
  const Correction& correction = correction_for(*price);
  const double markup =
      correction.priced_usd > 0 ? std::max(correction.billed_usd / correction.priced_usd, 1.0) : 1;
  const double amount = std::max(highest_cost(*price, most) * markup, correction.least_usd);
  if (limit_ && account_.known_usd + account_.assumed_usd + reserved_ + amount > *limit_) {
    account_.refused = true;
    return std::nullopt;
  }
  reserved_ += amount;
  return amount;
}

void CostLimiter::settle(double reserved, const std::optional<Price>& price, Record& record,
                         Bound bound) {
  // A turn prices each of its calls, and those before one that was refused are still billed.
  const bool one_call = record.api != pipeline_api;
  if (!record.cost_usd && price && one_call) record.cost_usd = cost_of(*price, record);
  const bool free = one_call && is_never_billed(record);
  const double assumed = record.cost_usd || free ? 0 : reserved;
  const std::scoped_lock lock(mutex_);
  reserved_ -= reserved;
  account_.known_usd += record.cost_usd.value_or(0);
  account_.assumed_usd += assumed;
  if (!price || !record.cost_usd) return;
  Correction& correction = correction_for(*price);
  const bool only_text =
      one_call && price->by_the_token() && !record.input_audio_ms && !record.output_audio_ms;
  if (only_text && record.input_tokens && record.output_tokens) {
    correction.priced_usd += highest_cost(*price, {*record.input_tokens, *record.output_tokens});
    correction.billed_usd += *record.cost_usd;
  }
  constexpr double rounding = 1e-9, headroom = 1.25;
  if (bound == Bound::calibrated && *record.cost_usd > reserved * (1 + rounding))
    correction.least_usd = std::max(correction.least_usd, headroom * *record.cost_usd);
}

CostLimiter::Account CostLimiter::account() const {
  const std::scoped_lock lock(mutex_);
  return account_;
}

}  // namespace tokenpace::loadgen
