#pragma once
// The summary of a run that every output format shows.
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "model/run.h"
#include "results/summary/agreement.h"
#include "results/summary/charts.h"
#include "results/summary/distribution.h"
#include "results/summary/observations.h"
#include "results/summary/savings.h"
#include "results/summary/verdict.h"
#include "results/summary/waterfall.h"

namespace tokenpace::results {

// Equal bins from `low` to `high`; the last also holds whatever lies above.
struct Histogram {
  double low = 0, high = 0;
  bool clipped = false;
  std::vector<std::int64_t> counts;
};

// What one record of a result is: a "request", a "turn" or a "task".
std::string noun_of(const Conditions& conditions);
bool first_output_is_sound(const Conditions& conditions);
Metric first_metric_of(const Conditions& conditions);  // the one that heads its figures

struct ResultSummary {
  ResultInfo info;
  std::int64_t requests = 0, succeeded = 0, failed = 0, cancelled = 0;
  std::int64_t unfinished = 0;      // tasks that have neither succeeded nor failed
  std::int64_t over_own_limit = 0;  // of the failed, those that no budget counts
  std::optional<double> duration_s;
  std::optional<double> period_s;  // that its verdict covers
  std::optional<double> requests_per_s, output_tokens_per_s, goodput_per_s, rtt_ms;

  Distribution ttft_ms, ttfo_ms, tpot_ms, tps, total_ms, max_gap_ms, input_tokens, output_tokens;
  Distribution task_ms;                      // of the tasks that went through all their steps
  Distribution stall_ms;                     // of speech
  Distribution hit_ttft_ms, miss_ttft_ms;    // by what the server said of its cache
  Distribution dns_ms, connect_ms, tls_ms;   // of the requests that waited for a connection
  Distribution send_lag_ms, cap_wait_ms;     // of every request in an open loop
  std::optional<double> sent_per_s;          // in an open loop
  std::optional<double> streaming_saves_ms;  // the median; an estimate where the run did not stream
  std::optional<double> known_cost_usd;      // with warm-up, calibration and priming
  bool cost_is_partial = false;              // many replies that have a price reported no usage
  [[nodiscard]] std::optional<double> cost_usd() const {
    return cost_is_partial ? std::nullopt : known_cost_usd;
  }
  std::optional<double> backlog_ms_per_s;
  std::int64_t over_http2 = 0;
  Histogram first_output;  // of ttfo, or of ttft where no request had any output

  std::optional<StageShares> stages;  // of turns or tasks

  std::optional<Judgement> judgement;
  // For each clause, the figure at its percentile with failed requests as the worst. Absent where
  // that falls among them, or there is none. For `success`, the percentage that succeeded.
  std::vector<std::optional<double>> observed;
  bool client_overloaded = false;
  bool full_load = true;
  bool held_back = false;        // to stay inside the user's quota
  bool met_quota = false;        // and was refused for it
  bool records_missing = false;  // from a run that came to its end
  bool chosen_by_outcome = false;
  bool too_few = false;  // to be judged alone, so it is pooled with the rest: see judge_pooled()

  std::vector<Failure> failures;
  std::vector<Warning> warnings;
  Charts charts;

  [[nodiscard]] const Distribution& figures_of(Metric metric) const;  // any but `success`

  // It has no verdict, and yet a pass for the whole run would mislead: it failed more often than
  // any budget allows, or pools requests of different budgets.
  [[nodiscard]] bool bars_a_pass() const;

  static void distributions(auto& self, auto&& visit) {
    visit("ttft_ms", self.ttft_ms, &Sample::ttft_ms);
    visit("ttfo_ms", self.ttfo_ms, &Sample::ttfo_ms);
    visit("tpot_ms", self.tpot_ms, &Sample::tpot_ms);
    visit("tps", self.tps, &Sample::tps);
    visit("total_ms", self.total_ms, &Sample::total_ms);
    visit("max_gap_ms", self.max_gap_ms, &Sample::max_gap_ms);
    visit("input_tokens", self.input_tokens, &Sample::input_tokens);
    visit("output_tokens", self.output_tokens, &Sample::output_tokens);
    visit("task_ms", self.task_ms, &Sample::task_ms);
    visit("stall_ms", self.stall_ms, &Sample::stall_ms);
  }
};

struct RunSummary {
  Run run;  // of a report over several, the first
  std::vector<ResultSummary> results;
  std::vector<Waterfall> tasks;  // the latest of a gateway's run
  std::vector<Saving> savings;   // by its techniques
  std::vector<Agreement> agreement;

  std::optional<std::string> budget;  // that the results of live traffic or traces share out
  std::vector<Warning> unanswered;    // of its clauses that judge none of them

  // What a report drew its results from, where that was not just one run as it stands.
  struct Selection {
    std::vector<Run> runs;
    std::vector<std::string> by, where;
    std::optional<WallTime> since, until;
    bool local_time = false;
    std::set<std::string> request_tags;  // the names that a gateway's clients used
    std::vector<Warning> warnings;
  };
  std::optional<Selection> selection;

  // The worst of the results', or the best of the searches'. Nothing without a budget. It is no
  // pass while has_gaps().
  [[nodiscard]] std::optional<Verdict> verdict() const;
  // Is there more to the whole than its results' verdicts: points not run, one that bars a pass,
  // or a clause that none answers?
  [[nodiscard]] bool has_gaps() const;
  [[nodiscard]] bool has_traces() const;
  [[nodiscard]] std::optional<double> known_cost_usd() const;
  [[nodiscard]] std::optional<double> cost_usd() const;  // the same, unless a part is missing
  [[nodiscard]] std::vector<ResultInfo> infos() const;
};

// Requests that were chosen for how they went get no verdict.
ResultSummary summarise(const ResultInfo& info, const Observations& observations,
                        bool chosen_by_outcome = false);

}  // namespace tokenpace::results
