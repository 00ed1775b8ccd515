#include "results/render/task_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "base/text.h"
#include "base/units.h"
#include "model/price.h"
#include "results/render/labels.h"
#include "results/render/overview.h"
#include "results/render/shortfall.h"
#include "results/render/stage_table.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"
#include "results/summary/budget_split.h"
#include "results/summary/diagnosis.h"
#include "results/summary/findings.h"
#include "results/summary/whole_run.h"

namespace tokenpace::results {
namespace {

struct Labelled {
  const ResultSummary* result;
  std::string label;
};

std::vector<Labelled> results_where(const RunSummary& summary, const auto& wanted) {
  std::vector<Labelled> found;
  const std::vector<std::string> labels = labels_of(summary);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (wanted(summary.results[i])) found.push_back({&summary.results[i], labels[i]});
  }
  return found;
}

bool is_of_tasks(const ResultSummary& result) { return holds_tasks(result.info.conditions); }

std::string counted(const ResultSummary& result, std::int64_t count) {
  return count_of(count, noun_of(result.info.conditions));
}

// The first few in full, and the rest by name.
std::vector<std::string> sentences_with(Verdict verdict, const RunSummary& summary) {
  const std::size_t most = verdict == Verdict::pass ? 1 : 2;
  std::vector<std::string> sentences;
  std::vector<std::string> others;
  std::size_t told = 0;
  for (const auto& [result, label] : results_where(summary, [&](const ResultSummary& each) {
         return each.judgement && !each.too_few && each.judgement->verdict == verdict;
       })) {
    if (++told > most) {
      others.push_back(label);
    } else if (verdict == Verdict::undecided) {
      sentences.push_back(fmt::format("\"{}\" is undecided. {}", label, verdict_sentence(*result)));
    } else {
      sentences.push_back(verdict_sentence(*result));
      if (!shortfall_of(*result).empty()) sentences.push_back(reason_of(*result));
    }
  }
  constexpr std::array words{"passing", "undecided", "failing"};
  if (!others.empty()) {
    sentences.push_back(fmt::format("Also {}: {}.", words.at(static_cast<std::size_t>(verdict)),
                                    few_of(others, "; ")));
  }
  return sentences;
}

std::string pooled_sentence(const PooledClause& pooled, const RunSummary& summary) {
  std::vector<std::string> small;
  for (const auto& [result, label] : results_where(
           summary, [](const ResultSummary& each) { return each.judgement && each.too_few; })) {
    const ClauseVerdict& own = result->judgement->clauses[result->judgement->deciding];
    const std::string missed =
        own.misses > 0 ? fmt::format(", of which {} missed", format_count(own.misses)) : "";
    small.push_back(
        is_of_unknown_kind(result->info.conditions)
            ? count_of(result->requests, "unfinished task") + " of unknown kind" + missed
            : fmt::format("\"{}\" ({}{})", label, counted(*result, result->requests), missed));
  }
  const ClauseVerdict& judged = pooled.judged;
  const std::array endings{
      std::string(),
      fmt::format(", which neither shows nor rules out {}%", judged.clause.percentile),
      fmt::format(", where {}% must", judged.clause.percentile)};
  return fmt::format("Not judged alone: {}. With those counted in, {}{}.", few_of(small, "; "),
                     describe_tally(judged, pooled.example->info.conditions),
                     endings.at(static_cast<std::size_t>(judged.verdict)));
}

std::vector<std::string> obstacles_to_a_pass(const RunSummary& summary) {
  std::vector<std::string> sentences = map_to_vector(summary.unanswered, &Warning::message);
  append_all(sentences, unjudged_faults(summary));
  return sentences;
}

Headline of_traced_verdicts(const RunSummary& summary, Verdict verdict) {
  Headline headline{verdict_word(verdict), verdict_color(verdict)};
  const auto judged =
      results_where(summary, [](const ResultSummary& each) { return each.judgement.has_value(); });
  const std::optional<PooledClause> pooled = judge_pooled(summary.results);
  for (const Verdict each : {Verdict::fail, Verdict::undecided, Verdict::pass}) {
    if (each == Verdict::undecided) append_all(headline.sentences, obstacles_to_a_pass(summary));
    append_all(headline.sentences, sentences_with(each, summary));
    if (!pooled || pooled->judged.verdict != each) continue;
    headline.sentences.push_back(judged.size() == 1 && each == Verdict::undecided
                                     ? verdict_sentence(*pooled->example)
                                     : pooled_sentence(*pooled, summary));
  }
  return headline;
}

const Distribution& main_figures(const ResultSummary& result) {
  return is_of_tasks(result) ? result.task_ms : result.total_ms;
}

std::string times_sentence(const Labelled& each) {
  const ResultSummary& result = *each.result;
  const Distribution& times = main_figures(result);
  std::string sentence = fmt::format(
      "\"{}\" {} a median of {}{}, over {}.", each.label,
      holds_turns(result.info.conditions) ? "gave its first sound after" : "took",
      format_ms(times.median()),
      times.at(95).interval.high ? fmt::format(" and {} at p95", format_ms(times.at(95).value))
                                 : "",
      counted(result, times.n));
  if (!result.stages) return sentence;
  const StageShare& largest =
      *std::ranges::max_element(result.stages->stages, {}, &StageShare::mean_ms);
  return fmt::format("{} The largest part of that wait is {}, at {:.0f}%.", sentence,
                     largest.name == untimed_stage ? "in no span" : "\"" + largest.name + "\"",
                     100 * largest.mean_ms / std::max(result.stages->mean_ms, 1e-9));
}

Headline of_traced_figures(const RunSummary& summary) {
  Headline headline{.word = "MEASURED"};
  const bool any_tasks = std::ranges::any_of(summary.results, is_of_tasks);
  const auto main = results_where(
      summary, [&](const ResultSummary& each) { return is_of_tasks(each) == any_tasks; });
  std::int64_t all = 0;
  std::int64_t failed = 0;
  std::int64_t unfinished = 0;
  for (const Labelled& each : main) {
    all += each.result->requests;
    failed += each.result->failed;
    unfinished += each.result->unfinished;
  }
  const Labelled& largest = *std::ranges::max_element(
      main, {}, [](const Labelled& each) { return main_figures(*each.result).n; });
  if (main_figures(*largest.result).n > 0) headline.sentences.push_back(times_sentence(largest));
  for (const auto& [count, what] :
       {std::pair{failed, "failed"}, {unfinished, "had not finished"}}) {
    if (count == 0) continue;
    headline.sentences.push_back(
        fmt::format("{} of {} {}.", format_count(count), counted(*largest.result, all), what));
  }
  if (!summary.results.front().chosen_by_outcome) {
    headline.sentences.push_back(
        fmt::format("There is no verdict without a budget: add one, such as --budget {}.",
                    holds_turns(largest.result->info.conditions) ? "voice-turn"
                    : any_tasks                                  ? "task=3s"
                                                                 : "total=5s"));
  }
  return headline;
}

Cell median_cell(const Distribution& times) {
  return time_cell(times.n > 0 ? std::optional(times.median()) : std::nullopt);
}

Cell count_cell(std::int64_t count, Color if_any) {
  return {format_count(count), count > 0 ? if_any : Color::dim};
}

Cell traced_verdict_cell(const ResultSummary& result) {
  if (!result.judgement) return {};
  if (result.too_few) return dim(is_of_unknown_kind(result.info.conditions) ? "" : "too few");
  return {verdict_word(result.judgement->verdict), verdict_color(result.judgement->verdict)};
}

TitledTable table_of_tasks(const std::vector<Labelled>& kinds) {
  const bool turns = holds_turns(kinds.front().result->info.conditions);
  TitledTable made{
      .title = turns ? "Voice turns, to the first sound" : "Tasks",
      .rows = {header_row({"", "count", "median", "p95", "worst", "failed", "unfinished", ""})},
      .alignment = "lrrrrrrl"};
  for (const auto& [result, label] : kinds) {
    const Distribution& times = result->task_ms;
    made.rows.push_back({{printable(label, 60)},
                         {format_count(result->requests)},
                         median_cell(times),
                         p95_cell(Metric::task, times),
                         time_cell(times.n > 0 ? std::optional(times.max) : std::nullopt),
                         count_cell(result->failed, Color::red),
                         count_cell(result->unfinished, Color::yellow),
                         traced_verdict_cell(*result)});
  }
  return made;
}

// Those of the largest kinds, and first of any that missed the budget.
void add_stage_tables(std::vector<TitledTable>& tables, std::vector<Labelled> kinds) {
  constexpr std::size_t most = 4;
  std::erase_if(kinds, [](const Labelled& each) { return !each.result->stages; });
  std::ranges::sort(kinds, {}, [](const Labelled& each) {
    const std::optional<Judgement>& judgement = each.result->judgement;
    return std::pair(!judgement || judgement->verdict != Verdict::fail, each.result);
  });
  for (const auto& [result, label] : std::span(kinds).first(std::min(kinds.size(), most))) {
    tables.push_back({.rows = stage_rows(*result), .alignment = stage_alignment});
    tables.back().rows.front().front().text = printable(label, 60) + ", by stage";
  }
  if (kinds.size() > most) tables.back().note = "For the stages of another kind: --where kind=NAME";
}

TitledTable table_of_models(const std::vector<Labelled>& models) {
  TitledTable made{.title = "Model calls",
                   .rows = {header_row({"", "count", "first token", "p95", "whole reply", "p95",
                                        "tokens in", "out", "failed", ""})},
                   .alignment = "lrrrrrrrrl"};
  const auto tokens = [](const Distribution& counts) {
    return counts.n > 0 ? Cell{format_count(std::llround(counts.median()))} : dim("–");
  };
  made.note = "Figures are medians, unless marked p95.";
  for (const auto& [result, label] : models) {
    made.rows.push_back({{printable(label, 60)},
                         {format_count(result->requests)},
                         median_cell(result->ttft_ms),
                         p95_cell(Metric::ttft, result->ttft_ms),
                         median_cell(result->total_ms),
                         p95_cell(Metric::total, result->total_ms),
                         tokens(result->input_tokens),
                         tokens(result->output_tokens),
                         count_cell(result->failed, Color::red),
                         traced_verdict_cell(*result)});
  }
  if (std::ranges::any_of(
          made.rows, [](const Row& row) { return std::ranges::count(row, "–", &Cell::text) > 0; }))
    made.note += " A dash is a figure that the spans do not give.";
  return made;
}

}  // namespace

Headline headline_of_traces(const RunSummary& summary) {
  const auto& results = summary.results;
  if (std::ranges::all_of(results,
                          [](const ResultSummary& each) { return each.failed == each.requests; })) {
    const Failure& failure =
        std::ranges::find_if(results, &ResultSummary::failed)->failures.front();
    return {"ALL FAILED",
            Color::red,
            {fmt::format("Nothing succeeded: {}.", without_full_stop(failure.message)),
             remedy_for(failure, results.front().info.conditions)}};
  }
  const std::optional<Verdict> verdict = summary.verdict();
  return verdict ? of_traced_verdicts(summary, *verdict) : of_traced_figures(summary);
}

std::vector<TitledTable> tables_of_traces(const RunSummary& summary) {
  std::vector<TitledTable> tables;
  for (const bool turns : {true, false}) {
    const auto kinds = results_where(summary, [&](const ResultSummary& each) {
      return is_of_tasks(each) && holds_turns(each.info.conditions) == turns;
    });
    if (kinds.empty()) continue;
    tables.push_back(table_of_tasks(kinds));
    add_stage_tables(tables, kinds);
  }
  const auto models = results_where(summary, [](const ResultSummary& each) {
    return !is_of_tasks(each) && is_traced(each.info.conditions);
  });
  if (!models.empty()) tables.push_back(table_of_models(models));

  TitledTable timed{.title = "Timed by tokenpace", .alignment = overview_alignment};
  const std::vector<Row> rows = with_one_header(overview_rows(summary));
  timed.rows.push_back(rows.front());
  for (std::size_t i = 1; const ResultSummary& result : summary.results) {
    if (!is_of_tasks(result) && !is_traced(result.info.conditions)) timed.rows.push_back(rows[i]);
    ++i;
  }
  if (timed.rows.size() > 1) tables.push_back(std::move(timed));
  return tables;
}

}  // namespace tokenpace::results
