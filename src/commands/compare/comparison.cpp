#include "commands/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "commands/compare/comparison_warnings.h"
#include "model/api.h"
#include "results/render/labels.h"
#include "results/summary/budget_split.h"
#include "results/summary/differences.h"

namespace tokenpace::compare {
namespace {

// A route's targets and techniques are what a change to a gateway changes.
bool are_comparable(const Conditions& a, const Conditions& b, bool by_target) {
  if (results::is_traced(a) || results::is_traced(b)) return a.target == b.target && a.api == b.api;
  if (a.route && b.route) {
    return a.route == b.route && a.stream == b.stream && a.operation() == b.operation();
  }
  return results::differences(a, b).empty() && (!by_target || a.target == b.target);
}

bool has_several_targets(const std::vector<ComparedSide>& sides) {
  return std::ranges::any_of(sides, [&](const ComparedSide& side) {
    return side.info.conditions.target != sides.front().info.conditions.target;
  });
}

void add_pair(Comparison& whole, const ComparedSide& before, const ComparedSide& after,
              double share_of_risk, bool beside_turns) {
  CompareRule rule = whole.rule;
  std::erase_if(rule.gates, [&](const Figure& gate) {
    return !results::is_judged_on(gate.metric, before.info.conditions, beside_turns);
  });
  const PairComparison& pair =
      whole.pairs.emplace_back(compare_pair(before, after, rule, share_of_risk));
  if (const std::optional<Figure> gate = pair.missing_gate(rule)) {
    throw Error(
        fmt::format(
            "--metric {} cannot decide the verdict: one side has no request with that figure.",
            figure_text(*gate)),
        "Choose another, or leave it out.");
  }
  warn_of_differences(before, after, whole.warnings);
  if (pair.withheld != Withheld::client_overloaded) return;
  whole.warnings.push_back({"client_overloaded",
                            "tokenpace itself fell behind on one side, so no verdict is given. "
                            "Free the machine's CPU or lower the load, and measure again."});
}

// Among pairs with one verdict, lost requests are worse than slow ones.
auto severity_of(const PairComparison& pair) {
  const auto failing = [](const PairComparison::Side& side) {
    return static_cast<double>(side.failed) / static_cast<double>(side.requests);
  };
  const double more_failures =
      pair.failures == Shift::slower ? failing(pair.after) - failing(pair.before) : 0;
  double slowdown = 0;
  for (const Change& change : pair.changes) {
    const bool telling =
        change.verdict == Shift::slower || change.looks_worse || change.figure.percent == 50;
    if (change.gates && telling) slowdown = std::max(slowdown, change.slowdown());
  }
  return std::tuple(!pair.too_few, pair.verdict, more_failures,
                    pair.verdict == Shift::undecided && pair.looks_worse(), slowdown);
}

void mark_rare_kinds(std::vector<PairComparison>& pairs) {
  constexpr std::int64_t fewest = 30;
  const auto larger = [](const PairComparison& pair) {
    return std::max(pair.before.requests, pair.after.requests);
  };
  const std::int64_t most = larger(*std::ranges::max_element(pairs, {}, larger));
  for (PairComparison& pair : pairs) {
    pair.too_few = results::is_traced(pair.after.conditions) && pair.verdict == Shift::undecided &&
                   std::min(pair.before.requests, pair.after.requests) < fewest &&
                   10 * larger(pair) < most;
  }
}

using Matches = std::vector<std::pair<const ComparedSide*, const ComparedSide*>>;

bool is_matched(const ComparedSide& side, const Matches& matched) {
  return std::ranges::any_of(
      matched, [&](auto& pair) { return pair.first == &side || pair.second == &side; });
}

bool leaves_many_out(const std::vector<ComparedSide>& sides, const Matches& matched) {
  std::size_t all = 0;
  std::size_t left_out = 0;
  for (const ComparedSide& side : sides) {
    all += side.observations.samples().size();
    left_out += is_matched(side, matched) ? 0 : side.observations.samples().size();
  }
  return 20 * left_out > all;
}

void withhold_good_news(std::vector<PairComparison>& pairs, Withheld reason) {
  for (PairComparison& pair : pairs) {
    if (pair.verdict != Shift::same && pair.verdict != Shift::faster) continue;
    pair.verdict = Shift::undecided;
    pair.withheld = reason;
  }
}

std::string names_of_unmatched(const std::vector<ComparedSide>& sides, const Matches& matched) {
  std::vector<std::string> names;
  for (const ComparedSide& side : sides) {
    if (!is_matched(side, matched)) names.push_back(side.info.conditions.target);
  }
  return names.empty() ? "nothing" : results::few_of(names, "; ");
}

std::string describe_unmatched(const std::vector<ComparedSide>& before,
                               const std::vector<ComparedSide>& after, const Matches& matched) {
  return fmt::format("Only before: {}. Only after: {}.", names_of_unmatched(before, matched),
                     names_of_unmatched(after, matched));
}

}  // namespace

std::vector<Figure> parse_figures(std::string_view text) {
  std::vector<Figure> figures;
  for (const std::string_view part : split(text, ',')) {
    std::string name = lower(part);
    for (const char* extra : {"_ms", "max_"}) {
      if (const std::size_t at = name.find(extra); at != std::string::npos)
        name.erase(at, std::string_view(extra).size());
    }
    const std::size_t before = figures.size();
    for (const Metric metric : compared_metrics) {
      for (const int percent : compared_percents) {
        if (name == name_of(metric) || name == figure_text({metric, percent}))
          figures.push_back({metric, percent});
      }
    }
    if (figures.size() > before) continue;
    throw Error(
        fmt::format("--metric cannot be \"{}\".", part),
        "Give ttft, ttfo, total, tpot, tps, gap, task or stall, alone or with .p50, .p95 or .p99.");
  }
  return figures;
}

std::string figure_text(const Figure& figure) {
  return fmt::format("{}.p{}", name_of(figure.metric), figure.percent);
}

const PairComparison& Comparison::deciding() const {
  return *std::ranges::max_element(pairs, {}, severity_of);
}

Comparison compare_results(const std::vector<ComparedSide>& before,
                           const std::vector<ComparedSide>& after, const CompareRule& rule) {
  const bool single = before.size() == 1 && after.size() == 1;
  const bool by_target = has_several_targets(before) || has_several_targets(after);
  Matches matched;
  for (const ComparedSide& one : before) {
    const auto match = std::ranges::find_if(after, [&](const ComparedSide& other) {
      const Conditions& a = one.info.conditions;
      const Conditions& b = other.info.conditions;
      const bool taken =
          std::ranges::any_of(matched, [&](auto& pair) { return pair.second == &other; });
      return single || (!taken && are_comparable(a, b, by_target));
    });
    if (match != after.end()) matched.emplace_back(&one, &*match);
  }
  const bool traced = !before.empty() && results::is_traced(before.front().info.conditions);
  if (matched.empty() && traced) {
    throw Error("the two sides share no kind of task, and no model.",
                describe_unmatched(before, after, matched) + " Choose one of each with RUN:NAME.");
  }
  if (matched.empty()) {
    throw Error(fmt::format("the runs have {} and {} results, and no two share their conditions.",
                            before.size(), after.size()),
                "Choose one target of each with RUN:TARGET, or measure both with the same flags.");
  }
  Comparison comparison{.rule = rule};
  const bool turns = std::ranges::any_of(
      matched, [](const auto& pair) { return results::holds_turns(pair.first->info.conditions); });
  for (const auto& [a, b] : matched) {
    add_pair(comparison, *a, *b, 1 / static_cast<double>(matched.size()), turns);
  }
  mark_rare_kinds(comparison.pairs);
  if (traced && leaves_many_out(before, matched) && leaves_many_out(after, matched))
    withhold_good_news(comparison.pairs, Withheld::replaced);
  if (matched.size() < before.size() && before.front().info.is_own_load())
    withhold_good_news(comparison.pairs, Withheld::unmatched);
  if (const std::size_t left = before.size() + after.size() - (2 * matched.size()); left > 0) {
    comparison.warnings.push_back(
        {"unmatched_results",
         traced
             ? "What one side lacks was not compared. " + describe_unmatched(before, after, matched)
             : fmt::format("Results with no match in the other run were left out: "
                           "{}. Measure both with the same flags.",
                           left)});
  }
  std::vector<Warning> once;
  for (const Warning& warning : comparison.warnings) {
    add_once(once, warning);
  }
  comparison.warnings = std::move(once);
  return comparison;
}

}  // namespace tokenpace::compare
