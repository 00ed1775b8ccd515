#include <algorithm>
#include <cmath>

#include "analysis/findings.h"
#include "core/text.h"

namespace tokenpace {
namespace {

void check_cache(Findings& found) {
  const std::string& mode = found.conditions.cache_mode;
  if (const auto some = found.replies_with(&ReplyCounts::opening_hits); some && mode == "cold") {
    found.warn(
        "cache_hits",
        "{} hit the server's prompt cache in a cold run, so first tokens look early. The server "
        "may add a long prompt of its own: raise --input-tokens, or turn its cache off.",
        *some);
  }
  if (const auto some = found.replies_with(&ReplyCounts::repeated)) {
    found.warn("prompts_reused",
               "{} were to prompts that this run had already sent, since the file has only {}. {}",
               *some, format_count(found.conditions.prompt_count.value_or(0)),
               mode == "cold" ? "Each was salted afresh; add prompts for a wider sample."
                              : "A cache can flatter those: add prompts, or use --cache cold.");
  }
  if (const auto some = found.replies_with(&ReplyCounts::known_already, 0.1);
      some && found.conditions.prompts && mode != "cold") {
    found.warn(
        "already_cached",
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
    found.warn("cache_misses",
               "{} in a warm run did not have over half their input cached. The prefix may be too "
               "short, or each slot or replica may have its own cache: raise --input-tokens or "
               "--cache-share, or add --warmup.",
               *some);
  }
}

void check_stream(Findings& found) {
  if (const auto some = found.replies_with(&ReplyCounts::no_output)) {
    found.warn(
        "no_visible_output",
        "{} held only reasoning or white space, which usually means that reasoning used up the "
        "output cap. Raise --reasoning-allowance, or lower the model's reasoning effort.",
        *some);
  }
  const auto& slice = found.summary.info.slice;
  const bool all_stream =
      found.conditions.stream && (!slice || std::ranges::count(slice->mixed, "stream") == 0);
  if (const auto some = found.replies_with(&ReplyCounts::buffered, 0.1); some && all_stream) {
    found.warn("buffered_stream",
               "{} came all at once or in large lumps: something buffers the stream, which delays "
               "the first token and hides the token rate. Turn off buffering and compression in "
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

void check_rate(Findings& found) {
  constexpr double fastest_usual_tps = 1'500;
  if (found.summary.tps.n == 0 || found.replies_with(&ReplyCounts::buffered, 0.1)) return;
  const double bias = found.observations.replies().rate_bias_millionths / 1e6 /
                      static_cast<double>(found.summary.tps.n);
  if (found.summary.tps.median() > fastest_usual_tps) {
    found.warn(
        "implausible_rate",
        "Only special hardware makes {} tokens a second. Unless this is such, something holds each "
        "reply back and then replays it: turn off buffering or output filtering in any proxy.",
        format_number(found.summary.tps.median()));
  } else if (bias > 0.05) {
    found.warn("grouped_tokens",
               "Tokens came in groups, and the first group takes no time in the token rate, which "
               "is about {:.0f}% too high: the model's own is near {} a second. Raise "
               "--output-tokens, or lower the server's stream interval.",
               bias * 100, format_number(found.summary.tps.median() / (1 + bias)));
  }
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
               "{} reported no usage, so their token counts and rates are estimates from the text. "
               "{}",
               *some,
               found.conditions.route
                   ? "Ask for it in the client, or set include_usage = true on the route."
                   : "Use a server that honours stream_options.include_usage.");
  }
  if (const auto some = found.replies_with(&ReplyCounts::counts_contradict)) {
    found.warn("inconsistent_counts",
               "{} reported counts that cannot be: more reasoning than output, more cached than "
               "input, or more output than was streamed. Their token rates are estimates; check "
               "the server's usage reports before relying on them.",
               *some);
  }
}

void check_lengths(Findings& found) {
  const Conditions& conditions = found.conditions;
  const std::string asked = conditions.output_tokens && !conditions.output_lengths
                                ? format_count(*conditions.output_tokens) + " tokens"
                                : "length";
  if (const auto some = found.replies_with(&ReplyCounts::too_short, 0.1)) {
    found.warn(
        "short_outputs",
        "{} were well short of the {} asked for, so total times look better than they would be. "
        "Use a server that honours ignore_eos, or set --output-tokens to the real length.",
        *some, asked);
  }
  // Reasoning that is neither streamed nor counted apart looks like more output.
  const bool may_hide_reasoning = !conditions.stream && conditions.reasoning_allowance > 0;
  const auto is_long =
      may_hide_reasoning ? &ReplyCounts::too_long_with_reasoning : &ReplyCounts::too_long;
  if (const auto some = found.replies_with(is_long, 0.1)) {
    found.warn(
        "long_outputs",
        "{} were well over the {} asked for, so total times look worse than they would be. Set "
        "--output-tokens to the real length, or limit the output on the server.",
        *some, asked);
  }
  if (const auto some = found.replies_with(&ReplyCounts::capped, 0.1);
      some && conditions.prompts && conditions.output_tokens) {
    found.warn(
        "capped_outputs",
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
      got > wanted ? "Its template, the salt and any --extra-body take that much room: ask for "
                     "longer prompts."
                   : "It may cut prompts to its context: enlarge that, or lower --input-tokens.");
}

}  // namespace

void check_replies(Findings& findings) {
  check_cache(findings);
  check_stream(findings);
  if (findings.conditions.stream) check_rate(findings);
  check_counts(findings);
  check_lengths(findings);
}

}  // namespace tokenpace
