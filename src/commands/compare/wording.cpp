#include "commands/compare/wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "model/stage.h"
#include "results/render/labels.h"
#include "results/render/wording.h"
#include "results/summary/budget_split.h"

namespace tokenpace::compare {
namespace {

std::string noun_for(const PairComparison& pair) { return results::noun_of(pair.after.conditions); }

std::string list_of(const PairComparison& pair, const auto& wanted) {
  std::vector<std::string> names;
  for (const Change& change : pair.changes) {
    if (!change.gates || !wanted(change) || repeats_another(change, pair)) continue;
    const double percent = (change.ratio.value() - 1) * 100;
    names.push_back(fmt::format(
        "{} ({}%)", lower(title_of(change.figure, pair)),
        percent < 100 ? fmt::format("{:+.1f}", percent) : "+" + format_number(percent)));
  }
  return join(names, ", ");
}

std::string list_with(const PairComparison& pair, Shift verdict) {
  return list_of(pair, [verdict](const Change& change) { return change.verdict == verdict; });
}

std::string slow_sentence(const results::SlowRequests& slow, const PairComparison& pair) {
  return fmt::format("{} in {} of {}, against {} of {} before.", title_of(slow, pair),
                     format_count(slow.after.slow), count_of(slow.after.of, noun_for(pair)),
                     format_count(slow.before.slow), format_count(slow.before.of));
}

std::string failures_sentence(const PairComparison& pair) {
  const std::string before =
      fmt::format("against {} of {} before", format_count(pair.before.failed),
                  format_count(pair.before.requests));
  if (pair.after.failed == pair.after.requests)
    return fmt::format("Every {} to {} failed, {}.", noun_for(pair), pair.after.conditions.target,
                       before);
  return fmt::format("{} of {} failed, {}.", format_count(pair.after.failed),
                     count_of(pair.after.requests, noun_for(pair)), before);
}

std::string regression_sentence(const PairComparison& pair) {
  std::vector<std::string> parts;
  if (const std::string slower = list_with(pair, Shift::slower); !slower.empty())
    parts.push_back(fmt::format("Slower in {}.", slower));
  if (pair.slow && pair.slow_requests == Shift::slower)
    parts.push_back(slow_sentence(*pair.slow, pair));
  if (pair.failures == Shift::slower) parts.push_back(failures_sentence(pair));
  return join(parts, " ");
}

std::string withheld_sentence(Withheld reason, const PairComparison& pair) {
  switch (reason) {
    case Withheld::too_few:
      return fmt::format(
          "Nothing is shown to be slower, but so few requests can miss a slow tail. Measure more, "
          "with --requests {}.",
          2 * CompareRule::least_requests);
    case Withheld::too_brief:
      return "Nothing is shown to be slower, but so short a time can miss a stall that recurs. "
             "Measure for longer, with --duration 1m.";
    case Withheld::cut_short:
      return "Nothing is shown to be slower, but the measurement was cut short, which drops its "
             "slowest requests. Measure again.";
    case Withheld::stalls_overlap:
      return "Both targets stall at about the same times, and when they alternate each hides a "
             "part of the other's stalls. Load both at once, with --rate.";
    case Withheld::sampled:
      return "A sampler kept some traces more readily than others, so these are no fair sample.";
    case Withheld::unfinished:
      return fmt::format(
          "{} of {} had not finished, and {} of {} before. They may be the slow ones, and are "
          "enough to change the verdict.",
          format_count(pair.after.unfinished), count_of(pair.after.requests, "task"),
          format_count(pair.before.unfinished), format_count(pair.before.requests));
    case Withheld::replaced:
      return "Many tasks were not compared, because each side has a kind that the other lacks. If "
             "one was renamed, compare the two with RUN:NAME.";
    case Withheld::unmatched:
      return "Nothing is shown to be slower, but the second run lacks some of the first run's "
             "results. Measure both with the same flags.";
    case Withheld::easier_replies:
      return "The replies were easier than real ones on one side or both, such as cached or cut "
             "short, so their times cannot be compared. The warnings say what to do.";
    case Withheld::lighter_load:
      return "Nothing is shown to be slower, but the second run had a lighter load. Measure both "
             "with the same flags. To see what more load costs, put the lighter run first.";
    case Withheld::client_overloaded:
      break;
  }
  return "These requests cannot settle it: tokenpace itself fell behind.";
}

bool is_open(const Change& change, const CompareRule& rule) {
  return change.verdict == Shift::undecided && (!rule.gates.empty() || change.figure.percent == 50);
}

std::string undecided_sentence(const PairComparison& pair, const CompareRule& rule) {
  if (pair.withheld) return withheld_sentence(*pair.withheld, pair);
  if (pair.failures == Shift::undecided)
    return failures_sentence(pair) + " That may be chance: measure more requests.";
  if (pair.slow && pair.slow_requests == Shift::undecided) {
    return fmt::format(
        "{} That took {:.0f}% of the time measured, so the target may have frozen: measure for "
        "longer.",
        slow_sentence(*pair.slow, pair), 100 * pair.slow->after.time_share);
  }
  const std::string worse = list_of(
      pair, [](const Change& change) { return change.looks_worse && !change.may_be_drift; });
  const std::string drifted = list_of(pair, [&](const Change& change) {
    return change.may_be_drift && (change.looks_worse || is_open(change, rule));
  });
  const std::string open = list_of(pair, [&](const Change& change) {
    return is_open(change, rule) && !change.looks_worse && !change.may_be_drift;
  });
  std::vector<std::string> parts;
  if (!worse.empty()) parts.push_back(fmt::format("Worse, though it may be chance: {}.", worse));
  if (!drifted.empty())
    parts.push_back(fmt::format("Different, though it may be drift between runs: {}.", drifted));
  if (!open.empty()) {
    parts.push_back(fmt::format("Neither shown to differ nor to be within {:g}%: {}.",
                                rule.tolerance * 100, open));
  }
  if (parts.empty()) return "These requests cannot settle it.";
  const bool apart =
      std::ranges::any_of(pair.changes, [](auto& change) { return change.drift > 0; });
  if (apart && (!drifted.empty() || !pair.requests_needed)) {
    parts.emplace_back(results::is_traced(pair.after.conditions)
                           ? "To rule out drift, compare releases that ran at the same time."
                           : "To rule out drift, give compare two targets to measure alternately.");
  } else if (pair.requests_needed) {
    parts.push_back(fmt::format("About {} on each side would settle it, if the ratios hold.",
                                count_of(*pair.requests_needed, noun_for(pair))));
  } else {
    parts.emplace_back("The change is too close to the tolerance to decide: widen --tolerance.");
  }
  return join(parts, " ");
}

std::string verdict_in_words(const PairComparison& pair, const CompareRule& rule) {
  if (pair.verdict == Shift::slower) return regression_sentence(pair);
  if (pair.verdict == Shift::undecided) return undecided_sentence(pair, rule);
  if (pair.verdict == Shift::same && std::ranges::none_of(pair.changes, &Change::gates))
    return "Speech stalls no more than it did.";
  if (pair.verdict == Shift::same) {
    return fmt::format(
        "{} within {:g}%, and nothing is shown to be slower.",
        rule.gates.empty() ? "The medians are" : "The figures chosen with --metric are",
        rule.tolerance * 100);
  }
  const std::string open =
      list_of(pair, [&](const Change& change) { return is_open(change, rule); });
  return fmt::format("Faster in {}, and nothing is shown to be slower.{}",
                     list_with(pair, Shift::faster),
                     open.empty() ? "" : " Undecided: " + open + ".");
}

std::string stages_sentence(const PairComparison& pair) {
  const auto stage_name = [](const StageChange& stage) {
    return stage.name == untimed_stage ? "the time in no stage" : "\"" + stage.name + "\"";
  };
  const auto slower_in = [&](StageChange::Times StageChange::* times) {
    std::vector<std::string> found;
    for (const StageChange& stage : pair.stages) {
      if (!(stage.*times).slower) continue;
      found.push_back(fmt::format("{} rose from {} to {}", stage_name(stage),
                                  format_ms((stage.*times).before_ms),
                                  format_ms((stage.*times).after_ms)));
    }
    return join(found, ", and ");
  };
  const auto those = [&](bool StageChange::* trait) {
    std::vector<std::string> found;
    for (const StageChange& stage : pair.stages) {
      if (stage.*trait) found.push_back(stage_name(stage));
    }
    return results::few_of(found);
  };
  std::vector<std::string> parts;
  for (const auto& [opening, text] : {std::pair{"On average,", slower_in(&StageChange::mean)},
                                      {"In the slowest 5%,", slower_in(&StageChange::tail)},
                                      {"New stages:", those(&StageChange::is_new)},
                                      {"Stages that are gone:", those(&StageChange::is_gone)}}) {
    if (!text.empty()) parts.push_back(fmt::format("{} {}.", opening, text));
  }
  return join(parts, " ");
}

}  // namespace

std::string title_of(const Figure& figure, const PairComparison& pair) {
  return fmt::format("{} {}", results::metric_title(figure.metric, pair.after.conditions),
                     figure.percent == 50 ? "median" : fmt::format("p{}", figure.percent));
}

std::string title_of(const results::SlowRequests& slow, const PairComparison& pair) {
  return fmt::format("{} over {}", results::metric_title(slow.metric, pair.after.conditions),
                     format_ms(slow.limit_ms));
}

bool repeats_another(const Change& change, const PairComparison& pair) {
  const auto repeats = [&](Metric own, Metric shown) {
    const auto other =
        std::ranges::find(pair.changes, Figure{shown, change.figure.percent}, &Change::figure);
    return change.figure.metric == own && other != pair.changes.end() &&
           (other->gates || !change.gates) && other->ratio.before == change.ratio.before &&
           other->ratio.after == change.ratio.after;
  };
  if (pair.after.conditions.api == task_api) return repeats(Metric::total, Metric::task);
  if (results::holds_turns(pair.after.conditions) && repeats(Metric::task, Metric::ttfo))
    return true;
  if (pair.after.conditions.generates()) return repeats(Metric::ttfo, Metric::ttft);
  return repeats(Metric::ttft, Metric::ttfo) || repeats(Metric::task, Metric::total);
}

std::string pair_sentence(const PairComparison& pair, const CompareRule& rule) {
  return std::string(trim(verdict_in_words(pair, rule) + " " + stages_sentence(pair)));
}

std::string drift_sentence(const PairComparison& pair, const CompareRule& rule) {
  if (pair.changes.empty()) return {};
  const auto [least, most] = std::ranges::minmax(pair.changes, {}, &Change::drift);
  if (most.drift == 0) return {};
  const auto shown = [](const Change& change) {
    return fmt::format("{:.0f}%", 100 * change.drift);
  };
  std::string basis = rule.drift ? "as --drift says" : "by default";
  if (pair.drift_runs > 0) basis = "going by " + count_of(pair.drift_runs, "earlier run");
  return fmt::format("Runs made at different times may differ by {}{} with nothing changed, {}.",
                     shown(least) == shown(most) ? "" : shown(least) + " to ", shown(most), basis);
}

std::string pair_label(const PairComparison& pair, const Comparison& comparison) {
  std::vector<results::ResultSummary> all;
  all.reserve(comparison.pairs.size());
  for (const PairComparison& each : comparison.pairs)
    all.push_back({.info = {.conditions = each.after.conditions}});
  return results::label_of({.conditions = pair.after.conditions}, results::varying_traits(all));
}

std::string overall_sentence(const Comparison& comparison) {
  const PairComparison& pair = comparison.deciding();
  std::vector<std::string> rare;
  for (const PairComparison& each : comparison.pairs) {
    if (each.too_few) rare.push_back(pair_label(each, comparison));
  }
  const std::size_t count = comparison.pairs.size() - rare.size();
  const std::string label = pair_label(pair, comparison);
  std::string sentence = pair.verdict == Shift::same || pair.verdict == Shift::faster
                             ? fmt::format("None of the {} pairs is slower.", count)
                             : fmt::format("The worst of {} pairs is at {}.", count, label);
  if (count == 1) sentence = fmt::format("The verdict is for {}.", label);
  if (rare.empty()) return sentence;
  return fmt::format("{} Too rare to compare: {}.", sentence, results::few_of(rare, "; "));
}

}  // namespace tokenpace::compare
