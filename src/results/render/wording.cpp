#include "results/render/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::results {
namespace {

// Completes "70 of 73 requests …".
std::string achievement(const Clause& clause, bool one) {
  const std::string had = one ? "had its" : "had their";
  const std::string were = one ? "was" : "were";
  const std::string limit = format_duration(from_ms(clause.limit));
  switch (clause.metric) {
    case Metric::ttft:
      return had + " first token within " + limit;
    case Metric::ttfo:
      return had + " first output within " + limit;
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
      return were + " done within " + limit;
    case Metric::success:
      break;
  }
  return "succeeded";
}

std::string tally(const ClauseVerdict& judged) {
  return fmt::format(
      "{} of {} {}", format_count(judged.requests - judged.misses),
      count_of(judged.requests, judged.clause.metric == Metric::task ? "task" : "request"),
      achievement(judged.clause, judged.requests == 1));
}

std::string period_of(const ResultSummary& summary) {
  const double ms = 1e3 * summary.period_s.value_or(0);
  return format_duration(
      from_ms(ms < 1e4 ? std::ceil(ms / 100) * 100 : std::round(ms / 1e3) * 1e3));
}

std::string describe_stalls(const ClauseVerdict& judged) {
  const Stalls& stalls = judged.stalls;
  const double share = (static_cast<double>(judged.misses) + stalls.hidden_misses) /
                       (static_cast<double>(judged.requests) + stalls.hidden_misses);
  return fmt::format(
      "nothing was answered in time for up to {}, {}. Users who came at any moment would have "
      "missed {} about {:.0f}% of the time",
      format_ms(stalls.longest_ms), stalls.count == 1 ? "once" : count_of(stalls.count, "time"),
      describe_limit(judged.clause), 100 * share);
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

std::string why_undecided(const ResultSummary& summary, const Judgement& judgement) {
  const ClauseVerdict& judged = judgement.clauses[judgement.deciding];
  if (summary.client_overloaded) {
    return "tokenpace itself fell behind, so these figures cannot judge the server.";
  }
  if (summary.met_quota) {
    return "Your own quota turned requests away, so these figures cannot judge the server.";
  }
  if (summary.info.conditions.sampled)
    return "The file holds only some of the requests that were sent.";
  if (summary.records_missing) return "Some of the run's records are missing.";
  if (summary.info.ending == StopReason::partial)
    return "A rank was lost, so this result is partial.";
  if (summary.held_back) return "Your quota held the load below what was asked for.";
  if (judged.requests > 0 && !summary.full_load) {
    return "The run ended before most requests had met the full load.";
  }
  if (judgement.probes && !judgement.passes_by_probes() && !judged.by_stalls &&
      (judgement.probes->misses > 0 || judgement.probe_findings.stalls > 0)) {
    return fmt::format("{}, but {}. Use --duration 2m to keep the load on through that.",
                       tally(judged), why_probes_give_no_pass(judgement));
  }
  if (judgement.of_requests == Verdict::pass) {
    return fmt::format("{}, but the run ended after {}. A pass takes {}, so that a stall can show.",
                       tally(judged), period_of(summary),
                       format_duration(from_ms(summary.info.conditions.min_period_ms.value_or(0))));
  }
  if (judged.optimistic) {
    return fmt::format("{}, but the true figure may be worse, for a reason that the warnings give.",
                       tally(judged));
  }
  if (judged.by_stalls) {
    return fmt::format(
        "{}, but {}, if the server itself stalled. {}", tally(judged), describe_stalls(judged),
        summary.info.conditions.virtual_users() == 1 && !summary.info.conditions.scheduled
            ? "At concurrency 1, a stall looks like a slow request: run bench with "
              "no --concurrency."
            : "A longer --duration may settle it.");
  }
  if (judged.requests == 0 && !judgement.requests_needed) {
    return fmt::format("No reply has the figure that is needed to judge {}.",
                       describe_limit(judged.clause));
  }
  if (judged.requests == 0) return "No request was measured to its end.";
  const std::string so_far = fmt::format(
      "{}, which neither shows nor rules out {}%{}.", tally(judged), judged.clause.percentile,
      judged.cluster_size > 1 ? ", since the misses came in bursts" : "");
  if (!judgement.requests_needed) return so_far + " It is too close to call at any practical size.";
  const std::string needed =
      judged.clause.metric == Metric::task
          ? count_of(*judgement.requests_needed * judged.requests / summary.requests, "task")
          : count_of(*judgement.requests_needed, "request");
  return fmt::format("{} About {} in all should settle it.", so_far, needed);
}

std::string describe_prompts(const Conditions& conditions) {
  if (conditions.route) return "as the gateway's clients sent them";
  if (conditions.imported) return "as " + *conditions.imported + " sent and timed them";
  std::string output =
      conditions.output_lengths.value_or(format_count(conditions.output_tokens.value_or(0)));
  if (conditions.prompts) {
    return fmt::format("{} from {}, {}", count_of(conditions.prompt_count.value_or(0), "prompt"),
                       *conditions.prompts,
                       conditions.output_tokens
                           ? "up to " + output + (output == "1" ? " token out" : " tokens out")
                           : "each with its own cap");
  }
  if (conditions.trace) {
    return "the lengths in " + *conditions.trace +
           (conditions.output_tokens ? ", but " + output + " tokens out" : "");
  }
  return fmt::format("{} in, {} out",
                     conditions.input_lengths
                         ? *conditions.input_lengths + " tokens"
                         : count_of(conditions.input_tokens.value_or(0), "token"),
                     output);
}

std::string describe_tasks(const Conditions& conditions) {
  std::string text = "conversations";
  if (conditions.steps) text = "tasks of " + count_of(*conditions.steps, "step");
  if (conditions.turns)
    text += fmt::format(" of {}{}", conditions.step_tokens ? "" : "up to ",
                        count_of(*conditions.turns, "turn"));
  if (conditions.step_tokens)
    text +=
        fmt::format(", each adding the reply and {}", count_of(*conditions.step_tokens, "token"));
  if (conditions.tool_messages) text += " in a tool message";
  const double pause_ms = conditions.tool_time_ms.value_or(conditions.think_time_ms.value_or(0));
  return fmt::format("{}, with {} {} time", text,
                     pause_ms > 0 ? format_duration(from_ms(pause_ms)) + " of" : "no",
                     conditions.steps ? "tool" : "think");
}

std::string describe_arrivals(const Conditions& conditions) {
  if (conditions.route)
    return conditions.route->empty() ? "live traffic"
                                     : "live traffic to the route " + *conditions.route;
  if (conditions.every_ms)
    return "a probe about every " + format_duration(from_ms(*conditions.every_ms));
  if (!conditions.concurrency && !conditions.open_loop()) return "not recorded";
  if (conditions.scheduled) return "concurrency 1 (more while a reply is late)";
  const std::string most = format_count(conditions.concurrency.value_or(0));
  const std::string cap = conditions.concurrency ? ", concurrency at most " + most : "";
  if (conditions.rate)
    return fmt::format("{:g} requests per second ({}){}", *conditions.rate,
                       conditions.arrivals.value_or("arrivals unknown"), cap);
  if (!conditions.trace) return "concurrency " + most;
  const auto time = [](double ms) {
    return format_duration(from_ms(ms < 1e3 ? ms : std::round(ms / 100) * 100));
  };
  const double from = conditions.window_from_ms.value_or(0);
  const double to = conditions.window_to_ms.value_or(0);
  const double speed = conditions.speed.value_or(1);
  return fmt::format("the trace from {} to {} at {:g}× speed ({}){}", time(from), time(to), speed,
                     time((to - from) / speed), cap);
}

}  // namespace

std::string metric_title(Metric metric) {
  constexpr std::array titles{"First token", "First output", "Time per token", "Whole reply",
                              "Longest gap", "Token rate",   "Whole task",     "Success"};
  return titles.at(static_cast<std::size_t>(metric));
}

std::string metric_figure(Metric metric, double value) {
  // Rounding must not hide a failure.
  if (metric == Metric::success)
    return fmt::format("{:.4g}%", value < 100 ? std::min(value, 99.99) : value);
  return metric == Metric::tps ? format_number(value) + " /s" : format_ms(value);
}

std::string describe_limit(const Clause& clause) {
  if (clause.metric == Metric::success) return "the required success rate";
  if (clause.metric == Metric::tps)
    return fmt::format("the minimum of {} tokens per second", clause.limit);
  return fmt::format("the {} limit on the {}", format_duration(from_ms(clause.limit)),
                     lower(metric_title(clause.metric)));
}

std::string describe_requests(const Conditions& conditions) {
  std::string text = describe_prompts(conditions);
  if (conditions.reasoning_allowance > 0) {
    text +=
        fmt::format(" (and up to {} of reasoning)", format_count(conditions.reasoning_allowance));
  }
  if (conditions.reasoning) text += ", reasoning effort " + *conditions.reasoning;
  if (conditions.knows("cache_mode") && !conditions.route)
    text += fmt::format(", {} cache", conditions.cache_mode);
  if (conditions.cache_share) text += fmt::format(" ({:g}% shared)", *conditions.cache_share * 100);
  if (conditions.knows("api")) text += ", " + conditions.api;
  if (!conditions.stream) text += ", not streamed";
  return conditions.has_tasks() ? text + "; " + describe_tasks(conditions) : text;
}

std::string describe_sizes(const ResultSummary& summary) {
  const Conditions& conditions = summary.info.conditions;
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

std::string describe_load(const Conditions& conditions) {
  std::vector<std::string> parts{describe_arrivals(conditions)};
  if (conditions.idle_ms)
    parts.push_back("each after a pause of " + format_duration(from_ms(*conditions.idle_ms)));
  if (conditions.interleaved)
    parts.emplace_back(conditions.open_loop() ? "at the same time as the other targets"
                                              : "alternating with the other targets");
  if (conditions.rpm)
    parts.push_back(fmt::format("at most {} per minute", count_of(*conditions.rpm, "request")));
  if (conditions.tpm)
    parts.push_back(fmt::format("at most {} per minute", count_of(*conditions.tpm, "token")));
  if (conditions.http) parts.push_back("HTTP/" + *conditions.http);
  if (conditions.ramp_ms > 0)
    parts.push_back(format_duration(from_ms(conditions.ramp_ms)) + " ramp");
  if (conditions.ranks) parts.push_back("from " + count_of(*conditions.ranks, "rank"));
  if (conditions.threads > 1) parts.push_back(count_of(conditions.threads, "thread"));
  if (conditions.knows("connections") && !conditions.route)
    parts.push_back(conditions.connections + " connections");
  if (conditions.proxy) parts.push_back("through the proxy " + *conditions.proxy);
  if (conditions.insecure) parts.emplace_back("certificate not checked");
  if (conditions.region) parts.push_back("region " + *conditions.region);
  if (conditions.warmup > 0) parts.push_back(count_of(conditions.warmup, "warm-up request"));
  if (conditions.knows("timeout_ms") && !conditions.route)
    parts.push_back(format_duration(from_ms(conditions.timeout_ms)) + " timeout");
  if (const auto& silence = conditions.silence_timeout_ms) {
    parts.back() += fmt::format(" ({} if silent)", format_duration(from_ms(*silence)));
  }
  return join(parts, ", ");
}

std::string describe_limits(const Conditions& conditions) {
  std::vector<std::string> limits;
  if (conditions.max_requests) limits.push_back(count_of(*conditions.max_requests, "request"));
  if (conditions.max_tasks)
    limits.push_back(count_of(*conditions.max_tasks, conditions.steps ? "task" : "conversation"));
  if (conditions.max_duration_ms) {
    limits.push_back(format_duration(from_ms(*conditions.max_duration_ms)));
  }
  const std::string caps = join(limits, " or ");
  if (conditions.stop == StopRule::decided) {
    const double least_ms = conditions.min_period_ms.value_or(0);
    const std::string least =
        fmt::format(" (a pass takes {} at least)", format_duration(from_ms(least_ms)));
    return fmt::format("at a verdict{}, or after {}", least_ms > 0 ? least : "", caps);
  }
  return "after " + caps + (conditions.stop == StopRule::quick ? " (a first look)" : "");
}

std::string subject_of(const ResultInfo& info) {
  const std::string& target = info.conditions.target;
  if (!info.slice || info.slice->label.empty() || info.slice->label == target) return target;
  return fmt::format("The group \"{}\"", info.slice->label);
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
  if (summary.succeeded == 0 && summary.failed > 0) return "No request succeeded.";
  const Judgement& judgement = *summary.judgement;
  const ClauseVerdict& judged = judgement.clauses[judgement.deciding];
  const std::string budget = "the budget " + summary.info.conditions.budget.value_or("");
  const std::string target = subject_of(summary.info);
  if (judgement.verdict == Verdict::pass) {
    return std::string(
        trim(fmt::format("{} meets every clause of {}, with 95% confidence: {}. {}", target, budget,
                         tally(judged), coverage_sentence(summary))));
  }
  if (judgement.verdict == Verdict::fail && judgement.fails_by_probes()) {
    return fmt::format("{} misses {} even with no load: {}.", target, budget,
                       describe_probes(*judgement.probes));
  }
  if (judgement.verdict == Verdict::fail && judged.verdict == Verdict::fail && judged.by_stalls)
    return fmt::format("{} stalls, and so misses {}: {}.", target, budget, describe_stalls(judged));
  if (judgement.verdict == Verdict::fail && judged.verdict != Verdict::fail) {
    return fmt::format("{} does not keep up with this rate: its backlog grows.", target);
  }
  if (judgement.verdict == Verdict::fail) {
    return fmt::format("{} misses {}: {}, where {}% must.", target, budget, tally(judged),
                       judged.clause.percentile);
  }
  return why_undecided(summary, judgement);
}

}  // namespace tokenpace::results
