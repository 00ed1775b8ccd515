#include "analysis/warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "analysis/diagnosis.h"
#include "core/text.h"
#include "core/units.h"

namespace tokenpace {
namespace {

class Findings {
 public:
  Findings(const ResultSummary& summary, const Observations& observations)
      : summary_(summary), conditions_(summary.info.conditions), observations_(observations) {}

  std::vector<Warning> all() && {
    ending();
    client();
    failures();
    if (summary_.succeeded > 0) {
      load();
      network();
      bursts();
      stream();
      rate();
      lengths();
      sample_size();
    }
    warnings_.insert(warnings_.end(), summary_.info.notes.begin(), summary_.info.notes.end());
    return std::move(warnings_);
  }

 private:
  template <class... Args>
  void warn(const char* code, fmt::format_string<Args...> message, Args&&... args) {
    warnings_.push_back(
        {.code = code, .message = fmt::format(message, std::forward<Args>(args)...)});
  }

  // "3 of 73 replies", or nothing where no successful request has the trait.
  template <class Trait>
  [[nodiscard]] std::optional<std::string> replies_with(Trait trait, double least_share = 0) const {
    const auto count = std::ranges::count_if(observations_.samples(), [&](const Sample& sample) {
      return sample.status == Status::ok && std::invoke(trait, sample);
    });
    if (static_cast<double>(count) <= least_share * static_cast<double>(summary_.succeeded))
      return {};
    return fmt::format("{} of {} replies", format_count(count), format_count(summary_.succeeded));
  }

  void ending() {
    if (summary_.info.ending == Ending::interrupted) {
      warn("interrupted",
           "Interrupted, with {} still open; the figures leave those out, and they may be the slow "
           "ones. Let a run end to see its whole tail.",
           count_of(summary_.cancelled, "request"));
    } else if (summary_.info.ending == Ending::unfinished) {
      warn("unfinished",
           "This run is still going, or was killed; its open requests are missing, and they may be "
           "the slow ones. Let a run end to see its whole tail.");
    }
  }

  void client() {
    constexpr std::string_view remedy =
        "Free this machine's CPU, add --threads if it has spare cores, or lower --concurrency.";
    const ClientStrain strain = client_strain(observations_);
    if (!summary_.client_overloaded) {
      if (const auto some = replies_with(&Sample::timing_uncertain, 0.05);
          some && strain.late_reads > 0) {
        warn("timing_uncertain",
             "For {}, tokenpace read late, so the first token's time is an upper bound. {}", *some,
             remedy);
      }
    } else if (strain.lost_load > 0.05) {
      warn("client_overloaded",
           "tokenpace itself fell behind, so the load was {:.0f}% below what you asked for. {}",
           strain.lost_load * 100, remedy);
    } else {
      warn("client_overloaded",
           "tokenpace itself read replies too late to be sure of their times. {}", remedy);
    }
  }

  void failures() {
    if (summary_.failures.empty()) return;
    const Failure& usual = summary_.failures.front();
    warn("failed_requests", "{} of {} failed and are not in the percentiles; most often: {}. {}",
         format_count(summary_.failed), count_of(summary_.requests, "request"),
         without_full_stop(usual.message), remedy_for(cause_of(usual)));
  }

  void load() {
    if (summary_.full_load || summary_.info.ending == Ending::decided) return;
    warn("load_not_reached",
         "Most of these requests met fewer than {} callers, so they say little about that load. "
         "Raise "
         "--requests or --duration{}.",
         format_count(conditions_.concurrency),
         conditions_.ramp_ms > 0 ? ", or shorten --ramp" : "");
  }

  // The kernel's round trip reaches only the nearest proxy or edge; the model list's also covers
  // what lies behind that, but includes some of the server's own work.
  void network() {
    if (!summary_.judgement) return;
    constexpr double least_ms = 5;
    const double listing = summary_.info.listing_ms.value_or(0);
    for (std::size_t i = 0; i < summary_.observed.size(); ++i) {
      const Clause& clause = summary_.judgement->clauses[i].clause;
      const std::optional<double>& observed = summary_.observed[i];
      const bool waits_for_network = clause.metric == Metric::ttft ||
                                     clause.metric == Metric::ttfo ||
                                     clause.metric == Metric::total;
      if (!waits_for_network || !observed || *observed <= clause.limit) continue;
      const double enough = std::max(std::min(*observed - clause.limit, clause.limit), least_ms);
      const double measured = summary_.rtt_ms.value_or(0);
      const bool by_listing = measured < enough;
      const double trip = by_listing ? listing : measured;
      if (trip < enough || trip > summary_.ttft_ms.min) continue;
      warn("network_round_trip",
           "{}{} {} for {}. A faster model {}: measure from where your users' servers are, or use "
           "an endpoint in a nearer region.",
           by_listing ? "A round trip that runs no model (the model list) takes "
                      : "The network's round trip takes ",
           format_ms(trip) + ",",
           trip >= clause.limit ? "which alone is over the " + format_ms(clause.limit) + " allowed"
                                : "which alone causes the miss of " + format_ms(clause.limit),
           name_of(clause.metric), trip >= clause.limit ? "cannot help" : "is not the only remedy");
      return;
    }
  }

  void bursts() {
    if (!summary_.judgement) return;
    // From the end, so that an outage is put down to failures and not to a clause that they miss.
    const auto& clauses = summary_.judgement->clauses;
    const ClauseVerdict& worst = *std::ranges::max_element(clauses.rbegin(), clauses.rend(), {},
                                                           &ClauseVerdict::cluster_size);
    if (worst.cluster_size <= 1) return;
    const bool failures = worst.clause.metric == Metric::success;
    warn("bursty",
         "{} came in bursts, so {} count as about {} independent ones. Measure for longer with "
         "--duration{}.",
         failures ? "Failures" : fmt::format("Misses of {}", name_of(worst.clause.metric)),
         count_of(worst.requests, "request"),
         format_count(std::llround(static_cast<double>(worst.requests) / worst.cluster_size)),
         failures ? "" : "; if they came at the start, add --warmup");
  }

  void stream() {
    if (const auto some = replies_with(&Sample::cache_hit);
        some && conditions_.cache_mode == "cold") {
      warn("cache_hits",
           "{} hit the server's prompt cache in a cold run, so first tokens look early. The server "
           "may add a long prompt of its own: raise --input-tokens, or turn its cache off.",
           *some);
    }
    if (const auto some = replies_with([](const Sample& s) { return std::isnan(s.ttfo_ms); })) {
      warn("no_visible_output",
           "{} held only reasoning or white space, which usually means that reasoning used up the "
           "output cap. Raise --reasoning-allowance, or lower the model's reasoning effort.",
           *some);
    }
    if (const auto some = replies_with(&Sample::buffered, 0.1)) {
      warn("buffered_stream",
           "{} came all at once or in large lumps: something buffers the stream, which delays the "
           "first token and hides the token rate. Turn off buffering and compression in any proxy "
           "(nginx: proxy_buffering off).",
           *some);
    }
    if (const auto some = replies_with(&Sample::malformed)) {
      warn("malformed_events",
           "{} held events that are not JSON, and any tokens in those went untimed. Check what the "
           "server or a proxy adds to the stream.",
           *some);
    }
  }

  void rate() {
    constexpr double fastest_usual_tps = 1'500;
    if (summary_.tps.n == 0 || replies_with(&Sample::buffered, 0.1)) return;
    double bias = 0;
    for (const Sample& sample : observations_.samples()) {
      if (sample.status == Status::ok)
        bias += sample.rate_bias / static_cast<double>(summary_.tps.n);
    }
    if (summary_.tps.median() > fastest_usual_tps) {
      warn("implausible_rate",
           "Only special hardware makes {} tokens a second. Unless this is such, something holds "
           "each "
           "reply back and then replays it: turn off buffering or output filtering in any proxy.",
           format_number(summary_.tps.median()));
    } else if (bias > 0.05) {
      warn("grouped_tokens",
           "Tokens came in groups, and the first group takes no time in the token rate, which is "
           "about "
           "{:.0f}% too high: the model's own is near {} a second. Raise --output-tokens, or lower "
           "the "
           "server's stream interval.",
           bias * 100, format_number(summary_.tps.median() / (1 + bias)));
    }
  }

  void lengths() {
    if (const auto some = replies_with(&Sample::filtered)) {
      warn("content_filter",
           "{} were cut by the server's content filter, so their times are not those of whole "
           "answers. Use a deployment that does not filter a request for a story.",
           *some);
    }
    if (const auto some = replies_with(&Sample::tokens_estimated)) {
      warn("estimated_counts",
           "{} reported no usage, so their token counts and rates are estimates from the text. "
           "Use a server that honours stream_options.include_usage.",
           *some);
    }
    if (const auto some = replies_with(&Sample::counts_contradict)) {
      warn("inconsistent_counts",
           "{} reported counts that cannot be: more reasoning than output, more cached than input, "
           "or "
           "more output than was streamed. Their token rates are estimates; check the server's "
           "usage "
           "reports before relying on them.",
           *some);
    }
    const auto asked = static_cast<double>(conditions_.output_tokens);
    const std::string asked_text = format_count(conditions_.output_tokens);
    const auto visible = [](const Sample& s) { return s.output_tokens - s.reasoning_tokens; };
    const auto is_short = [&](const Sample& s) {
      return !std::isnan(s.ttfo_ms) && visible(s) < 0.8 * asked;
    };
    if (const auto some = replies_with(is_short, 0.1)) {
      warn("short_outputs",
           "{} were well short of the {} tokens asked for, so total times look better than they "
           "would be. Use a server that honours ignore_eos, or set --output-tokens to the real "
           "length.",
           *some, asked_text);
    }
    const auto is_long = [&](const Sample& s) {
      const bool reasoning_uncounted = s.reasoning_tokens == 0 && s.ttfo_ms != s.ttft_ms;
      return !reasoning_uncounted && visible(s) > (1.5 * asked) + 2;
    };
    if (const auto some = replies_with(is_long, 0.1)) {
      warn("long_outputs",
           "{} were well over the {} tokens asked for, so total times look worse than they would "
           "be. Set --output-tokens to the real length, or limit the output on the server.",
           *some, asked_text);
    }
    const auto wanted = static_cast<double>(conditions_.input_tokens);
    const double got = summary_.input_tokens.median();
    if (summary_.input_tokens.n > 0 && std::abs(got - wanted) > std::max(0.05 * wanted, 2.0)) {
      warn("input_length", "The server counted {} input tokens, not the {} asked for. {}",
           format_count(std::llround(got)), format_count(conditions_.input_tokens),
           got > wanted
               ? "Its template and the salt take room: raise --input-tokens."
               : "It may cut prompts to its context: enlarge that, or lower --input-tokens.");
    }
  }

  void sample_size() {
    constexpr std::int64_t fewest_for_p95 = 72;
    if (summary_.succeeded >= fewest_for_p95) return;
    warn(
        "few_samples",
        "{} cannot bound the tail: the true p95 may be well above the one shown. Use --requests 72 "
        "or more for p95, and 368 for p99.",
        count_of(summary_.succeeded, "successful request"));
  }

  const ResultSummary& summary_;
  const Conditions& conditions_;
  const Observations& observations_;
  std::vector<Warning> warnings_;
};

}  // namespace

std::vector<Warning> warnings_for(const ResultSummary& summary, const Observations& observations) {
  return Findings(summary, observations).all();
}

}  // namespace tokenpace
