#include "commands/pick/ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "results/summary/differences.h"

namespace tokenpace::pick {
namespace {

results::Verdict of_quality(const Candidate& candidate, const PickRule& rule) {
  if (candidate.ungraded) return results::Verdict::undecided;
  if (!rule.min_quality) return results::Verdict::pass;
  return candidate.quality ? results::quality_verdict(*candidate.quality, *rule.min_quality)
                           : results::Verdict::undecided;
}

results::Verdict of_budget(const Candidate& candidate) {
  const auto& result = candidate.measured;
  if (!result) return results::Verdict::undecided;
  if (result->succeeded == 0)
    return result->failed > 0 && !result->met_quota ? results::Verdict::fail
                                                    : results::Verdict::undecided;
  if (result->judgement) return result->judgement->verdict;
  // With no budget, only requests that mostly fail keep a candidate out.
  return result->failed * 5 > result->requests ? results::Verdict::undecided
                                               : results::Verdict::pass;
}

// Lower is better.
std::optional<double> score_of(const Candidate& candidate, Rank rank, bool priced) {
  if (rank == Rank::latency) return candidate.latency_ms;
  if (rank == Rank::cost) return candidate.cost_usd;
  if (rank == Rank::quality)
    return candidate.quality ? std::optional(-candidate.quality->value) : std::nullopt;
  if (!(candidate.answers_per_hour > 0) || (priced && !candidate.cost_usd)) return std::nullopt;
  return (priced ? *candidate.cost_usd : 1) / *candidate.answers_per_hour;
}

bool all_have(const std::vector<Candidate>& candidates, auto Candidate::* figure) {
  return std::ranges::all_of(candidates,
                             [&](const Candidate& each) { return (each.*figure).has_value(); });
}

void choose_rank(Pick& pick, const std::vector<Candidate>& all) {
  const std::vector<Candidate>& still_in = pick.ranked.empty() ? all : pick.ranked;
  if (pick.rule.rank) {
    pick.rank = *pick.rule.rank;
    pick.why_rank = "as asked";
  } else if (pick.rule.min_quality) {
    pick.rank = Rank::cost;
    pick.why_rank = "the default with --min-quality";
  } else if (all_have(still_in, &Candidate::quality)) {
    pick.rank = Rank::quality;
    pick.why_rank = "the default where it is known for all";
  } else {
    pick.why_rank = "the default where quality is not known for all";
  }
}

bool is_tied(const Candidate& a, const Candidate& b, const Pick& pick, bool priced) {
  const auto first = score_of(a, pick.rank, priced);
  const auto second = score_of(b, pick.rank, priced);
  if (!first || !second) return false;
  if (pick.rank == Rank::quality) return !results::differ_clearly(*a.quality, *b.quality);
  const double margin = pick.rank == Rank::throughput ? 1.05 : 1.02;
  if (*second <= margin * *first) return true;
  if (pick.rank != Rank::latency) return false;
  const auto& high = latency_of(*a.measured, pick.latency_metric).at(50).interval.high;
  const auto& low = latency_of(*b.measured, pick.latency_metric).at(50).interval.low;
  return !high || !low || std::hypot(*high - *first, *second - *low) >= *second - *first;
}

void order(Pick& pick) {
  const bool priced = std::ranges::any_of(
      pick.ranked, [](const Candidate& each) { return each.cost_usd.has_value(); });
  const auto score = [&](const Candidate& each) { return score_of(each, pick.rank, priced); };
  std::vector<std::string> unknown;
  for (const Candidate& each : pick.ranked) {
    if (!score(each)) unknown.push_back(each.name);
  }
  const std::string remedy = pick.rank == Rank::quality
                                 ? "Give --eval, or a quality in tokenpace.toml."
                                 : "Give --prices, or a price in tokenpace.toml.";
  if (!unknown.empty() && pick.rank != Rank::latency) {
    const bool none_known = unknown.size() == pick.ranked.size();
    pick.warnings.push_back(
        {"unknown_figure",
         fmt::format(
             "The {} of {} is unknown, so {}. {}", pick.rank == Rank::quality ? "quality" : "price",
             join(unknown, ", "),
             none_known ? "the order is by latency" : "its true place may be higher than the last",
             remedy)});
    if (none_known) {
      pick.why_rank = fmt::format("since no {} is known", name_of(pick.rank));
      pick.rank = Rank::latency;
    }
  }
  if (pick.rank == Rank::throughput && !priced)
    pick.why_rank += "; only answers per hour, since no price is known";
  std::ranges::sort(pick.ranked, {}, [&](const Candidate& each) {
    return std::tuple(score(each).value_or(HUGE_VAL), each.latency_ms.value_or(HUGE_VAL),
                      each.name);
  });
  for (std::size_t i = 1; i < pick.ranked.size(); ++i) {
    if (is_tied(pick.ranked[0], pick.ranked[i], pick, priced))
      pick.tied.push_back(pick.ranked[i].name);
  }
}

// One is beaten only by another that is known to be no worse in every way in which it is known.
void mark_frontier(std::vector<Candidate>& candidates) {
  const auto beats = [](const Candidate& a, const Candidate& b) {
    bool better = false;
    for (const Rank rank : {Rank::latency, Rank::quality, Rank::cost}) {
      const auto ours = score_of(a, rank, true);
      const auto theirs = score_of(b, rank, true);
      if (ours.has_value() != theirs.has_value() || ours > theirs) return false;
      better = better || ours < theirs;
    }
    return better;
  };
  for (Candidate& each : candidates) {
    each.on_frontier = each.latency_ms &&
                       std::ranges::none_of(
                           candidates, [&](const Candidate& other) { return beats(other, each); });
  }
}

}  // namespace

Metric latency_metric_of(const Conditions& conditions) {
  if (conditions.steps) return Metric::task;
  const auto clauses = parse_budget(conditions.budget.value_or("batch")).clauses;
  const auto has = [&](Metric metric) {
    return std::ranges::count(clauses, metric, &Clause::metric) > 0;
  };
  return has(Metric::total) && !has(Metric::ttfo) && !has(Metric::ttft) ? Metric::total
                                                                        : Metric::ttfo;
}

const results::Distribution& latency_of(const results::ResultSummary& result, Metric metric) {
  if (metric == Metric::task) return result.task_ms;
  return metric == Metric::total ? result.total_ms : result.ttfo_ms;
}

void RecordTotals::add(const Record& record) {
  if (record.warmup) return;
  if (record.correct && record.prompt) grades[*record.prompt] = *record.correct;
  cost_usd += record.cost_usd.value_or(0);
  cost_known = cost_known && (record.cost_usd || record.status != Status::ok);
}

Candidate candidate_of(const Conditions& conditions, const results::ResultSummary* measured,
                       const RecordTotals& totals, const results::ResultSummary* evaluation,
                       const RecordTotals& evaluation_totals) {
  Candidate candidate{.name = conditions.target, .conditions = conditions};
  if (evaluation != nullptr && !evaluation_totals.grades.empty()) {
    results::Quality& quality =
        candidate.quality.emplace(results::Quality{.grades = evaluation_totals.grades});
    quality.cases =
        std::max(evaluation->info.conditions.prompt_count.value_or(0), std::ssize(quality.grades));
    quality.value =
        static_cast<double>(quality.right()) / static_cast<double>(quality.grades.size());
  } else if (evaluation == nullptr && conditions.quality) {
    candidate.quality = {.value = *conditions.quality};
  }
  candidate.ungraded = evaluation != nullptr && !candidate.quality;
  if (measured == nullptr) return candidate;
  candidate.measured = *measured;
  const results::Distribution& latency = latency_of(*measured, latency_metric_of(conditions));
  if (latency.n > 0) candidate.latency_ms = latency.median();
  const auto answers =
      static_cast<double>(conditions.steps ? measured->task_ms.n : measured->succeeded);
  if (answers > 0 && totals.cost_known) candidate.cost_usd = totals.cost_usd / answers;
  // A schedule leaves the server idle, so its rate is that of one virtual user who does not wait.
  const double mean_ms = (conditions.steps ? measured->task_ms : measured->total_ms).mean;
  const double seconds = conditions.scheduled && answers > 0 ? answers * mean_ms / 1e3
                                                             : measured->duration_s.value_or(0);
  if (seconds > 0) candidate.answers_per_hour = 3'600 * answers / seconds;
  return candidate;
}

bool is_out(const Candidate& candidate, const PickRule& rule) {
  return of_budget(candidate) == results::Verdict::fail ||
         of_quality(candidate, rule) == results::Verdict::fail;
}

Pick pick_among(std::vector<Candidate> candidates, const PickRule& rule) {
  Pick pick{.rule = rule, .latency_metric = latency_metric_of(candidates.front().conditions)};
  mark_frontier(candidates);
  for (Candidate& each : candidates) {
    each.of_quality = of_quality(each, rule);
    each.verdict = std::max(of_budget(each), each.of_quality);
    std::array{&pick.ranked, &pick.undecided, &pick.excluded}
        .at(static_cast<std::size_t>(each.verdict))
        ->push_back(each);
    const std::vector<std::string> found =
        results::differences(candidates.front().conditions, each.conditions);
    if (found.empty() || !each.measured || !pick.warnings.empty()) continue;
    pick.warnings.push_back(
        {"conditions_differ",
         fmt::format("{} and {} were not measured alike: {}. Measure them in one command.",
                     candidates.front().name, each.name, join(found, "; "))});
  }
  choose_rank(pick, candidates);
  order(pick);
  return pick;
}

}  // namespace tokenpace::pick
