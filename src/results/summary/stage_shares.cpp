#include "results/summary/stage_shares.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

#include "base/units.h"
#include "model/api.h"
#include "results/summary/critical_path.h"
#include "results/summary/stage_owners.h"

namespace tokenpace::results {
namespace {

std::int64_t band_of_wait(double ms) { return std::llround(std::log1p(ms) * 100); }

}  // namespace

std::uint32_t StageLog::place_of(std::string_view name) {
  if (const auto found = places_.find(name); found != places_.end()) return found->second;
  if (names_.size() >= most_names && name != untimed_stage) name = "(other stages)";
  const auto [place, added] = places_.emplace(name, static_cast<std::uint32_t>(names_.size()));
  if (added) names_.push_back({.text = place->first});
  return place->second;
}

void StageLog::add(const Record& record) {
  const std::optional<double> wait_ms = staged_wait_ms(record);
  if (!(wait_ms >= 0)) return;
  const std::vector<Stage> stages =
      record.stages ? parse_stages(*record.stages) : std::vector<Stage>{};
  // A task with no span inside, such as one that a cache answered, is still among its kind's.
  if (stages.empty() && record.api != task_api) return;

  std::vector<std::uint32_t> places;
  std::map<std::uint32_t, double> times;
  for (const std::size_t owner : stage_owners(stages)) {
    const Stage& stage = stages[owner];
    const std::uint32_t place = places.emplace_back(place_of(stage.name));
    if (stage.background || !times.emplace(place, 0).second) continue;
    names_[place].starts_us += std::llround(stage.start_ms * 1e3);
    ++names_[place].starts;
  }
  for (const PathSegment& segment : critical_path(stages, *wait_ms))
    times[segment.stage ? places[*segment.stage] : place_of(untimed_stage)] += segment.ms;
  const Turn& turn = turns_.emplace_back(
      Turn{record.id, parts_.size(), wait_ms, static_cast<std::uint32_t>(times.size())});
  for (const auto& [name, ms] : times) parts_.push_back({name, std::optional(ms)});

  const auto keep_in = [&](StagedWait& kept) {
    kept = {record.id, record.started_at, *wait_ms, record.stages.value_or("[]")};
  };
  const auto [example, added] = examples_.try_emplace(band_of_wait(turn.wait_ms));
  if (added || record.id < example->second.id) keep_in(example->second);
  if (turns_.size() == 1 ||
      std::pair(*wait_ms, -record.id) > std::pair(slowest_.wait_ms, -slowest_.id))
    keep_in(slowest_);
}

std::optional<StageShares> StageLog::shares(double tail_percent) const {
  if (names_.size() == places_.count(untimed_stage)) return std::nullopt;
  std::vector<Turn> turns(turns_.begin(), turns_.end());
  std::ranges::sort(turns, std::greater(), [](const Turn& turn) {
    return std::pair<double, std::int64_t>(turn.wait_ms, turn.id);
  });
  StageShares found{.turns = std::ssize(turns),
                    .tail_turns = std::clamp<std::int64_t>(
                        std::llround(std::ceil(to_millionths(static_cast<double>(turns.size()) *
                                                             (100 - tail_percent) / 100))),
                        1, std::ssize(turns)),
                    .stages = std::vector<StageShare>(names_.size()),
                    .typical = examples_.at(band_of_wait(turns[turns.size() / 2].wait_ms)),
                    .slowest = slowest_};
  const auto average = [&](std::int64_t count, double StageShare::* mean, double StageShare::* sd) {
    std::vector<double> squares(names_.size());
    double total_ms = 0;
    for (const Turn& turn : std::span(turns).first(count)) {
      total_ms += turn.wait_ms;
      for (std::size_t i = turn.first_part; i < turn.first_part + turn.parts; ++i) {
        found.stages[parts_[i].name].*mean += parts_[i].ms;
        squares[parts_[i].name] += parts_[i].ms * parts_[i].ms;
      }
    }
    const auto n = static_cast<double>(count);
    for (std::size_t i = 0; StageShare & share : found.stages) {
      share.*mean /= n;
      share.*sd = std::sqrt(std::max((squares[i++] / n) - (share.*mean * share.*mean), 0.0));
    }
    return total_ms / n;
  };
  found.mean_ms = average(found.turns, &StageShare::mean_ms, &StageShare::mean_sd_ms);
  found.tail_ms = average(found.tail_turns, &StageShare::tail_ms, &StageShare::tail_sd_ms);
  for (std::size_t i = 0; const Name& name : names_) {
    StageShare& share = found.stages[i++];
    share.name = name.text;
    share.turns = name.starts;
    share.start_ms = static_cast<double>(name.starts_us) / 1e3 /
                     static_cast<double>(std::max<std::int64_t>(name.starts, 1));
  }
  std::ranges::sort(found.stages, {}, [](const StageShare& share) {
    return std::tuple(share.name == untimed_stage, share.start_ms, share.name);
  });
  return found;
}

}  // namespace tokenpace::results
