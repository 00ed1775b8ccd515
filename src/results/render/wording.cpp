#include "results/render/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "results/summary/budget_split.h"

namespace tokenpace::results {
namespace {

// Completes "70 of 73 requests …".
std::string achievement(const Clause& clause, const Conditions& conditions, bool one) {
  const std::string had = one ? "had its" : "had their";
  const std::string were = one ? "was" : "were";
  const std::string limit = format_duration(from_ms(clause.limit));
  switch (clause.metric) {
    case Metric::ttft:
    case Metric::ttfo:
      return fmt::format("{} {} within {}", had, lower(metric_title(clause.metric, conditions)),
                         limit);
    case Metric::tpot:
      return "took at most " + limit + " a token";
    case Metric::total:
      return were + " complete within " + limit;
    case Metric::gap:
      return "never paused for over " + limit;
    case Metric::stall:
      return "kept a player waiting for at most " + limit;
    case Metric::tps:
      return fmt::format("reached {} tokens per second", clause.limit);
    case Metric::task:
      if (holds_turns(conditions)) return had + " first sound within " + limit;
      return were + " done within " + limit;
    case Metric::success:
      break;
  }
  return "succeeded";
}

std::string counted_by(const Clause& clause, const Conditions& conditions) {
  const std::string noun = noun_of(conditions);
  return clause.metric == Metric::task && noun == "request" ? "task" : noun;
}

std::string period_of(const ResultSummary& summary) {
  const double ms = 1e3 * summary.period_s.value_or(0);
  return format_duration(
      from_ms(ms < 1e4 ? std::ceil(ms / 100) * 100 : std::round(ms / 1e3) * 1e3));
}

std::string describe_stalls(const ClauseVerdict& judged, const Conditions& conditions) {
  const Stalls& stalls = judged.stalls;
  const double share = (static_cast<double>(judged.misses) + stalls.hidden_misses) /
                       (static_cast<double>(judged.requests) + stalls.hidden_misses);
  return fmt::format(
      "nothing was answered in time for up to {}, {}. Users who came at any moment would have "
      "missed {} about {:.0f}% of the time",
      format_ms(stalls.longest_ms), stalls.count == 1 ? "once" : count_of(stalls.count, "time"),
      describe_limit(judged.clause, conditions), 100 * share);
}

std::string describe_probes(const ClauseVerdict& probes) {
  const std::string limit = format_duration(from_ms(probes.clause.limit));
  return fmt::format(
      "while the load was paused, {} of {} {}", format_count(probes.misses),
      count_of(probes.requests, "tiny probe request"),
      probes.clause.metric == Metric::success ? "failed" : "failed or waited over " + limit);
}

std::string why_probes_give_no_pass(const Judgement& judgement) {
  const ProbeFindings& found = judgement.probe_findings;
  if (found.stalls == 0) return describe_probes(*judgement.probes);
  return fmt::format("while the load was paused, the server stalled {} for up to {}",
                     found.stalls == 1 ? "once" : count_of(found.stalls, "time"),
                     format_ms(found.longest_ms));
}

std::string why_untimed(const ResultSummary& summary, const ClauseVerdict& judged) {
  const Conditions& conditions = summary.info.conditions;
  const std::string some =
      fmt::format("{} of {}", format_count(judged.untimed),
                  count_of(judged.requests, counted_by(judged.clause, conditions)));
  const std::string limit = describe_limit(judged.clause, conditions);
  if (2 * judged.clients_left > judged.untimed)
    return fmt::format(
        "The clients of {} left while they were slow enough that they may have missed {}.", some,
        limit);
  if (summary.unfinished >= judged.untimed)
    return fmt::format("{} had not finished, and may yet miss {}.", some, limit);
  if (!is_traced(conditions)) {
    return fmt::format("{} had a part that was not timed, so the true wait may be over {}.", some,
                       limit);
  }
  return fmt::format(
      "For {}, the spans do not give the figure that is needed to judge {}. Limit {} instead.",
      some, limit,
      judged.clause.metric != Metric::ttft && summary.ttft_ms.n > 0 ? "ttft, total or task"
                                                                    : "total or task");
}

// Empty where it is one.
std::string why_no_fair_sample(const ResultSummary& summary) {
  if (summary.client_overloaded) {
    return "tokenpace itself fell behind, so these figures cannot judge the server.";
  }
  if (summary.met_quota) {
    return "Your own quota turned requests away, so these figures cannot judge the server.";
  }
  if (summary.info.conditions.sampled) {
    return is_traced(summary.info.conditions)
               ? "A sampler kept some traces more readily than others, so these are no fair sample."
               : "The file holds only some of the requests that were sent.";
  }
  if (is_of_unknown_kind(summary.info.conditions)) {
    return fmt::format("{} had not finished, so {} kind is not known.",
                       count_of(summary.requests, "task"), summary.requests == 1 ? "its" : "their");
  }
  if (summary.records_missing) return "Some of the run's records are missing.";
  if (summary.info.ending == StopReason::partial)
    return "A rank was lost, so this result is partial.";
  if (summary.held_back) return "Your quota held the load below what was asked for.";
  return {};
}

std::string why_undecided(const ResultSummary& summary, const Judgement& judgement) {
  const ClauseVerdict& judged = judgement.clauses[judgement.deciding];
  if (std::string why = why_no_fair_sample(summary); !why.empty()) return why;
  if (judged.requests > 0 && !summary.full_load) {
    return "The run ended before most requests had met the full load.";
  }
  if (judgement.probes && !judgement.passes_by_probes() && !judged.by_stalls &&
      (judgement.probes->misses > 0 || judgement.probe_findings.stalls > 0)) {
    return fmt::format("{}, but {}. Use --duration 2m to keep the load on through that.",
                       describe_tally(judged, summary.info.conditions),
                       why_probes_give_no_pass(judgement));
  }
  if (judgement.of_requests == Verdict::pass) {
    return fmt::format("{}, but the run ended after {}. A pass takes {}, so that a stall can show.",
                       describe_tally(judged, summary.info.conditions), period_of(summary),
                       format_duration(from_ms(summary.info.conditions.min_period_ms.value_or(0))));
  }
  if (judged.lacks_timing()) return why_untimed(summary, judged);
  if (judged.optimistic) {
    return fmt::format("{}, but the true figure may be worse, for a reason that the warnings give.",
                       describe_tally(judged, summary.info.conditions));
  }
  if (judged.by_stalls) {
    return fmt::format(
        "{}, but {}, if the server itself stalled. {}",
        describe_tally(judged, summary.info.conditions),
        describe_stalls(judged, summary.info.conditions),
        summary.info.conditions.virtual_users() == 1 && !summary.info.conditions.scheduled
            ? "At concurrency 1, a stall looks like a slow request: run bench with "
              "no --concurrency."
            : "A longer --duration may settle it.");
  }
  if (judged.requests == 0 && !judgement.requests_needed) {
    return fmt::format("No {} has the figure that is needed to judge {}.",
                       is_traced(summary.info.conditions) ? "span" : "reply",
                       describe_limit(judged.clause, summary.info.conditions));
  }
  if (judged.requests == 0)
    return fmt::format("No {} was measured to its end.", noun_of(summary.info.conditions));
  const std::string so_far =
      fmt::format("{}, which neither shows nor rules out {}%{}.",
                  describe_tally(judged, summary.info.conditions), judged.clause.percentile,
                  judged.cluster_size > 1 ? ", since the misses came in bursts" : "");
  if (!judgement.requests_needed) return so_far + " It is too close to call at any practical size.";
  const std::string needed =
      count_of(judged.clause.metric == Metric::task
                   ? *judgement.requests_needed * judged.requests / summary.requests
                   : *judgement.requests_needed,
               counted_by(judged.clause, summary.info.conditions));
  return fmt::format("{} About {} in all should settle it.", so_far, needed);
}

}  // namespace

std::string metric_title(Metric metric, const Conditions& conditions) {
  constexpr std::array titles{"First token", "First output", "Time per token",
                              "Whole reply", "Longest gap",  "Token rate",
                              "Whole task",  "Player stall", "Success"};
  static_assert(titles.size() == names_of(Metric{}).size());
  const bool turn = noun_of(conditions) == "turn";
  if (metric == Metric::ttfo && first_output_is_sound(conditions)) return "First sound";
  if (metric == Metric::ttft && first_output_is_sound(conditions)) return "First audio";
  if (metric == Metric::ttfo && conditions.operation() == Operation::transcription)
    return "Final transcript";
  if (metric == Metric::ttft && !conditions.generates()) return "First response";
  if (metric == Metric::task && holds_turns(conditions)) return "First sound";
  if (metric == Metric::total && conditions.api == task_api) return "Whole task";
  if (turn && (metric == Metric::total || metric == Metric::task)) return "Whole turn";
  return titles.at(static_cast<std::size_t>(metric));
}

std::string metric_figure(Metric metric, double value) {
  // Rounding must not hide a failure.
  if (metric == Metric::success)
    return fmt::format("{:.4g}%", value < 100 ? std::min(value, 99.99) : value);
  return metric == Metric::tps ? format_number(value) + " /s" : format_ms(value);
}

std::string describe_limit(const Clause& clause, const Conditions& conditions) {
  if (clause.metric == Metric::success) return "the required success rate";
  if (clause.metric == Metric::tps)
    return fmt::format("the minimum of {} tokens per second", clause.limit);
  return fmt::format("the {} limit on the {}", format_duration(from_ms(clause.limit)),
                     lower(metric_title(clause.metric, conditions)));
}

std::string describe_sizes(const ResultSummary& summary) {
  const Conditions& conditions = summary.info.conditions;
  if (!conditions.generates()) return {};
  const bool fixed = conditions.input_tokens && !conditions.input_lengths &&
                     !conditions.output_lengths && !conditions.has_tasks();
  if (fixed || summary.input_tokens.n == 0 || summary.output_tokens.n == 0) return {};
  const auto spread = [](const Distribution& tokens) {
    return fmt::format("{} ({} to {})", format_count(std::llround(tokens.median())),
                       format_count(std::llround(tokens.min)),
                       format_count(std::llround(tokens.max)));
  };
  return fmt::format("a median of {} tokens in, and {} out", spread(summary.input_tokens),
                     spread(summary.output_tokens));
}

std::string describe_streaming(const ResultSummary& summary) {
  if (!summary.streaming_saves_ms) return {};
  const double saved = *summary.streaming_saves_ms;
  const double whole = summary.total_ms.median();
  if (!summary.info.conditions.stream) {
    return fmt::format(
        "would save up to {} of the median wait of {}: with no other load, a stream began after {}",
        format_ms(saved), format_ms(whole),
        format_ms(summary.info.probes.streamed_ttft_ms.value_or(0)));
  }
  if (saved < 1) return {};
  return fmt::format("saves a median of {} of the {} wait for a whole reply", format_ms(saved),
                     format_ms(whole));
}

std::string subject_of(const ResultInfo& info) {
  const std::string& target = info.conditions.target;
  const bool grouped = info.slice && !info.slice->label.empty() && info.slice->label != target;
  if (is_traced(info.conditions))
    return fmt::format("\"{}\"", grouped ? info.slice->label : target);
  if (!grouped) return info.conditions.operation() == Operation::task ? "The application" : target;
  return fmt::format("The group \"{}\"", info.slice->label);
}

std::string describe_tally(const ClauseVerdict& judged, const Conditions& conditions) {
  const std::string open =
      fmt::format(" ({} more {})", format_count(judged.untimed),
                  conditions.api == task_api ? "had not been seen to end" : "could not be timed");
  return fmt::format(
      "{} of {} {}{}", format_count(judged.requests - judged.misses - judged.untimed),
      count_of(judged.requests, counted_by(judged.clause, conditions)),
      achievement(judged.clause, conditions, judged.requests == 1), judged.untimed > 0 ? open : "");
}

std::string coverage_sentence(const ResultSummary& summary) {
  if (!summary.judgement || !summary.period_s || summary.info.conditions.continuous()) return {};
  std::string paused;
  if (const auto& probes = summary.judgement->probes) {
    paused = fmt::format(": {} under this load, and {} in between",
                         format_ms(1e3 * summary.duration_s.value_or(0)),
                         count_of(probes->requests, "tiny probe request"));
  }
  return fmt::format(
      "This was measured over {}{}. It cannot rule out a stall or slowdown that comes less often.",
      period_of(summary), paused);
}

std::string verdict_sentence(const ResultSummary& summary) {
  if (!summary.judgement) return {};
  if (summary.succeeded == 0 && summary.failed > 0)
    return fmt::format("No {} succeeded.", noun_of(summary.info.conditions));
  const Judgement& judgement = *summary.judgement;
  const ClauseVerdict& judged = judgement.clauses[judgement.deciding];
  const std::string budget = "the budget " + summary.info.conditions.budget.value_or("");
  const std::string target = subject_of(summary.info);
  if (judgement.verdict == Verdict::pass) {
    return std::string(trim(
        fmt::format("{} meets every clause of {}, with 95% confidence: {}. {}", target, budget,
                    describe_tally(judged, summary.info.conditions), coverage_sentence(summary))));
  }
  if (judgement.verdict == Verdict::fail && judgement.fails_by_probes()) {
    return fmt::format("{} misses {} even with no load: {}.", target, budget,
                       describe_probes(*judgement.probes));
  }
  if (judgement.verdict == Verdict::fail && judged.verdict == Verdict::fail && judged.by_stalls)
    return fmt::format("{} stalls, and so misses {}: {}.", target, budget,
                       describe_stalls(judged, summary.info.conditions));
  if (judgement.verdict == Verdict::fail && judged.verdict != Verdict::fail) {
    return fmt::format("{} does not keep up with this rate: its backlog grows.", target);
  }
  if (judgement.verdict == Verdict::fail) {
    return fmt::format("{} misses {}: {}, where {}% must.", target, budget,
                       describe_tally(judged, summary.info.conditions), judged.clause.percentile);
  }
  return why_undecided(summary, judgement);
}

}  // namespace tokenpace::results
