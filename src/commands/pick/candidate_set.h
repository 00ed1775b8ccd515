#pragma once
// Collects the candidates of `pick`, as their results and evaluations come in.
#include <map>
#include <span>
#include <vector>

#include "commands/pick/ranking.h"

namespace tokenpace::pick {

class CandidateSet {
 public:
  void add(std::int64_t result, const Record& record) { totals_[result].add(record); }
  // True for one whose stated quality already rules it out. It is still listed.
  bool leave_out_if_known_to_fail(const Conditions& conditions, const PickRule& rule);

  // One for each result that is not an evaluation, in order, and then those left out.
  [[nodiscard]] std::vector<Candidate> candidates(
      std::span<const results::ResultSummary> results) const;
  // What casts doubt on the figures, each kind once.
  [[nodiscard]] std::vector<Warning> warnings(
      std::span<const results::ResultSummary> results) const;
  [[nodiscard]] RecordTotals totals_of(const results::ResultSummary& result) const;

 private:
  std::map<std::int64_t, RecordTotals> totals_;
  std::vector<Candidate> left_out_;
};

}  // namespace tokenpace::pick
