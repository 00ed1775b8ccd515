#pragma once
// Drops the candidates that miss a constraint, and ranks the rest. docs/reference/pick.md gives the
// rules.
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/summary/quality.h"
#include "results/summary/summary.h"

namespace tokenpace::pick {

enum class Rank : std::uint8_t { quality, cost, latency, throughput };
constexpr std::array<std::string_view, 4> names_of(Rank /*tag*/) {
  return {"quality", "cost", "latency", "throughput"};
}

struct PickRule {
  std::optional<Rank> rank;
  std::optional<double> min_quality;
};

// What the records of one result say beyond its summary.
struct RecordTotals {
  void add(const Record& record);

  std::map<std::int64_t, bool> grades;
  double cost_usd = 0;
  bool cost_known = true;
};

struct Candidate {
  std::string name;
  Conditions conditions;
  std::optional<results::ResultSummary> measured;  // absent where it was out before that
  std::optional<results::Quality> quality;
  bool ungraded = false;  // it was evaluated, and no answer could be graded
  // An answer is a request that succeeded, or a whole task.
  std::optional<double> latency_ms, cost_usd, answers_per_hour;

  results::Verdict verdict = results::Verdict::undecided;
  results::Verdict of_quality = results::Verdict::pass;
  bool on_frontier = false;
};

// `evaluation` is null where there was no evaluation.
Candidate candidate_of(const Conditions& conditions, const results::ResultSummary* measured,
                       const RecordTotals& totals, const results::ResultSummary* evaluation,
                       const RecordTotals& evaluation_totals);

struct Pick {
  PickRule rule;
  Rank rank = Rank::latency;
  std::string why_rank;
  Metric latency_metric = Metric::ttfo;
  std::vector<Candidate> ranked, undecided, excluded;
  std::vector<std::string> tied;  // with the winner
  std::vector<Warning> warnings;
  bool winner_is_configured = false;  // its name is that of a target in tokenpace.toml
};

Pick pick_among(std::vector<Candidate> candidates, const PickRule& rule);

Metric latency_metric_of(const Conditions& conditions);
const results::Distribution& latency_of(const results::ResultSummary& result, Metric metric);

// Is it out, whatever else may yet be measured?
bool is_out(const Candidate& candidate, const PickRule& rule);

}  // namespace tokenpace::pick
