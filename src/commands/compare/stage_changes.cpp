#include "commands/compare/stage_changes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "stats/tails.h"

namespace tokenpace::compare {
namespace {

using results::StageShare, results::StageShares;

// The members that hold the figures of all the tasks, or of the slowest.
struct Part {
  std::int64_t StageShares::* count;
  double StageShares::* whole_ms;
  double StageShare::* ms;
  double StageShare::* sd_ms;
};
constexpr Part of_all{&StageShares::turns, &StageShares::mean_ms, &StageShare::mean_ms,
                      &StageShare::mean_sd_ms};
constexpr Part of_tail{&StageShares::tail_turns, &StageShares::tail_ms, &StageShare::tail_ms,
                       &StageShare::tail_sd_ms};

struct StageTest {
  const StageShares &before, &after;
  double margin, risk;

  // A stage also comes onto the path when one beside it gets faster, so the whole must have risen.
  [[nodiscard]] StageChange::Times times_of(const StageShare& a, const StageShare& b,
                                            const Part& part) const {
    constexpr double least_share_of_rise = 0.2;
    constexpr double fewest = 5;
    StageChange::Times times{a.*part.ms, b.*part.ms};
    const auto n = static_cast<double>(before.*part.count);
    const auto m = static_cast<double>(after.*part.count);
    const double whole_rise_ms = after.*part.whole_ms - before.*part.whole_ms;
    if (std::min(n, m) < fewest || whole_rise_ms <= 0) return times;
    const double error_ms =
        std::hypot(a.*part.sd_ms / std::sqrt(n - 1), b.*part.sd_ms / std::sqrt(m - 1));
    times.slower =
        times.rise_ms() >
        std::max({stats::student_t(risk, std::min(n, m) - 1) * error_ms, margin * times.before_ms,
                  least_share_of_rise * whole_rise_ms, 0.01 * before.*part.whole_ms});
    return times;
  }

  [[nodiscard]] bool is_only_in(const StageShares& side, const StageShare& own,
                                const StageShare& other) const {
    const double share =
        static_cast<double>(side.turns) / static_cast<double>(before.turns + after.turns);
    return other.turns == 0 && std::pow(share, static_cast<double>(own.turns)) < risk;
  }
};

}  // namespace

std::vector<StageChange> stage_changes(const StageShares& before, const StageShares& after,
                                       double margin) {
  std::map<std::string, std::pair<StageShare, StageShare>> by_name;
  for (const StageShare& share : before.stages) by_name[share.name].first = share;
  for (const StageShare& share : after.stages) by_name[share.name].second = share;
  const StageTest test{before, after, margin, 0.01 / static_cast<double>(by_name.size())};
  std::vector<StageChange> changes;
  for (const auto& [name, shares] : by_name) {
    const auto& [a, b] = shares;
    changes.push_back({name, test.times_of(a, b, of_all), test.times_of(a, b, of_tail),
                       test.is_only_in(after, b, a), test.is_only_in(before, a, b)});
  }
  std::ranges::sort(changes, {}, [](const StageChange& change) {
    return std::pair<double, std::string_view>(-change.mean.rise_ms(), change.name);
  });
  return changes;
}

const StageChange* slower_stage(const std::vector<StageChange>& stages,
                                StageChange::Times StageChange::* times) {
  const auto most = std::ranges::max_element(stages, {}, [&](const StageChange& stage) {
    return std::pair((stage.*times).slower, (stage.*times).rise_ms());
  });
  return most != stages.end() && ((*most).*times).slower ? &*most : nullptr;
}

}  // namespace tokenpace::compare
