#include "load/purse.h"

namespace tokenpace {

std::optional<double> Purse::reserve(const std::optional<Price>& price, const Tokens& most) {
  if (!price) return 0;
  const std::scoped_lock lock(mutex_);
  const double amount = highest_cost(*price, most) * overrun_;
  if (limit_ && account_.known_usd + account_.assumed_usd + reserved_ + amount > *limit_) {
    account_.refused = true;
    return std::nullopt;
  }
  reserved_ += amount;
  return amount;
}

void Purse::settle(double reserved, const std::optional<Price>& price, Record& record,
                   Bound bound) {
  if (!record.cost_usd && price) record.cost_usd = cost_of(*price, record);
  // Nobody bills for a request that they turned away, or that never reached them.
  const bool free = !record.connection || record.status == Status::rate_limited ||
                    (record.status == Status::http_error && record.http_status < 500);
  const double assumed = record.cost_usd || free ? 0 : reserved;
  const std::scoped_lock lock(mutex_);
  reserved_ -= reserved;
  account_.known_usd += record.cost_usd.value_or(0);
  account_.assumed_usd += assumed;
  if (bound == Bound::calibrated && reserved > 0 && record.cost_usd > reserved)
    overrun_ *= 1.25 * *record.cost_usd / reserved;
}

Purse::Account Purse::account() const {
  const std::scoped_lock lock(mutex_);
  return account_;
}

}  // namespace tokenpace
