// Warnings about the replies: the cache, the stream, the token counts and the lengths.
#include <algorithm>
#include <cmath>

#include "results/summary/budget_split.h"
#include "results/summary/findings.h"

#include "model/warning_code.h"

namespace tokenpace::results {
namespace {

constexpr double worth_a_warning = 0.1;  // of the replies, for a trait that a few may have

void check_cache(Findings& found) {
  const std::string& mode = found.conditions.cache_mode;
  if (const auto some = found.replies_with(&ReplyCounts::opening_hits); some && mode == "cold") {
    found.warn(
        code_text(WarningCode::cache_hits),
        "{} hit the server's prompt cache in a cold run, so first tokens look early. The server "
        "may add a long prompt of its own: raise --input-tokens, or turn its cache off.",
        *some);
  }
  if (const auto some = found.replies_with(&ReplyCounts::repeated)) {
    found.warn(code_text(WarningCode::prompts_reused),
               "{} were to prompts that this run had already sent, since the file has only {}. {}",
               *some, format_count(found.conditions.prompt_count.value_or(0)),
               mode == "cold"
                   ? "Each got a new random prefix; add prompts for a wider sample."
                   : "A cache can make those look faster: add prompts, or use --cache cold.");
  }
  if (const auto some = found.replies_with(&ReplyCounts::known_already, worth_a_warning);
      some && found.conditions.prompts && mode != "cold") {
    found.warn(
        code_text(WarningCode::already_cached),
        "{} were to prompts that the server had cached to their end, most likely from an earlier "
        "run of this file, so first tokens "
        "look early. Unless your users repeat whole prompts, use other prompts or --cache cold.",
        *some);
  }
  if (mode != "warm") return;
  if (found.summary.hit_ttft_ms.n + found.summary.miss_ttft_ms.n == 0) {
    found.warn(
        "cache_unconfirmed",
        "The server reported no cached tokens, so nothing confirms that this run was warm. The "
        "prefix may be too short for it; vLLM needs --enable-prompt-tokens-details, and SGLang "
        "--enable-cache-report.");
  } else if (const auto some = found.replies_with(&ReplyCounts::opening_others, 0.05)) {
    found.warn(code_text(WarningCode::cache_misses),
               "{} in a warm run did not have over half their input cached. The prefix may be too "
               "short, or each slot or replica may have its own cache: raise --input-tokens or "
               "--cache-share, or add --warmup.",
               *some);
  }
}

void check_stream(Findings& found) {
  if (const auto some = found.replies_with(&ReplyCounts::no_output)) {
    found.warn(
        code_text(WarningCode::no_visible_output),
        "{} held only reasoning or white space, which usually means that reasoning used up the "
        "output cap. Raise --reasoning-allowance, or lower the model's reasoning effort.",
        *some);
  }
  const auto& slice = found.summary.info.slice;
  const bool all_stream =
      found.conditions.stream && (!slice || std::ranges::count(slice->mixed, "stream") == 0);
  if (const auto some = found.replies_with(&ReplyCounts::buffered, worth_a_warning);
      some && all_stream) {
    found.warn(code_text(WarningCode::buffered_stream),
               "{} came all at once or in large lumps: something buffers the stream, which delays "
               "the first token. Turn off buffering and compression in "
               "any proxy (nginx: proxy_buffering off).",
               *some);
  }
  if (const auto some = found.replies_with(&ReplyCounts::malformed)) {
    found.warn("malformed_events",
               "{} held events that are not JSON, and any tokens in those went untimed. Check what "
               "the server or a proxy adds to the stream.",
               *some);
  }
}

std::string_view advice_on_untimed(const Conditions& conditions) {
  if (conditions.operation() == Operation::speech) return "Ask for speech as pcm, wav or mp3.";
  if (conditions.operation() == Operation::realtime && !conditions.route)
    return "The server heard the speech end before the recording's last sound. Trim the recording "
           "to its last word.";
  return "tokenpace runs export marks each such call as untimed.";
}

void check_untimed(Findings& found) {
  const std::int64_t count = found.observations.replies().untimed;
  if (count == 0) return;
  found.warn("untimed",
             "{} of {} had a part that could not be timed, and so cannot count towards a pass. {}",
             format_count(count), count_of(found.summary.succeeded, noun_of(found.conditions)),
             advice_on_untimed(found.conditions));
}

void check_rate(Findings& found) {
  constexpr double fastest_usual_tps = 1'500;
  if (found.summary.tps.n == 0 || found.replies_with(&ReplyCounts::buffered, worth_a_warning))
    return;
  if (found.summary.tps.median() <= fastest_usual_tps) return;
  found.warn(code_text(WarningCode::implausible_rate),
             "Only special hardware makes {} tokens per second. Unless this server has it, "
             "something holds each reply back and then replays it: turn off buffering or output "
             "filtering in any proxy.",
             format_number(found.summary.tps.median()));
}

void check_counts(Findings& found) {
  if (const auto some = found.replies_with(&ReplyCounts::filtered)) {
    found.warn("content_filter",
               "{} were cut by the server's content filter, so their times are not those of whole "
               "answers. Use a deployment that does not filter a request for a story.",
               *some);
  }
  if (const auto some = found.replies_with(&ReplyCounts::tokens_estimated)) {
    found.warn("estimated_counts",
               "{} reported no usage, so their token counts are estimates from the text, and "
               "those whose events held several tokens have no rate. {}",
               *some,
               found.conditions.route
                   ? "Ask for it in the client, or set include_usage = true on the route."
                   : "Use a server that honours stream_options.include_usage.");
  }
  if (const auto some = found.replies_with(&ReplyCounts::counts_contradict)) {
    found.warn(
        "inconsistent_counts",
        "{} reported counts that cannot be: more reasoning than output, more cached than "
        "input, or more output than was streamed. Token rates are of what was streamed; check "
        "the server's usage reports before relying on its counts.",
        *some);
  }
}

void check_lengths(Findings& found) {
  const Conditions& conditions = found.conditions;
  const std::string asked = conditions.output_tokens && !conditions.output_lengths
                                ? format_count(*conditions.output_tokens) + " tokens"
                                : "length";
  if (const auto some = found.replies_with(&ReplyCounts::too_short, worth_a_warning)) {
    found.warn(
        code_text(WarningCode::short_outputs),
        "{} were well short of the {} asked for, so total times look better than they would be. "
        "Use a server that honours ignore_eos, or set --output-tokens to the real length.",
        *some, asked);
  }
  // Reasoning that is neither streamed nor counted apart looks like more output.
  const bool may_hide_reasoning = !conditions.stream && conditions.reasoning_allowance > 0;
  const auto is_long =
      may_hide_reasoning ? &ReplyCounts::too_long_with_reasoning : &ReplyCounts::too_long;
  if (const auto some = found.replies_with(is_long, worth_a_warning)) {
    found.warn(
        code_text(WarningCode::long_outputs),
        "{} were well over the {} asked for, so total times look worse than they would be. Set "
        "--output-tokens to the real length, or limit the output on the server.",
        *some, asked);
  }
  if (const auto some = found.replies_with(&ReplyCounts::capped, worth_a_warning);
      some && conditions.prompts && conditions.output_tokens) {
    found.warn(
        code_text(WarningCode::capped_outputs),
        "{} were cut off at the cap of {}. If your application allows more, its total times are "
        "longer: set --output-tokens to its cap.",
        *some, count_of(*conditions.output_tokens, "token"));
  }

  const double wanted = found.observations.replies().input_wanted;
  const double got = found.observations.replies().input_got;
  const double prompts = found.observations.replies().sized_prompts;
  if (std::abs(got - wanted) <= std::max(0.05 * wanted, 2 * prompts)) return;
  found.warn(
      "input_length", "The server counted {} input tokens on average, not the {} asked for. {}",
      format_count(std::llround(got / prompts)), format_count(std::llround(wanted / prompts)),
      got > wanted ? "Its chat template, tokenpace's random prefix and any --extra-body take that "
                     "much room: ask for longer prompts."
                   : "It may cut prompts to its context: enlarge that, or lower --input-tokens.");
}

}  // namespace

bool replies_are_optimistic(const Clause& clause, const Conditions& conditions,
                            const Observations& observations) {
  if (conditions.continuous()) return false;
  const auto over = [&](std::int64_t ReplyCounts::* trait, double share) {
    return static_cast<double>(observations.replies().*trait) >
           share * static_cast<double>(observations.succeeded());
  };
  const double allowed = clause.allowed_miss_rate();
  const ReplyCounts& replies = observations.replies();
  const bool from_cache =
      conditions.cache_mode == "cold"
          ? over(&ReplyCounts::opening_hits, allowed)
          : over(&ReplyCounts::repeated_hits, allowed) ||
                (conditions.prompts && over(&ReplyCounts::known_already, worth_a_warning));
  const bool began_early = from_cache || replies.input_got < 0.8 * replies.input_wanted;
  switch (clause.metric) {
    case Metric::ttft:
    case Metric::ttfo:
      return began_early;
    case Metric::total:
    case Metric::task:
      return began_early || over(&ReplyCounts::filtered, allowed) ||
             over(&ReplyCounts::too_short, worth_a_warning) ||
             (conditions.default_cap && over(&ReplyCounts::capped, worth_a_warning));
    case Metric::tpot:
    case Metric::tps:
      return conditions.stream && over(&ReplyCounts::without_rate, worth_a_warning);
    default:
      return false;
  }
}

void check_replies(Findings& findings) {
  // These are of what a client sees of a stream, and a span holds none of that.
  if (is_traced(findings.conditions)) return;
  check_untimed(findings);
  const Operation operation = findings.conditions.operation();
  if (operation == Operation::task) return;
  if (operation == Operation::generation || operation == Operation::pipeline ||
      findings.conditions.cache_mode == "cold")
    check_cache(findings);
  if (operation != Operation::generation) {
    if (operation == Operation::pipeline) check_lengths(findings);
    return;
  }
  check_stream(findings);
  if (findings.conditions.stream) check_rate(findings);
  check_counts(findings);
  check_lengths(findings);
}

}  // namespace tokenpace::results
