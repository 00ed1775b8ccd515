#pragma once
// How the waits of a result's turns or tasks divide among their stages.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/summary/sample.h"

namespace tokenpace::results {

// Times on the critical path, where a turn without the stage counts as 0.
struct StageShare {
  std::string name;
  double mean_ms = 0, tail_ms = 0;
  double mean_sd_ms = 0, tail_sd_ms = 0;  // between turns
  double start_ms = 0;                    // the mean, of the turns that have it
  std::int64_t turns = 0;                 // that have it
};

// One turn, to be drawn.
struct StagedWait {
  std::int64_t id = 0;
  WallTime started_at;
  double wait_ms = 0;
  std::string stages;  // see parse_stages()
};

struct StageShares {
  std::int64_t turns = 0, tail_turns = 0;  // the tail is those above a percentile
  double mean_ms = 0, tail_ms = 0;         // what the stages add up to
  std::vector<StageShare> stages;          // by their start, and then the time in none
  StagedWait typical, slowest;             // the first is within 1% of the median
};

// Its result does not depend on the order of the records.
class StageLog {
 public:
  static constexpr std::size_t most_names = 1'000;  // the rest are counted as one

  void add(const Record& record);  // It skips one that failed or has no stages.
  [[nodiscard]] std::optional<StageShares> shares(double tail_percent = 95) const;

 private:
  struct Part {
    std::uint32_t name = 0;
    Millis ms;
  };
  struct Turn {
    std::int64_t id = 0;
    std::size_t first_part = 0;
    Millis wait_ms;
    std::uint32_t parts = 0;
  };
  struct Name {
    std::string text;
    std::int64_t starts_us = 0, starts = 0;
  };

  std::uint32_t place_of(std::string_view name);

  std::vector<Name> names_;
  std::map<std::string, std::uint32_t, std::less<>> places_;
  std::deque<Turn> turns_;
  std::deque<Part> parts_;
  std::map<std::int64_t, StagedWait> examples_;  // the first in each 1% of the range of waits
  StagedWait slowest_;
};

}  // namespace tokenpace::results
