// Warnings about the run: its ending, its load, its failures and its size.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "model/warning_code.h"
#include "results/summary/budget_split.h"
#include "results/summary/diagnosis.h"
#include "results/summary/findings.h"
#include "results/summary/load_checks.h"

namespace tokenpace::results {
namespace {

void check_ending(Findings& found) {
  if (found.summary.records_missing) {
    found.warn("records_missing",
               "Some of this run's records are missing, and they may be the slow ones, so no "
               "verdict is given. Use its whole export, and choose requests with --where.");
  }
  if (found.conditions.route && found.summary.cancelled * 20 > found.summary.requests) {
    found.warn(code_text(WarningCode::clients_left),
               "The clients of {} left before the reply ended. The percentiles leave those out. "
               "A verdict counts those that had missed a limit, or were likely to.",
               count_of(found.summary.cancelled, "request"));
  }
  if (!found.summary.info.ended_early()) return;
  if (found.summary.info.ending == StopReason::interrupted && found.summary.cancelled == 0) {
    found.warn(code_text(WarningCode::interrupted),
               "Interrupted before its end. Let a run end to get all its requests.");
  } else if (found.summary.info.ending == StopReason::interrupted) {
    found.warn(code_text(WarningCode::interrupted),
               "Interrupted, with {} still open; the figures leave those out, and they may be the "
               "slow ones. Let a run end to see its whole tail.",
               count_of(found.summary.cancelled, "request"));
  } else if (found.summary.info.ending == StopReason::max_cost) {
    found.warn(code_text(WarningCode::max_cost),
               "Stopped after {}, since one more could have passed {}--max-cost. Raise it to "
               "measure more.",
               count_of(found.summary.requests, noun_of(found.conditions)),
               found.conditions.ranks > 1 ? "a rank's equal part of " : "");
  } else if (found.summary.info.ending == StopReason::quota) {
    found.warn(
        code_text(WarningCode::quota_exhausted),
        "Stopped after {}: your quota or credit at this provider is used up, or will not be back "
        "within 2 minutes. Add credit, raise the limit, or come back later.",
        count_of(found.summary.requests, noun_of(found.conditions)));
  } else if (found.summary.info.ending == StopReason::backlog) {
    found.warn(
        "backlog_full",
        "Stopped early, with more requests open or waiting than tokenpace can hold. Lower the "
        "rate, or raise ulimit -n if the server is keeping up.");
  } else if (found.summary.info.ending == StopReason::partial) {
    found.warn(
        "partial",
        "This result is partial: a rank was lost, so the rest stopped. Its last requests are "
        "missing, and they may be the slow ones; the load and the throughput fell short. "
        "Run it again, with a longer --cluster-timeout if the network only stalled.");
  } else if (found.summary.info.ending == StopReason::unfinished) {
    found.warn("unfinished",
               "This run is still going, or was killed; its open requests are missing, and they "
               "may be the slow ones. Let a run end to see its whole tail.");
  }
}

void check_unfinished(Findings& found) {
  if (found.summary.unfinished == 0) return;
  found.warn("unfinished_tasks",
             "{} of {} had not finished{}. The percentiles and the stages leave those out, and "
             "they may be the slow ones.",
             format_count(found.summary.unfinished), count_of(found.summary.requests, "task"),
             is_traced(found.conditions) ? ", or the outermost span was never sent" : "");
}

void check_client(Findings& found) {
  const std::string_view remedy =
      found.conditions.ranks > 1
          ? "Find the rank with tokenpace report --by rank, and free its CPU; or add --threads or "
            "ranks."
          : "Free this machine's CPU, add --threads if it has spare cores, or lower the load.";
  const ClientStrain strain = client_strain(found.observations);
  if (!found.summary.client_overloaded) {
    if (const auto some = found.replies_with(&ReplyCounts::timing_uncertain, 0.05);
        some && strain.late_reads > 0) {
      found.warn("timing_uncertain",
                 "For {}, tokenpace read late, so the first output's time is an upper bound. {}",
                 *some, remedy);
    }
  } else if (strain.lost_load > 0.05) {
    found.warn("client_overloaded",
               "tokenpace itself fell behind, so the load was {:.0f}% below what you asked for. {}",
               strain.lost_load * 100, remedy);
  } else {
    found.warn("client_overloaded",
               "tokenpace itself read replies too late to be sure of their times. {}", remedy);
  }
}

void check_failures(Findings& found) {
  if (found.summary.failures.empty()) return;
  std::int64_t by_quota = 0;
  for (const Failure& failure : found.summary.failures)
    by_quota += failure.quota == QuotaHit::rate && !found.conditions.route ? failure.count : 0;
  if (by_quota > 0) {
    found.warn(
        "rate_limited",
        "{} of {} met your own rate limit (429) and were not retried. That says nothing of the "
        "model's speed, so {}: state the limit with --rpm or --tpm, or send less.",
        format_count(by_quota), count_of(found.summary.requests, noun_of(found.conditions)),
        found.summary.met_quota ? "no verdict is given" : "any verdict leaves them out");
  }
  // A gateway's limit on a key is no failure of a target's.
  const auto other = std::ranges::find_if(found.summary.failures, [&](const Failure& failure) {
    return !failure.over_own_limit && (failure.quota != QuotaHit::rate || found.conditions.route);
  });
  if (other == found.summary.failures.end()) return;
  const Failure& usual = *other;
  found.warn(code_text(WarningCode::failed_requests),
             "{} of {} failed, which the percentiles leave out; most often: {}. {}",
             format_count(found.summary.failed),
             count_of(found.summary.requests, noun_of(found.conditions)),
             without_full_stop(usual.message), remedy_for(usual, found.conditions));
}

void check_load(Findings& found) {
  const Conditions& conditions = found.conditions;
  if (const auto growth = found.summary.backlog_ms_per_s) {
    found.warn(
        code_text(WarningCode::growing_backlog),
        "Requests came faster than they were served: each second added about {} to the wait. "
        "Lower --rate, or find the limit with --capacity.",
        format_ms(*growth));
  }
  if (const double share = paced_share(conditions, found.observations); share > 0.05) {
    found.warn(
        code_text(WarningCode::paced),
        "Requests were held back {:.0f}% of the time to stay inside your quota. That wait is in no "
        "latency figure, but the load and the throughput are the quota's: raise it, or ask for "
        "less.",
        share * 100);
  }
  if (found.summary.info.ending == StopReason::decided ||
      reached_full_load(conditions, found.observations))
    return;
  found.warn(code_text(WarningCode::load_not_reached),
             "Most of these requests met {}, so they say little about that load. Raise --requests "
             "or --duration{}.",
             conditions.rate
                 ? "a server that this rate had not yet filled"
                 : fmt::format("a concurrency below {}", format_count(conditions.virtual_users())),
             conditions.ramp_ms > 0 ? ", or shorten --ramp" : "");
}

// The kernel's round trip reaches only the nearest proxy or edge; the model list's also covers
// what lies behind that, but includes some of the server's own work.
void check_network(Findings& found) {
  if (!found.summary.judgement) return;
  constexpr double least_ms = 5;
  const double listing = found.summary.info.probes.listing_ms.value_or(0);
  for (std::size_t i = 0; i < found.summary.observed.size(); ++i) {
    const Clause& clause = found.summary.judgement->clauses[i].clause;
    const std::optional<double>& observed = found.summary.observed[i];
    const bool waits_for_network = clause.metric == Metric::ttft || clause.metric == Metric::ttfo ||
                                   clause.metric == Metric::total;
    if (!waits_for_network || !observed || *observed <= clause.limit) continue;
    const double enough = std::max(std::min(*observed - clause.limit, clause.limit), least_ms);
    const double measured = found.summary.rtt_ms.value_or(0);
    const bool by_listing = measured < enough;
    const double trip = by_listing ? listing : measured;
    if (trip < enough || trip > found.summary.ttft_ms.min) continue;
    found.warn(
        "network_round_trip",
        "{}{} {} for {}. A faster model {}: measure from where your users' servers are, or use an "
        "endpoint in a nearer region.",
        by_listing ? "A round trip that runs no model (the model list) takes "
                   : "The network's round trip takes ",
        format_ms(trip) + ",",
        trip >= clause.limit ? "which by itself is over the " + format_ms(clause.limit) + " allowed"
                             : "which by itself causes the miss of " + format_ms(clause.limit),
        name_of(clause.metric), trip >= clause.limit ? "cannot help" : "is not the only remedy");
    return;
  }
}

void check_bursts(Findings& found) {
  if (!found.summary.judgement) return;
  // From the end, so that an outage is put down to failures and not to a clause that they miss.
  const auto& clauses = found.summary.judgement->clauses;
  const ClauseVerdict& worst =
      *std::ranges::max_element(clauses.rbegin(), clauses.rend(), {}, &ClauseVerdict::cluster_size);
  if (worst.cluster_size <= 1) return;
  const bool failures = worst.clause.metric == Metric::success;
  found.warn(
      code_text(WarningCode::bursty),
      "{} came in bursts, so {} count as about {} independent ones. {}",
      failures ? "Failures" : fmt::format("Misses of {}", name_of(worst.clause.metric)),
      count_of(worst.requests, noun_of(found.conditions)),
      format_count(std::llround(static_cast<double>(worst.requests) / worst.cluster_size)),
      !found.summary.info.is_own_load() ? "See when they came, in the page's requests over time."
      : failures                        ? "Measure for longer with --duration."
                 : "Measure for longer with --duration; if they came at the start, add --warmup.");
}

void check_stalls(Findings& found) {
  if (!found.summary.judgement) return;
  const auto hidden = [](const ClauseVerdict& clause) { return clause.stalls.hidden_misses; };
  const ClauseVerdict& worst =
      *std::ranges::max_element(found.summary.judgement->clauses, {}, hidden);
  if (hidden(worst) < std::max(1.0, 0.01 * static_cast<double>(worst.requests))) return;
  found.warn("stalls",
             "At a fixed concurrency, each request waits for the last reply, so stalls of up to {} "
             "kept about {} from being sent. The verdict counts those as misses; the percentiles "
             "are of the requests that were sent. Use --rate to send through a stall.",
             format_ms(worst.stalls.longest_ms),
             count_of(std::llround(hidden(worst)), noun_of(found.conditions)));
}

void check_sample_size(Findings& found) {
  constexpr std::int64_t fewest_for_p95 = 72;
  const std::int64_t tasks = found.summary.task_ms.n;
  if (found.conditions.steps && tasks < fewest_for_p95 &&
      found.summary.succeeded >= fewest_for_p95) {
    found.warn(code_text(WarningCode::few_samples),
               "{} cannot bound the tail of the time per task: its true p95 may be well above the "
               "one shown. Use --tasks 72 or more.",
               count_of(tasks, "whole task"));
  }
  if (found.summary.succeeded >= fewest_for_p95) return;
  found.warn(code_text(WarningCode::few_samples),
             "{} cannot bound the tail: the true p95 may be well above the one shown. {} for "
             "p95, and 368 for p99.",
             count_of(found.summary.succeeded, "successful " + noun_of(found.conditions)),
             found.summary.info.is_own_load() ? "Use --requests 72 or more" : "It takes 72");
}

}  // namespace

void check_run(Findings& findings) {
  check_ending(findings);
  check_unfinished(findings);
  check_client(findings);
  check_failures(findings);
  if (findings.summary.succeeded == 0) return;
  if (findings.summary.info.is_own_load()) check_load(findings);
  check_network(findings);
  check_bursts(findings);
  check_stalls(findings);
  check_sample_size(findings);
}

}  // namespace tokenpace::results
