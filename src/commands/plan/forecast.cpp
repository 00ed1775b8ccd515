#include "commands/plan/forecast.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/lists.h"
#include "commands/plan/replica.h"

namespace tokenpace::plan {
namespace {

using results::Verdict;

constexpr double risk_at_each_end = 0.05, sigmas_for_that_risk = 1.645;
constexpr double failure_ms = 1e12;

double Outcome::* figure_for(Metric metric) {
  if (metric == Metric::ttft) return &Outcome::ttft_ms;
  if (metric == Metric::ttfo) return &Outcome::ttfo_ms;
  return metric == Metric::tpot || metric == Metric::tps ? &Outcome::tpot_ms : &Outcome::total_ms;
}

double limit_ms_of(const Clause& clause) {
  if (clause.metric == Metric::success) return failure_ms / 2;
  return clause.metric == Metric::tps ? 1e3 / clause.limit : clause.limit;
}

std::vector<double> values_in(const Simulated& simulated, double Outcome::* figure,
                              bool with_failures) {
  return results::values_of(simulated.outcomes, [&](const Outcome& each) {
    if (each.*figure != never) return each.*figure;
    return with_failures ? failure_ms : NAN;
  });
}

double percentile_in(const Simulated& simulated, double Outcome::* figure, double percent,
                     bool with_failures) {
  std::vector<double> values = values_in(simulated, figure, with_failures);
  return values.empty() ? 0 : stats::select_percentile(values, percent);
}

// The least from 1 to `most` for which it holds, given that it holds for every greater one.
std::optional<std::int64_t> least_where(std::int64_t guess, std::int64_t most, const auto& holds) {
  std::int64_t fails = 0;
  std::int64_t works = std::clamp<std::int64_t>(guess, 1, most);
  for (std::int64_t step = 1; !holds(works); step *= 3) {
    if (works == most) return std::nullopt;
    fails = std::exchange(works, std::min(works + step, most));
  }
  for (std::int64_t step = 1; works - fails > 1; step *= 3) {
    const std::int64_t next = std::max(works - step, (fails + works) / 2);
    (holds(next) ? works : fails) = next;
  }
  return works;
}

results::Distribution measured_in(const Traffic& traffic, auto figure) {
  return results::distribution_of(results::sorted_values(
      traffic.requests,
      [&](const Request& each) { return each.ok && !each.beside ? figure(each) : NAN; }));
}

}  // namespace

bool Reproduction::is_close() const {
  const auto fits = [](const results::Distribution& real, const results::Distribution& made,
                       int percent) {
    constexpr double leeway = 1.3, leeway_ms = 5;
    const results::Percentile& own = made.at(percent);
    const double ms = real.at(percent).value;
    return made.n > 0 &&
           ms > std::min(own.interval.low.value_or(0), (own.value / leeway) - leeway_ms) &&
           ms < std::max(own.interval.high.value_or(never), (own.value * leeway) + leeway_ms);
  };
  return std::ranges::all_of(std::array{50, 95}, [&](int percent) {
    return fits(ttft_ms, forecast.ttft_ms, percent) && fits(total_ms, forecast.total_ms, percent);
  });
}

bool Forecaster::can_judge(const Clause& clause) {
  return clause.metric != Metric::gap && clause.metric != Metric::task &&
         clause.metric != Metric::stall;
}

// A server that was never seen full may have no more slots than were seen in use, or no limit.
Assumptions Forecaster::assumptions_for(Lean lean) const {
  constexpr double least_error = 0.03, most_misfit = 0.25;
  double variance = std::pow(least_error, 2) + std::pow(model_.speed_error, 2);
  for (const double misfit : misfits_)
    variance +=
        std::pow(std::min(std::abs(misfit), most_misfit), 2) / static_cast<double>(misfits_.size());
  const double margin = std::exp(sigmas_for_that_risk * std::sqrt(variance));
  Assumptions assumptions = assumptions_of(model_);
  if (!model_.slots && lean > Lean::hopeful) assumptions.slots = model_.most_at_once;
  if (lean == Lean::quick) assumptions.slowness = 1 / margin;
  if (lean != Lean::slow) return assumptions;
  assumptions.slowness = margin;
  assumptions.slots = model_.slots.value_or(model_.often_generating);
  // Nor need it have more memory than it was seen to use.
  if (model_.knows_first_tokens)
    assumptions.memory_tokens = std::min(assumptions.memory_tokens, model_.most_tokens_held);
  return assumptions;
}

const Simulated& Forecaster::simulated(const Scenario& scenario, Lean lean) {
  if (lean == Lean::hopeful && model_.slots) lean = Lean::likely;
  const std::tuple key(scenario.scale, scenario.replicas, scenario.with, scenario.once, lean);
  if (!done_.contains(key))
    done_[key] = simulate(traffic_, model_, scenario, assumptions_for(lean), clauses_);
  return done_[key];
}

// Three errors are taken to be independent: of the server's speed, of a recording and a future that
// each hold only so many requests, and of the model's form.
stats::Interval Forecaster::interval_of(const Scenario& scenario, double Outcome::* figure,
                                        double percent, bool with_failures) {
  const auto at = [&](Lean lean) {
    return std::max(percentile_in(simulated(scenario, lean), figure, percent, with_failures), 1e-3);
  };
  const auto end = [&](Lean centre, Lean extreme, double sign) -> std::optional<double> {
    const Simulated& run = simulated(scenario, centre);
    std::vector<double> values = values_in(run, figure, with_failures);
    if (values.empty()) return std::nullopt;
    const double middle = at(centre);
    const double cluster =
        stats::cluster_size(map_to_vector(values, [&](double ms) { return ms > middle; }));
    const double loops =
        static_cast<double>(run.outcomes.size()) / static_cast<double>(traffic_.requests.size());
    stats::sort(values);
    const stats::Interval sampled =
        stats::percentile_interval(values, percent, cluster * (loops + 1), risk_at_each_end);
    // A burst of slow requests may leave too few to bound a percentile. The extremes stand in.
    const bool too_few = traffic_.judged() * std::min(percent, 100 - percent) < 300;
    const std::optional<double> bound = sign < 0 ? sampled.low : sampled.high;
    if (!bound && too_few) return std::nullopt;
    const auto beyond = [&](double ms) {
      return std::max(sign * std::log(std::max(ms, 1e-3) / middle), 0.0);
    };
    const double of_form = percent == 50 ? 0.02 : 0.06;
    return middle * std::exp(sign * std::hypot(beyond(at(extreme)),
                                               beyond(bound.value_or(sign < 0 ? values.front()
                                                                              : values.back())),
                                               of_form));
  };
  return {end(Lean::hopeful, Lean::quick, -1), end(Lean::likely, Lean::slow, 1)};
}

results::Distribution Forecaster::distribution_for(const Scenario& scenario,
                                                   double Outcome::* figure) {
  std::vector<double> values = values_in(simulated(scenario, Lean::likely), figure, false);
  stats::sort(values);
  results::Distribution found = results::distribution_of(values);
  for (results::Percentile& each : found.percentiles)
    each.interval = interval_of(scenario, figure, each.percent, false);
  return found;
}

bool Forecaster::meets(const Scenario& scenario, Lean lean) {
  const Simulated& run = simulated(scenario, lean);
  return !run.overloaded && std::ranges::all_of(clauses_, [&](const Clause& clause) {
    return !can_judge(clause) || percentile_in(run, figure_for(clause.metric), clause.percentile,
                                               true) <= limit_ms_of(clause);
  });
}

Verdict Forecaster::verdict_on(const Scenario& scenario) {
  if (simulated(scenario, Lean::quick).overloaded) return Verdict::fail;
  Verdict verdict = simulated(scenario, Lean::slow).overloaded ? Verdict::undecided : Verdict::pass;
  for (const Clause& clause : clauses_) {
    if (!can_judge(clause) ||
        values_in(simulated(scenario, Lean::likely), figure_for(clause.metric), true).empty())
      continue;
    const auto [low, high] =
        interval_of(scenario, figure_for(clause.metric), clause.percentile, true);
    if (low > limit_ms_of(clause)) return Verdict::fail;
    if (!high || *high > limit_ms_of(clause)) verdict = Verdict::undecided;
  }
  if (verdict != Verdict::pass || scenario.once || traffic_.users) return verdict;
  // The recording may have fallen in a quiet spell, and near a limit that matters much.
  constexpr double sigmas_to_be_sure = 3;
  Scenario busier = scenario;
  busier.scale *= 1 + (sigmas_to_be_sure / std::sqrt(traffic_.judged()));
  return meets(busier, Lean::slow) ? verdict : Verdict::undecided;
}

Forecast Forecaster::forecast(const Scenario& scenario) {
  constexpr double most_apart = 1.25;
  const Simulated& likely = simulated(scenario, Lean::likely);
  const Simulated& hopeful = simulated(scenario, Lean::hopeful);
  Forecast found{.scenario = scenario,
                 .ttft_ms = distribution_for(scenario, &Outcome::ttft_ms),
                 .total_ms = distribution_for(scenario, &Outcome::total_ms),
                 .overloaded = likely.overloaded && hopeful.overloaded,
                 .usd_per_request = likely.usd_per_request,
                 .cached_share = likely.cached_share,
                 .hit_share = likely.hit_share,
                 .hedged_share = likely.hedged_share};
  found.vague = found.ttft_ms.at(95).value >
                most_apart * percentile_in(hopeful, &Outcome::ttft_ms, 95, false);
  found.failed_share = 1 - (static_cast<double>(found.total_ms.n) /
                            static_cast<double>(std::max<std::size_t>(
                                values_in(likely, &Outcome::total_ms, true).size(), 1)));
  if (clauses_.empty()) return found;
  found.verdict = verdict_on(scenario);
  const auto is_seen = [&](const Clause& clause) {
    return can_judge(clause) && !values_in(likely, figure_for(clause.metric), false).empty();
  };
  if (found.verdict == Verdict::pass && !std::ranges::all_of(clauses_, is_seen))
    found.verdict = Verdict::undecided;
  return found;
}

Reproduction Forecaster::reproduce(const Traffic& measured, std::string load) {
  Reproduction found{
      std::move(load), std::ssize(measured.requests),
      measured_in(measured,
                  [](const Request& each) { return each.ttft_ms.value_or(each.ended_ms); }),
      measured_in(measured, [](const Request& each) { return each.ended_ms; }),
      Forecaster(measured, model_, measured.conditions.parsed_budget().value_or(Budget{}).clauses)
          .forecast({.replicas = std::ssize(measured.targets), .once = true})};
  if (found.total_ms.n > 0 && found.forecast.total_ms.n > 0)
    misfits_.push_back(std::log(found.forecast.total_ms.median() / found.total_ms.median()));
  done_.clear();
  return found;
}

Needed Forecaster::replicas_needed(Scenario scenario) {
  const auto least = [&](std::int64_t guess, auto holds) {
    return least_where(guess, most_replicas, [&](std::int64_t replicas) {
      scenario.replicas = replicas;
      return holds();
    });
  };
  // With as good as no load, it shows at once whether any number will do.
  if (!meets({scenario.scale, most_replicas, scenario.with}, Lean::quick)) return {};
  const auto likely = least(std::llround(scenario.scale * static_cast<double>(scenario.replicas)),
                            [&] { return meets(scenario, Lean::likely); });
  const auto hopeful = least(likely.value_or(1), [&] { return meets(scenario, Lean::hopeful); });
  Needed needed{likely == hopeful ? likely : std::nullopt,
                least(hopeful.value_or(1), [&] { return verdict_on(scenario) != Verdict::fail; })};
  const auto surely = [&] { return verdict_on(scenario) == Verdict::pass; };
  if (likely && verdict_on({scenario.scale, most_replicas, scenario.with}) == Verdict::pass) {
    // Chance can leave one number undecided between two that pass, which a search would trip on.
    scenario.replicas = *likely;
    while (scenario.replicas < std::min(*likely + 4, most_replicas) && !surely())
      ++scenario.replicas;
    needed.high = surely() ? scenario.replicas : least(scenario.replicas, surely);
  }
  return needed;
}

bool Forecaster::may_take_more(Scenario scenario) {
  scenario.scale *= 1.15;
  return !model_.slots && meets(scenario, Lean::hopeful);
}

std::optional<double> Forecaster::headroom(Scenario scenario) {
  // In steps of 2%, down from the greatest scale.
  constexpr double step = 1.02;
  const auto steps_to = [](double scale) {
    return std::llround(std::log(most_scale / scale) / std::log(step)) + 1;
  };
  const auto scale_at = [](std::int64_t steps) {
    return most_scale / std::pow(step, static_cast<double>(steps - 1));
  };
  std::int64_t fails = 0;
  std::int64_t works = steps_to(least_scale) + 1;
  while (works - fails > 1) {
    const std::int64_t middle = (fails + works) / 2;
    scenario.scale = scale_at(middle);
    (meets(scenario, Lean::likely) ? works : fails) = middle;
  }
  return works <= steps_to(least_scale) ? std::optional(scale_at(works)) : std::nullopt;
}

}  // namespace tokenpace::plan
