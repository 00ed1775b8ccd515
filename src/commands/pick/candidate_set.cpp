#include "commands/pick/candidate_set.h"

#include <fmt/format.h>

#include "base/lists.h"
#include "base/units.h"
#include "model/warning_code.h"
#include "results/summary/findings.h"

namespace tokenpace::pick {
namespace {

bool is_evaluation(const results::ResultSummary& result) {
  return result.info.conditions.purpose == Purpose::eval;
}

}  // namespace

bool CandidateSet::leave_out_if_known_to_fail(const Conditions& conditions, const PickRule& rule) {
  Candidate candidate = candidate_of(conditions, nullptr, {}, nullptr, {});
  if (!is_out(candidate, rule)) return false;
  left_out_.push_back(std::move(candidate));
  return true;
}

RecordTotals CandidateSet::totals_of(const results::ResultSummary& result) const {
  const auto found = totals_.find(result.info.index);
  return found == totals_.end() ? RecordTotals{} : found->second;
}

std::vector<Candidate> CandidateSet::candidates(
    std::span<const results::ResultSummary> results) const {
  std::vector<Candidate> all;
  for (const results::ResultSummary& result : results) {
    if (is_evaluation(result)) continue;
    const Conditions& conditions = result.info.conditions;
    const results::ResultSummary* evaluation = nullptr;
    std::int64_t with_this_name = 0;
    for (const results::ResultSummary& other : results) {
      if (other.info.conditions.target != conditions.target) continue;
      if (is_evaluation(other) && other.info.conditions.model == conditions.model)
        evaluation = &other;
      with_this_name += is_evaluation(other) ? 0 : 1;
    }
    all.push_back(candidate_of(conditions, &result, totals_of(result), evaluation,
                               evaluation == nullptr ? RecordTotals{} : totals_of(*evaluation)));
    if (with_this_name > 1) all.back().name += fmt::format(" (result {})", result.info.index);
  }
  append_all(all, left_out_);
  return all;
}

std::vector<Warning> CandidateSet::warnings(std::span<const results::ResultSummary> results) const {
  std::vector<Warning> all;
  const auto add = [&](const results::ResultSummary& result, const Warning& warning) {
    const std::string message =
        fmt::format("({}) {}", result.info.conditions.target, warning.message);
    add_once(all, {warning.code, message}, &Warning::code);
  };
  for (const results::ResultSummary& result : results) {
    const bool out = result.succeeded == 0 ||
                     (result.judgement && result.judgement->verdict == results::Verdict::fail);
    for (const Warning& warning : result.warnings) {
      if (results::ends_a_run(warning) ||
          (!is_evaluation(result) && !out && !has_code(warning, WarningCode::few_samples)))
        add(result, warning);
      if (!is_evaluation(result) ||
          !has_code(warning, WarningCode::capped_outputs, WarningCode::no_visible_output))
        continue;
      add(result, {"capped_answers",
                   "Some answers were cut off at their cap, and graded as they stood. Raise "
                   "--eval-tokens or --reasoning-allowance."});
    }
    const std::int64_t ungraded =
        result.requests - result.cancelled - std::ssize(totals_of(result).grades);
    if (!is_evaluation(result) || ungraded == 0) continue;
    add(result, {"ungraded", fmt::format("{} could not be graded, because the request or its judge "
                                         "failed. Run it again, or check the judge.",
                                         count_of(ungraded, "case"))});
  }
  return all;
}

}  // namespace tokenpace::pick
