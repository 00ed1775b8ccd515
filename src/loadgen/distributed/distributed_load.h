#pragma once
// A load that several ranks send together.

#include <optional>
#include <vector>

#include "loadgen/distributed/membership.h"
#include "loadgen/distributed/merge.h"
#include "loadgen/generator/generator.h"

namespace tokenpace::distributed {

// One result's load, as rank 0 sees it: its own share and the others', merged. When a rank is lost
// the rest stop too, since they would be measuring a lighter load than the one asked for.
class DistributedLoad final : public loadgen::Load {
 public:
  DistributedLoad(Membership& membership, std::int64_t result, loadgen::LoadPlan own,
                  loadgen::SharedLimits shared_limits);
  ~DistributedLoad() override;

  void start_round(std::optional<std::int64_t> tasks) override;
  void end_round() override;
  void cancel() override;
  loadgen::PollResult poll(Duration patience) override;

  void halt(StopReason why);

 private:
  enum class Stage : std::uint8_t { resting, connecting, sending };
  struct RankState {
    bool connected = false;
    loadgen::PollResult last;  // less its records
  };

  void tell(CommandKind verb);
  void start_when_connected();
  void take(std::int64_t rank, loadgen::PollResult polled);
  void note_losses();
  [[nodiscard]] loadgen::PollResult totals() const;
  [[nodiscard]] std::vector<Warning> notes() const;
  [[nodiscard]] bool is_lost(std::int64_t rank) const;

  Membership& membership_;
  std::int64_t result_;
  loadgen::LoadPlan plan_;
  std::atomic<std::int64_t> own_ids_ = 0;
  loadgen::SharedLimits shared_limits_;
  std::optional<loadgen::Generator> own_;
  std::vector<RankState> rank_states_;  // by rank
  Merge merge_;
  Stage stage_ = Stage::resting;
  std::optional<std::int64_t> tasks_;
  std::optional<StopReason> halted_;
};

}  // namespace tokenpace::distributed
