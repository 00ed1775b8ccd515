#include "commands/explain/stages.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "base/units.h"
#include "commands/explain/stage_advice.h"
#include "commands/explain/stage_spans.h"
#include "commands/explain/stage_waits.h"
#include "llm/client/turn_reader.h"
#include "results/summary/summary.h"

namespace tokenpace::explain {
namespace {

using results::StageShare, results::StageShares;

// Stages side by side take turns on the path, so their noise is added and not pooled.
std::vector<std::string> leading_stages(std::vector<StageShare> stages, std::int64_t turns,
                                        auto figure, double StageShare::* sd) {
  constexpr double least_lead = 0.05;
  if (stages.empty()) return {};
  std::ranges::sort(stages, std::ranges::greater{}, figure);
  const auto degrees = static_cast<double>(std::max<std::int64_t>(turns - 1, 1));
  const double sigmas = 2 + (4 / degrees);  // about Student's t, at 95%
  const StageShare& first = stages.front();
  std::vector<std::string> names;
  for (const StageShare& stage : stages) {
    const double noise = sigmas * (first.*sd + stage.*sd) / std::sqrt(degrees);
    const double lead = std::invoke(figure, first) - std::invoke(figure, stage);
    // Among a few turns the noise can exceed the whole lead, but a small stage is still no rival.
    const bool close = lead <= std::max(noise, least_lead * std::invoke(figure, first)) &&
                       lead <= 0.75 * std::invoke(figure, first);
    if (names.empty() || close) names.push_back(stage.name);
  }
  return names;
}

std::vector<Turn> turns_of(const Phase& phase, const StageShares& shares) {
  const double percent =
      100 - (100 * static_cast<double>(shares.tail_turns) / static_cast<double>(shares.turns));
  const double least_ms = slowest_of(phase.waits, percent).back().wait_ms();
  std::vector<Turn> turns;
  for (const Wait& wait : phase.waits)
    turns.emplace_back(wait).in_tail = wait.wait_ms() >= least_ms;
  return turns;
}

// Those that are blamed, and the largest of the rest.
std::vector<std::string> stages_to_split(const StageBlame& blame) {
  constexpr std::size_t most = 16;
  std::vector<StageShare> shares = blame.shares.stages;
  std::ranges::sort(shares, std::ranges::greater{}, &StageShare::mean_ms);
  shares.resize(std::min(shares.size(), most));
  std::vector<std::string> names = map_to_vector(shares, &StageShare::name);
  if (!blame.for_the_tail.empty()) add_once(names, blame.for_the_tail.front());
  return names;
}

std::vector<Wait> calls_on_the_path(std::span<const Turn> turns, const Conditions& stage,
                                    bool tail_only) {
  std::vector<Wait> calls;
  for (const Turn& turn : turns) {
    if (tail_only && !turn.in_tail) continue;
    std::set<std::size_t> places;
    for (const results::PathSegment& segment : turn.path) {
      if (segment.stage && turn.stages[turn.owners[*segment.stage]].name == stage.target)
        places.insert(turn.owners[*segment.stage]);
    }
    for (const std::size_t place : places)
      calls.push_back(wait_of(turn.stages[place], stage.operation(), turn.whole));
  }
  return calls;
}

// From the mean of its calls to its mean in a turn, which may have it on the path once, never or
// many times.
Split scaled_to(Split split, double ms) {
  for (std::optional<double>& part : split.parts_ms) {
    if (part) *part *= split.wait_ms > 0 ? ms / split.wait_ms : 0;
  }
  split.wait_ms = ms;
  return split;
}

StageParts parts_of(const StageShare& share, const Explanation& calls,
                    std::span<const Phase> phases, const Phase& focus,
                    std::span<const Turn> turns) {
  const WaitModel model(phases, focus.streams());
  const auto or_all = [&](const std::vector<Wait>& some) {
    return some.empty() ? focus.waits : some;
  };
  const std::vector<Wait> usual = or_all(calls_on_the_path(turns, calls.conditions, false));
  const std::vector<Wait> slow = or_all(calls_on_the_path(turns, calls.conditions, true));
  StageParts parts{share.name, calls.conditions.api,
                   scaled_to(model.split(usual, focus.waits), share.mean_ms),
                   scaled_to(model.split_tail(slow, focus.waits, calls.percent), share.tail_ms)};
  for (Split* split : {&parts.mean, &parts.tail}) drop_unrecorded_parts(*split, focus);
  return parts;
}

// Each part over all the stages. What was not split counts under `other`.
Split sum_of(std::span<const StageParts> stages, Split StageParts::* which, std::int64_t turns,
             double wait_ms) {
  Split sum{.requests = turns, .wait_ms = wait_ms};
  double left_ms = wait_ms;
  for (const Part part : all_parts) {
    double largest_ms = -1;
    for (const StageParts& stage : stages) {
      const Split& split = stage.*which;
      if (part == Part::other || !split.knows(part)) continue;
      sum.set(part, sum.ms(part) + split.ms(part),
              split.ms(part) > largest_ms ? split.basis(part) : sum.basis(part));
      largest_ms = std::max(largest_ms, split.ms(part));
    }
    left_ms -= sum.ms(part);
  }
  sum.set(Part::other, std::max(left_ms, 0.0), Basis::inferred);
  return sum;
}

// The names of the stages that are wrappers more often than not.
std::set<std::string> wrappers_in(std::span<const Turn> turns) {
  std::map<std::string_view, std::int64_t> votes;
  for (const Turn& turn : turns) {
    const std::vector<bool> wrappers = turn.wrappers();
    for (std::size_t i = 0; i < wrappers.size(); ++i)
      votes[turn.stages[i].name] += wrappers[i] ? 1 : -1;
  }
  std::set<std::string> names;
  for (const auto& [name, vote] : votes) {
    if (vote > 0) names.emplace(name);
  }
  return names;
}

void add_stage_limits(Explanation& found, const Phase& focus, std::span<const Explanation> calls) {
  const StageBlame& blame = *found.stages;
  const std::string noun = found.noun();
  if (focus.halvings > 0) {
    found.limits.push_back(
        fmt::format("The stages' times are of every {}. Their parts and the savings are from a "
                    "random {}.",
                    noun, count_of(std::ssize(focus.waits), noun)));
  }
  if (detecting_stage(found) == llm::response_stage) {
    found.limits.emplace_back(
        "The server did not say when the turn ended, so the response includes its wait for that. "
        "Compare a run with --turn-detection manual.");
  }
  if (focus.first_chunks && std::ranges::any_of(calls, [](const Explanation& each) {
        return each.mean.knows(Part::generation);
      })) {
    found.limits.emplace_back(
        "Spans of this run time a reply's first chunk, which may hold no token. Some of the wait "
        "for the first token may therefore count as generating the reply.");
  }
  const std::string& blamed = blame.for_the_mean.front();
  const auto own = std::ranges::find(
      calls, blamed, [](const Explanation& each) { return each.conditions.target; });
  if (blamed == llm::end_of_turn_stage || blamed == llm::leading_silence_stage) return;
  if (own != calls.end()) {
    for (const std::string& limit : own->limits)
      found.limits.push_back(fmt::format("In {}: {}", blamed, limit));
  } else if (blamed == untimed_stage) {
    found.limits.emplace_back("No stage covers the untimed part. Add a span for what runs then.");
  } else if (blame.wrappers.contains(blamed)) {
    found.limits.push_back(fmt::format(
        "No inner span covers this time in {}. Add a span for what runs then.", blamed));
  } else if (std::ranges::count(blame.spans, blamed, &StageSpans::name) > 0) {
    found.limits.push_back(fmt::format(
        "Only the length of the requests in {} is known. Their server's spans would split it.",
        blamed));
  } else {
    found.limits.push_back(
        fmt::format("Only the length of {} is known. Spans inside it would split it.", blamed));
  }
}

}  // namespace

bool StageBlame::looks_into(const std::string& stage) const {
  return std::ranges::find(for_the_mean, stage) - for_the_mean.begin() <
             std::min<std::ptrdiff_t>(std::ssize(for_the_mean), 2) ||
         (for_the_tail.size() == 1 && for_the_tail.front() == stage);
}

std::vector<std::string> blame_for_the_mean(const StageShares& shares) {
  return leading_stages(shares.stages, shares.turns, &StageShare::mean_ms, &StageShare::mean_sd_ms);
}

std::vector<std::string> blame_for_the_tail(const StageShares& shares) {
  constexpr double least_tail = 1.1;
  if (shares.tail_turns < fewest_for_a_tail || shares.tail_ms < least_tail * shares.mean_ms)
    return {};
  return leading_stages(
      shares.stages, shares.tail_turns,
      [](const StageShare& stage) { return stage.tail_ms - stage.mean_ms; },
      &StageShare::tail_sd_ms);
}

void explain_stages(Explanation& found, std::span<const Phase> turns, const Phase& focus,
                    std::span<const Phase> others) {
  const StageShares& shares = *focus.shares;
  StageBlame& blame = found.stages.emplace(StageBlame{.shares = shares,
                                                      .for_the_mean = blame_for_the_mean(shares),
                                                      .for_the_tail = blame_for_the_tail(shares),
                                                      .failed = focus.failed_stages,
                                                      .unfinished = focus.unfinished});
  if (!found.knows_tail()) blame.for_the_tail.clear();
  const std::vector<Turn> sample = turns_of(focus, shares);
  blame.wrappers = wrappers_in(sample);
  const std::vector<std::string> names = stages_to_split(blame);
  const auto phases = stage_phases(names, turns, others);
  std::vector<Explanation> calls;
  for (const StageShare& share : shares.stages) {
    const auto own = phases.find(share.name);
    if (own == phases.end()) {
      const bool wanted = std::ranges::count(names, share.name) > 0;
      if (auto spans = wanted ? spans_inside(share, sample) : std::nullopt)
        blame.spans.push_back(std::move(*spans));
      continue;
    }
    const Phase& own_focus = own->second.at(&focus - turns.data());
    if (own_focus.waits.empty()) continue;
    calls.push_back(explain_calls(own->second, {&own_focus}, found.percent));
    blame.parts.push_back(parts_of(share, calls.back(), own->second, own_focus, sample));
  }
  found.mean = sum_of(blame.parts, &StageParts::mean, shares.turns, shares.mean_ms);
  found.tail = sum_of(blame.parts, &StageParts::tail, shares.tail_turns, shares.tail_ms);
  add_stage_limits(found, focus, calls);
  found.advice = advise_on_stages(found, sample, calls);
}

}  // namespace tokenpace::explain
