#pragma once
// The history of a search: the result of each launch of the engine.
#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/pick/candidate_set.h"
#include "results/summary/capacity.h"
#include "stats/rounds.h"

namespace tokenpace::tune {

enum class SearchStage : std::uint8_t { pilot, screen, combine, finals, confirm };
constexpr std::array<std::string_view, 5> names_of(SearchStage /*tag*/) {
  return {"pilot", "screen", "combine", "finals", "confirm"};
}

enum class LaunchFailure : std::uint8_t { crashed, out_of_memory, hung, failing, not_made };
constexpr std::array<std::string_view, 5> names_of(LaunchFailure /*tag*/) {
  return {"crashed", "out_of_memory", "hung", "failing", "not_made"};
}

// One figure for a whole launch. The times are medians.
enum class LaunchMetric : std::uint8_t {
  ttfo,
  tpot,
  total,
  task,
  throughput,
  capacity,
  strain,   // the tightest clause's figure over its limit
  overrun,  // the same for each clause that was missed, multiplied: 1 where none was
};
constexpr std::array<std::string_view, 8> names_of(LaunchMetric /*tag*/) {
  return {"ttfo_ms",        "tpot_ms",  "total_ms", "task_ms",
          "requests_per_s", "capacity", "strain",   "overrun"};
}
constexpr bool more_is_better(LaunchMetric launch_metric) {
  return launch_metric == LaunchMetric::throughput || launch_metric == LaunchMetric::capacity;
}

struct Launch {
  std::string variant;
  SearchStage stage = SearchStage::pilot;
  std::int64_t round = 0;
  std::int64_t repeat = 0;  // the reference has several launches in a round; below 0, a second try

  std::optional<LaunchFailure> failure;
  std::optional<std::string> cause, log;
  std::optional<double> ready_ms, cold_start_ms, peak_mb;
  double took_ms = 0, evaluation_ms = 0;
  std::int64_t first_result = 0, results = 0;  // of the stored run

  // The history works these out from its results.
  std::map<LaunchMetric, double> launch_metrics;
  std::optional<results::Capacity> capacity;
  double load_ms = 0, slowest_ms = 0;
  std::int64_t requests = 0, tasks = 0, failed = 0;
  bool backlog = false;
  std::optional<results::ResultSummary> confirmation;  // the one result of a launch at that stage

  static void fields(auto& self, auto&& visit) {
    visit("variant", self.variant);
    visit("stage", self.stage);
    visit("round", self.round);
    visit("repeat", self.repeat);
    visit("mishap", self.failure);
    visit("cause", self.cause);
    visit("log", self.log);
    visit("ready_ms", self.ready_ms);
    visit("cold_start_ms", self.cold_start_ms);
    visit("peak_mb", self.peak_mb);
    visit("took_ms", self.took_ms);
    visit("exam_ms", self.evaluation_ms);
    visit("first_result", self.first_result);
    visit("results", self.results);
  }
};

bool has_failed(std::span<const Launch> launches, const std::string& variant);
// Of the finals, or of the rounds that chose who is in them.
stats::Rounds rounds_of(std::span<const Launch> launches, LaunchMetric launch_metric, bool finals);

class LaunchHistory {
 public:
  // With all its results and their records.
  void add(Launch launch, std::span<const results::ResultSummary> results,
           std::span<const Record> records);

  [[nodiscard]] const std::vector<Launch>& launches() const { return launches_; }
  [[nodiscard]] bool evaluated(const std::string& variant) const {
    return evaluations_.contains(variant);
  }
  [[nodiscard]] std::optional<results::Quality> quality_of(const std::string& variant) const;

  // Its launches in the finals as one result, else its earlier ones; and its evaluation.
  [[nodiscard]] pick::Candidate candidate(const std::string& variant) const;
  [[nodiscard]] std::vector<Warning> warnings(std::span<const pick::Candidate> candidates) const;

 private:
  struct Pool {
    ResultInfo info;
    results::Observations observations;
    std::int64_t records = 0, launches = 0;
    bool full_load = true;
  };
  void pool(const Launch& launch, const results::ResultSummary& result,
            std::span<const Record> records);

  std::vector<Launch> launches_;
  std::map<std::pair<std::string, SearchStage>, Pool> pools_;
  std::map<std::string, results::ResultSummary> evaluations_;
  pick::CandidateSet candidates_;
};

}  // namespace tokenpace::tune
