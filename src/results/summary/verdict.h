#pragma once
// Judges a result against its budget: pass, fail or undecided.
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <span>
#include "model/budget.h"
#include "results/summary/observations.h"
#include "results/summary/probe_findings.h"
#include "results/summary/stalls.h"
#include "stats/miss_rate.h"

namespace tokenpace::results {

// In rising order of precedence, when verdicts are combined.
enum class Verdict : std::uint8_t { pass, undecided, fail };
constexpr std::array<std::string_view, 3> names_of(Verdict /*tag*/) {
  return {"pass", "undecided", "fail"};
}

enum class Outcome : std::uint8_t {
  met,
  missed,
  unclear,   // the client's own lateness could put it on either side
  untimed,   // so could a part of the wait that was not timed
  left_out,  // the request has no such figure
};
Outcome outcome_of(const Sample& sample, const Clause& clause);
// By the figure as measured.
bool misses(const Sample& sample, const Clause& clause);
bool misses_any(const Sample& sample, std::span<const Clause> clauses);
// Did one of a gateway's requests meet every clause? Nothing where it does not count, or where too
// little of it was timed to tell.
std::optional<bool> is_inside_budget(const Record& record, const Conditions& conditions,
                                     std::span<const Clause> clauses);

// NaN where the sample has none.
double value_of(const Sample& sample, Metric metric);

struct ClauseVerdict {
  Clause clause;
  Verdict verdict = Verdict::undecided;
  std::int64_t requests = 0;
  std::int64_t misses = 0;        // by the figures as measured, unclear ones included
  std::int64_t untimed = 0;       // each stands against a pass as a miss does, but shows no failure
  std::int64_t clients_left = 0;  // how many of those are so because their client left
  double cluster_size = 1;
  bool blurred = false;                         // undecided only because of unclear outcomes
  std::optional<std::int64_t> requests_needed;  // in all, if misses go on as they have
  bool optimistic = false;  // undecided only because its replies had it easier than they should
  Stalls stalls;
  bool by_stalls = false;  // they, and not the count of misses, failed it or kept it from a pass

  // Would the untimed ones keep it from a pass, however many more requests there were?
  [[nodiscard]] bool lacks_timing() const {
    return untimed > 0 && static_cast<double>(misses + untimed) >=
                              clause.allowed_miss_rate() * static_cast<double>(requests);
  }
};

struct Judgement {
  Verdict verdict = Verdict::undecided;
  std::vector<ClauseVerdict> clauses;
  std::size_t deciding = 0;  // the clause that failed worst, is least settled, or came closest
  std::optional<std::int64_t> requests_needed;

  Verdict of_requests = Verdict::undecided;  // before the period and the probes are considered
  std::optional<ClauseVerdict> probes;       // the deciding clause of the stall probes
  ProbeFindings probe_findings;

  [[nodiscard]] bool passes_by_probes() const {
    return probes && probes->verdict == Verdict::pass &&
           probe_findings.state == ProbeFindings::State::clear;
  }
  [[nodiscard]] bool fails_by_probes() const { return probes && probes->verdict == Verdict::fail; }
  [[nodiscard]] Verdict probes_verdict() const {
    if (fails_by_probes()) return Verdict::fail;
    return passes_by_probes() ? Verdict::pass : Verdict::undecided;
  }
};

// docs/design/statistics.md gives the method.
Judgement judge(const Budget& budget, const Observations& observations, stats::Looks looks,
                const Conditions& conditions);

// Marks the clauses that passed on optimistic figures, and takes back a pass that rested on one.
void withhold_optimistic_passes(Judgement& judgement,
                                const std::function<bool(const Clause&)>& optimistic);

// The limits on a wait. Where even a stall probe misses them, so would any request.
Budget budget_for_probes(const Budget& budget);

}  // namespace tokenpace::results
