#pragma once
// Rank 0 of a distributed run.

#include "loadgen/distributed/membership.h"
#include "loadgen/runner/coordinator.h"

namespace tokenpace::distributed {

// It decides everything as a lone process would, and the other ranks send their shares.
class Leader final : public loadgen::Coordinator {
 public:
  explicit Leader(Settings settings) : membership_(std::move(settings)) {}

  // False where it was interrupted. Throws Error.
  bool gather(std::span<const loadgen::BenchmarkSpec> plan);
  PreparedLoad prepare_ranks(const loadgen::BenchmarkSpec& spec, ResultInfo& info,
                             loadgen::LoadPlan own, loadgen::SharedLimits shared_limits) override;

 private:
  std::map<std::int64_t, Report> await_preparation(std::int64_t result, std::int64_t ranks);

  Membership membership_;
};

}  // namespace tokenpace::distributed
