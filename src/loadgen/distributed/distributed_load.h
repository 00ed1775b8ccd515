#pragma once
#include <optional>
#include <vector>

#include "loadgen/distributed/membership.h"
#include "loadgen/distributed/merge.h"
#include "loadgen/generator/generator.h"

namespace tokenpace::distributed {

// One result's load, as rank 0 sees it: its own share and the others', merged. When a rank is lost
// the rest stop too, since they would be measuring a lighter load than the one asked for.
class JointLoad final : public loadgen::Load {
 public:
  JointLoad(Roster& roster, std::int64_t result, loadgen::LoadPlan own, loadgen::Ledger ledger);
  ~JointLoad() override;

  void start_round(std::optional<std::int64_t> tasks) override;
  void end_round() override;
  void cancel() override;
  loadgen::Harvest harvest(Duration patience) override;

  void halt(Ending why);

 private:
  enum class Stage : std::uint8_t { resting, connecting, sending };
  struct Hand {
    bool connected = false;
    loadgen::Harvest last;  // less its records
  };

  void tell(Verb verb);
  void start_when_connected();
  void take(std::int64_t rank, loadgen::Harvest harvest);
  void note_losses();
  [[nodiscard]] loadgen::Harvest totals() const;
  [[nodiscard]] std::vector<Warning> notes() const;
  [[nodiscard]] bool is_lost(std::int64_t rank) const;

  Roster& roster_;
  std::int64_t result_;
  loadgen::LoadPlan plan_;
  std::atomic<std::int64_t> own_ids_ = 0;
  loadgen::Ledger ledger_;
  std::optional<loadgen::Generator> own_;
  std::vector<Hand> hands_;  // by rank
  Merge merge_;
  Stage stage_ = Stage::resting;
  std::optional<std::int64_t> tasks_;
  std::optional<Ending> halted_;
};

}  // namespace tokenpace::distributed
