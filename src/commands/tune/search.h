#pragma once
// Which variant to launch next. It has no I/O, and uses only the history, so a search that is given
// an earlier one's history passes over what that has done.
#include <functional>
#include <string>
#include <vector>

#include "commands/tune/tuning.h"
#include "config/recipe.h"

namespace tokenpace::tune {

using Choices = std::vector<std::size_t>;  // for each setting, the place of its option

// "default", or what differs from it: "weights=Q4_0 slots=1".
std::string variant_name(const config::Recipe& recipe, const Choices& choices);

struct SearchPlan {
  TuneRule rule;
  bool evaluations = false;
  bool grid = false;
  std::int64_t rounds = 4;  // of the finals
  std::int64_t leaders = 2;
  bool confirms = false;  // the winner must pass once more, for as long as a pass of bench takes
};

// The most that is still to do.
struct WorkLeft {
  std::int64_t screenings = 0, finals = 0, evaluations = 0, confirmations = 0;

  [[nodiscard]] std::int64_t launches() const { return screenings + finals + confirmations; }
};

struct LaunchRequest {
  Choices choices;
  Launch launch;  // so far only its variant, stage, round and repeat
  bool evaluation = false;
  WorkLeft left;  // this one included
};

// Those that are screened against `base`, which is not among them. Throws Error for too large a
// grid.
std::vector<Choices> variants_around(const config::Recipe& recipe, const Choices& base, bool grid);
std::vector<Choices> default_and_variants(const config::Recipe& recipe, bool grid);
WorkLeft most_work(const config::Recipe& recipe, const SearchPlan& plan);

// `launch` must add to the history, or return false to stop. `command_of` is for the reader.
SearchProgress search(const config::Recipe& recipe, const SearchPlan& plan,
                      const LaunchHistory& history,
                      const std::function<bool(const LaunchRequest&)>& launch,
                      const std::function<std::string(const Choices&)>& command_of);

}  // namespace tokenpace::tune
