#pragma once
#include <optional>
#include <vector>

#include "loadgen/distributed/membership.h"
#include "loadgen/distributed/merge.h"
#include "loadgen/generator/generator.h"

namespace tokenpace::crew {

// One result's load, as rank 0 sees it: its own share and the others', merged. When a rank is lost
// the rest stop too, since they would be measuring a lighter load than the one asked for.
class JointLoad final : public Load {
 public:
  JointLoad(Roster& roster, std::int64_t result, LoadPlan own, Ledger ledger);
  ~JointLoad() override;

  void start_round(std::optional<std::int64_t> tasks) override;
  void end_round() override;
  void cancel() override;
  Harvest harvest(Duration patience) override;

  void halt(Ending why);

 private:
  enum class Stage : std::uint8_t { resting, connecting, sending };
  struct Hand {
    bool connected = false;
    Harvest last;  // less its records
  };

  void tell(Verb verb);
  void start_when_connected();
  void take(std::int64_t rank, Harvest harvest);
  void note_losses();
  [[nodiscard]] Harvest totals() const;
  [[nodiscard]] std::vector<Warning> notes() const;
  [[nodiscard]] bool is_lost(std::int64_t rank) const;

  Roster& roster_;
  std::int64_t result_;
  LoadPlan plan_;
  std::atomic<std::int64_t> own_ids_ = 0;
  Ledger ledger_;
  std::optional<Generator> own_;
  std::vector<Hand> hands_;  // by rank
  Merge merge_;
  Stage stage_ = Stage::resting;
  std::optional<std::int64_t> tasks_;
  std::optional<Ending> halted_;
};

}  // namespace tokenpace::crew
