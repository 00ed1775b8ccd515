#pragma once
// Enforces --max-cost.

#include <mutex>
#include <optional>
#include <vector>

#include "model/price.h"
#include "model/record.h"

namespace tokenpace::loadgen {

// Each rank of a run keeps to an equal part of --max-cost.
inline std::optional<double> share_of_cost(std::optional<double> limit_usd, std::int64_t ranks) {
  return limit_usd ? std::optional(*limit_usd / static_cast<double>(ranks)) : std::nullopt;
}

// Nobody bills for a call that they turned away, or that never reached them.
bool is_never_billed(const Record& record);

// What one command has spent. Before a request is sent, the most that it could cost is reserved, so
// requests in flight cannot take the total past the limit. Thread-safe.
class CostLimiter {
 public:
  explicit CostLimiter(std::optional<double> limit_usd) : limit_(limit_usd) {}

  // The sum reserved; nothing where it would pass the limit.
  std::optional<double> reserve(const std::optional<Price>& price, const Tokens& most);

  // Before calibration, a bound that proves too low says nothing about the later ones.
  enum class Bound : std::uint8_t { calibrated, guessed };
  // Fills in the record's cost where that is known.
  void settle(double reserved, const std::optional<Price>& price, Record& record,
              Bound bound = Bound::calibrated);

  struct Account {
    double known_usd = 0;
    double assumed_usd = 0;  // at most, for requests that reported no usage
    bool refused = false;
  };
  [[nodiscard]] Account account() const;
  [[nodiscard]] bool limited() const { return limit_.has_value(); }

 private:
  // How one price has compared with the bills that came.
  struct Correction {
    Price price;
    double priced_usd = 0, billed_usd = 0;  // the price's bound on the tokens used, and their cost
    double least_usd = 0;  // to reserve, since a reply went past its bounds, say in reasoning
  };
  Correction& correction_for(const Price& price);

  std::optional<double> limit_;
  mutable std::mutex mutex_;
  Account account_;
  double reserved_ = 0;
  std::vector<Correction> corrections_;
};

}  // namespace tokenpace::loadgen
