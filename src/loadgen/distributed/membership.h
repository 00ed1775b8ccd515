#pragma once
// Rank 0's view of the other ranks: who has joined, what they have reported, and who was lost.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "loadgen/distributed/messages.h"
#include "loadgen/distributed/settings.h"

namespace tokenpace::distributed {

// "rank 3", or "ranks 0 to 2 and 5". `ranks` must be sorted.
std::string ranks_text(const std::vector<std::int64_t>& ranks);

class Membership {
 public:
  explicit Membership(Settings settings);
  ~Membership();  // dismisses the ranks

  // Waits for all ranks, and checks that they have the same settings. False where it was
  // interrupted. Throws Error.
  bool gather(const std::string& terms);

  void tell(std::int64_t ranks, const RankCommand& command);  // to those below `ranks`
  void listen(Duration patience);
  using Reports = std::vector<std::pair<std::int64_t, Report>>;  // with their ranks
  Reports take_reports(std::int64_t result);

  struct Member {
    std::string host;
    bool joined = false;
    std::optional<std::string> lost;  // why
    bool interrupted = false;         // and then it sent all that it had
  };
  [[nodiscard]] const Member& member(std::int64_t rank) const { return members_.at(rank); }
  [[nodiscard]] std::string name(std::int64_t rank) const;  // "rank 2 (its host)"

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Epoch& clock() const { return clock_; }
  [[nodiscard]] std::int64_t ahead_us() const { return ahead_us_; }
  [[nodiscard]] Duration notice() const;  // time for a command to reach them all

 private:
  void take(std::int64_t rank, Report report);
  void check_silences();
  void check_gathering(Instant since);
  std::vector<std::int64_t> absent();

  Settings settings_;
  MessageBus bus_;
  Epoch clock_;
  std::int64_t ahead_us_ = 0;
  Duration longest_round_trip_{};
  std::string terms_;
  bool gathered_ = false;
  std::vector<Member> members_;
  std::map<std::int64_t, Reports> reports_;  // by result
};

}  // namespace tokenpace::distributed
