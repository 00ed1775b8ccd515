#pragma once
#include "loadgen/distributed/membership.h"
#include "loadgen/runner/coordinator.h"

namespace tokenpace::distributed {

// Rank 0. It decides everything as a lone process would, and the others send their shares.
class Leader final : public loadgen::Crew {
 public:
  explicit Leader(Settings settings) : roster_(std::move(settings)) {}

  // False where it was interrupted. Throws Error.
  bool gather(std::span<const loadgen::Measurement> plan);
  Enlisted enlist(const loadgen::Measurement& measurement, ResultInfo& info, loadgen::LoadPlan own,
                  loadgen::Ledger ledger) override;

 private:
  std::map<std::int64_t, Report> await_preparation(std::int64_t result, std::int64_t ranks);

  Roster roster_;
};

}  // namespace tokenpace::distributed
