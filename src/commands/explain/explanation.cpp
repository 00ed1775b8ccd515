#include "commands/explain/explanation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/lists.h"
#include "base/units.h"
#include "commands/explain/advice.h"
#include "commands/explain/input_size.h"
#include "commands/explain/stages.h"
#include "model/api.h"
#include "results/summary/budget_split.h"
#include "results/summary/summary.h"
#include "stats/percentile.h"

namespace tokenpace::explain {
namespace {

double mean_of(std::span<const Wait> waits, auto figure) {
  stats::Moments moments;
  for (const Wait& wait : waits) moments.add(std::invoke(figure, wait));
  return moments.mean;
}

double median_service_ms(const Phase& phase, const WaitModel& model) {
  const auto service_ms = [&](const Wait& wait) { return model.service_ms(wait); };
  return stats::median(map_to_vector(phase.waits, service_ms)).value_or(0);
}

const Phase* phase_for(std::span<const Phase> phases, Purpose purpose) {
  const auto found = std::ranges::find_if(
      phases, [&](const Phase& phase) { return phase.is(purpose) && !phase.waits.empty(); });
  return found == phases.end() ? nullptr : &*found;
}

std::vector<const Phase*> focus_of(std::span<const Phase> phases) {
  for (const Phase& phase : phases) {
    if (phase.is(Purpose::loaded) || phase.is(Purpose::after_idle)) return {&phase};
  }
  if (const Phase* alone = phase_for(phases, Purpose::unloaded)) {
    const Phase* usual = phase_for(phases, Purpose::usual);
    if (usual != nullptr && usual->shares) return {usual};
    return usual == nullptr ? std::vector{alone} : std::vector{alone, usual};
  }
  if (phases.empty()) return {};
  return {&*std::ranges::max_element(phases, {}, [](const Phase& phase) {
    if (phase.info.conditions.route) return static_cast<double>(phase.succeeded());
    return phase.is(Purpose::eval) ? 0 : mean_of(phase.waits, &Wait::wait_ms);
  })};
}

// As for `ttfo_ms`, a reply with no output is left out, unless none had any.
std::vector<Wait> waits_of(const std::vector<const Phase*>& phases) {
  std::vector<Wait> waits;
  for (const Phase* phase : phases) append_all(waits, phase->waits);
  const auto silent = [](const Wait& wait) { return !wait.ttfo_ms; };
  if (!std::ranges::all_of(waits, silent)) std::erase_if(waits, silent);
  return waits;
}

double failed_share_of(std::span<const Phase> phases, auto counts) {
  stats::Moments failed;
  for (const Phase& phase : phases) {
    for (std::int64_t i = 0; counts(phase) && i < std::ssize(phase.waits) + phase.failed; ++i)
      failed.add(i < phase.failed ? 1 : 0);
  }
  return failed.mean;
}

std::optional<Explanation::PrefixBreak> commonest_break(const Phase& phase) {
  if (phase.prefix_breaks.empty()) return std::nullopt;
  double all = 0;
  for (const auto& [place, count] : phase.prefix_breaks) all += static_cast<double>(count);
  const auto commonest = std::ranges::max_element(phase.prefix_breaks, {},
                                                  [](const auto& each) { return each.second; });
  return Explanation::PrefixBreak{commonest->first, all / static_cast<double>(phase.waits.size())};
}

// The wait has grown by half, or far more requests fail than on an idle server.
bool is_strained(const LoadStep& step, const Explanation& found) {
  constexpr double least_ms = 20;
  const double failed = static_cast<double>(step.failed) / static_cast<double>(step.requests);
  return step.queue_ms > std::max(found.mean.wait_ms / 2, least_ms) ||
         failed > 0.2 + (2 * found.idle_failed_share);
}

void add_steps(Explanation& found, std::span<const Phase> phases, const WaitModel& model) {
  for (const Phase& phase : phases) {
    if (!phase.is(Purpose::step) || (phase.waits.empty() && phase.failed == 0)) continue;
    LoadStep step{phase.info.conditions.virtual_users(), std::ssize(phase.waits) + phase.failed,
                  phase.failed};
    if (!phase.waits.empty()) {
      const Split split = model.split(phase.waits, phase.waits);
      step.wait_ms = split.wait_ms;
      step.queue_ms = split.ms(Part::queue);
    }
    step.strained = is_strained(step, found);
    found.steps.push_back(step);
  }
}

// The curve is the steadier where prefill is small. Where it is most of the wait, the requests at
// this very length are the nearer.
double cold_service_ms(const Explanation& found, const Phase* usual, double tokens,
                       const WaitModel& model) {
  const double growth = found.curve->growth_ms(tokens, found.cached_tokens);
  const bool alike = usual != nullptr && usual->info.conditions.input_tokens &&
                     !usual->info.conditions.input_lengths && found.conditions.stream &&
                     !found.buffered && !found.whole_tool_calls;
  return alike && growth > 2 * found.curve->fixed_ms ? median_service_ms(*usual, model)
                                                     : found.curve->fixed_ms + growth;
}

void add_side_phases(Explanation& found, std::span<const Phase> phases, const WaitModel& model) {
  if (const Phase* warm = phase_for(phases, Purpose::warm_prefix); warm != nullptr && found.curve) {
    const auto hits = std::ranges::count(warm->waits, CacheState::hit, &Wait::cache);
    found.warm_prefix = {.cold_ms = cold_service_ms(found, phase_for(phases, Purpose::usual),
                                                    mean_of(warm->waits, &Wait::input_size), model),
                         .warm_ms = median_service_ms(*warm, model),
                         .hits = 2 * hits > std::ssize(warm->waits)};
  }
  if (const Phase* opened = phase_for(phases, Purpose::new_connection))
    found.new_connection_ms = mean_of(opened->waits, &Wait::setup_ms);
  const Phase* direct = phase_for(phases, Purpose::direct);
  const Phase* usual = phase_for(phases, Purpose::usual);
  if (direct != nullptr && usual != nullptr) {
    std::array<stats::Moments, 2> waits;
    for (const Wait& wait : usual->waits) waits[0].add(wait.ttft_ms);
    for (const Wait& wait : direct->waits) waits[1].add(wait.ttft_ms);
    found.proxy_ms =
        stats::clearly_above(waits[0], waits[1], 2.5) ? waits[0].mean - waits[1].mean : 0;
  }
  found.first_request_extra_ms = phases.front().info.probes.cold_start_ms;
  add_steps(found, phases, model);
}

// Those that never ended may all be among the slowest, so a few are enough to hide the tail.
Bias bias_of(const Explanation& found, const Phase& focus) {
  const auto& shares = focus.shares;
  if (shares && focus.info.conditions.sampled) return Bias::sampled;
  const std::int64_t unseen = focus.unfinished + found.timed_out;
  if (4 * unseen > (shares ? shares->turns : found.mean.requests)) return Bias::unfinished;
  return 2 * unseen > (shares ? shares->tail_turns : found.tail.requests) ? Bias::unfinished_tail
                                                                          : Bias::none;
}

// Those that come of which requests were measured, and how many.
std::vector<std::string> sample_limits(const Explanation& found, std::span<const Wait> waits,
                                       std::size_t results) {
  std::vector<std::string> limits;
  const Conditions& conditions = found.conditions;
  if (!conditions.purpose && results > 1) {
    limits.push_back(fmt::format(
        "This is the {} {} results; the others served as evidence.",
        conditions.route ? "busiest of this target's" : "slowest of the run's", results));
  }
  const std::string more =
      conditions.route ? fmt::format("more {}s", found.noun()) : "more --requests";
  stats::Moments spread;
  for (const Wait& wait : waits) spread.add(wait.wait_ms());
  const double mean_doubt =
      2 * std::sqrt(spread.variance() / static_cast<double>(found.mean.requests));
  if (mean_doubt > 0.25 * found.mean.wait_ms) {
    limits.push_back(
        fmt::format("The waits vary so much that their mean is uncertain by {} either way; {} "
                    "narrow that.",
                    format_ms(mean_doubt), more));
  }
  if (found.knows_tail() && found.tail.requests < fewest_for_a_tail) {
    limits.push_back(fmt::format("The tail is only {}; {} would steady it.",
                                 count_of(found.tail.requests, found.noun()), more));
  }
  return limits;
}

void add_limits(Explanation& found, std::span<const Wait> waits, const WaitModel& model) {
  const auto say = [&](bool applies, std::string text) {
    if (applies) found.limits.push_back(std::move(text));
  };
  const Split& mean = found.mean;
  const Conditions& conditions = found.conditions;
  const std::string_view prefill = conditions.generates() ? "prefill" : "the work on the input";
  std::string remedy =
      conditions.purpose ? "Let the experiment run to its end." : "Run explain on the target.";
  if (found.of_a_stage) remedy = "Run explain on that stage's target by itself.";
  say(conditions.generates() && conditions.prompts && conditions.cache_mode == "cold",
      "Each prompt got a random prefix, so that none hit the cache. To keep cache hits, give "
      "--cache natural and some hundreds of prompts.");
  say(found.buffered,
      "Something holds each stream back until its end, so generation counts under Other.");
  const bool traced = results::is_traced(conditions);
  say(found.whole_tool_calls && !traced,
      "Tool calls come whole, so the time to generate them counts under Other.");
  say(model.round_trip_from_listing(),
      "The round trip was timed with a request for the model list, so it also includes any proxy's "
      "delay and a little of the server's own work.");
  say(conditions.hosted && !model.round_trip_from_listing(),
      "The round trip reaches only the provider's nearest edge; the rest of the way counts under "
      "Other.");
  say(traced && conditions.generates() && std::ranges::count(waits, true, &Wait::whole) > 0,
      "Where a span has no time for its first token, all of the call counts under Other.");
  say(traced && !mean.knows(Part::queue),
      "Spans show neither the network nor the server's queue, so both count under Other. To "
      "separate them, run explain on the target.");
  say(!traced && !mean.knows(Part::queue),
      "No request found the server idle, so the queue cannot be separated from Other. " + remedy);
  say(mean.knows(Part::queue) && mean.basis(Part::queue) != Basis::reported &&
          mean.ms(Part::other) > 0.2 * mean.wait_ms,
      "Other holds the server's fixed delay and any wait behind other people's requests, which "
      "look alike from outside.");
  say(mean.basis(Part::queue) == Basis::inferred && mean.ms(Part::queue) > 0.05 * mean.wait_ms,
      "The queue is all the time that load added: waiting for a slot and sharing a batch look "
      "alike from outside.");
  say(model.doubtful_above_ms(waits).has_value(),
      "Some requests were far slower than the rest. The measurements do not show that load caused "
      "that, so it counts under Other. Measure for longer at concurrency 1, to see if they stay.");
  say(!mean.knows(Part::prefill) && model.chunk_in_doubt(),
      "The wait grows in steps, as where an engine prefills in whole chunks. These lengths do not "
      "show their size, so prefill cannot be separated from Other. More varied lengths would.");
  say(!mean.knows(Part::prefill) && !model.chunk_in_doubt() && (conditions.stream || !traced) &&
          !input_unit(conditions.operation()).empty(),
      fmt::format("The {} were too few or too alike in length for this much noise, so {} cannot be "
                  "separated from Other. {}",
                  conditions.generates() ? "prompts" : "inputs", prefill, remedy));
  say(model.curve_is_loaded(),
      fmt::format("Some of the queue {} under {}, which was estimated {}.",
                  traced ? "may count" : "counts", prefill,
                  traced ? "from inputs of different lengths" : "under load"));
  if (found.curve && mean.basis(Part::prefill) == Basis::inferred) {
    const double doubt = 2 * found.curve->slope_error * (found.input_size - found.cached_tokens);
    say(doubt > 0.1 * mean.ms(Part::prefill) && doubt > 0.02 * mean.wait_ms,
        fmt::format("Noise leaves {} uncertain by {} either way; {} that.", prefill,
                    format_ms(doubt),
                    conditions.route ? "more traffic narrows" : "more --duration narrows"));
  }
  say(mean.ms(Part::thinking) > 0 && mean.basis(Part::thinking) == Basis::inferred,
      "The reasoning was hidden, so its time is its token count at the rate of the answer.");
  say(!traced && !conditions.stream && conditions.generates(),
      "Without streaming, generation and any reasoning count under Other.");
  say(!mean.knows(Part::cold_start) && conditions.purpose,
      "Cold starts were not looked for; add --idle 10m, or however long your users stay away.");
}

}  // namespace

std::string Explanation::noun() const { return of_tasks() ? "task" : results::noun_of(conditions); }

std::optional<Explanation> explain_wait(std::vector<Phase> phases, double percent) {
  const std::vector<const Phase*> chosen = focus_of(phases);
  if (chosen.empty()) return std::nullopt;
  // Calls of another kind say nothing of these, unless they were sent to one of their stages.
  const Operation operation = chosen.front()->info.conditions.operation();
  std::vector<Phase> own;
  std::vector<Phase> others;
  for (Phase& phase : phases)
    (phase.info.conditions.operation() == operation ? own : others).push_back(std::move(phase));
  const std::vector<const Phase*> focus = focus_of(own);
  const std::vector<Wait> waits = waits_of(focus);
  if (waits.empty()) return std::nullopt;
  Explanation found = explain_calls(own, focus, percent);
  for (const Phase* phase : focus) found.timed_out += phase->timed_out;
  found.bias = bias_of(found, *focus.front());
  if (focus.front()->shares) {
    found.limits.clear();
    found.prefill_us_per_unit = found.generation_ms = std::nullopt;
    found.curve.reset();
    explain_stages(found, own, *focus.front(), others);
  }
  if (!found.knows_tail()) {
    found.drivers.clear();
    for (Advice& advice : found.advice) advice.tail_saved_ms = advice.tail_share = std::nullopt;
  }
  std::vector<std::string> limits = sample_limits(found, waits, own.size());
  append_all(limits, std::move(found.limits));
  found.limits = std::move(limits);
  return found;
}

Explanation explain_calls(std::span<const Phase> phases, const std::vector<const Phase*>& focus,
                          double percent) {
  const std::vector<Wait> waits = waits_of(focus);
  const Phase& first = *focus.front();
  const WaitModel model(phases, first.streams());
  Explanation found{.conditions = first.info.conditions,
                    .percent = percent,
                    .mean = model.split(waits, waits),
                    .tail = model.split_tail(slowest_of(waits, percent), waits, percent),
                    .of_a_stage = first.of_a_stage,
                    .input_size = mean_of(waits, &Wait::input_size),
                    .cached_tokens = mean_of(waits, &Wait::cached_tokens),
                    .output_tokens = mean_of(first.waits, &Wait::output_tokens),
                    .curve = model.curve(),
                    .round_trip_ms = model.round_trip_ms(),
                    .drivers = tail_drivers(waits, percent, first.info.conditions.operation())};
  for (Split* split : {&found.mean, &found.tail}) drop_unrecorded_parts(*split, first);
  found.reasoning_tokens = mean_of(waits, &Wait::reasoning_tokens);
  found.cap_wait_ms = mean_of(waits, &Wait::cap_wait_ms);
  found.buffered = found.conditions.stream &&
                   2 * std::ranges::count(waits, true, &Wait::buffered) > std::ssize(waits);
  found.whole_tool_calls = found.conditions.stream && !found.buffered &&
                           2 * std::ranges::count(waits, true, &Wait::whole) > std::ssize(waits);
  found.failed_share =
      failed_share_of(phases, [&](const Phase& phase) { return &phase == &first; });
  found.idle_failed_share = failed_share_of(phases, [](const Phase& phase) {
    return phase.is(Purpose::unloaded) || phase.is(Purpose::usual);
  });
  for (const Phase* phase : focus) found.results.push_back(phase->info.index);
  if (found.conditions.generates() ? found.conditions.stream
                                   : found.conditions.operation() == Operation::speech) {
    found.generation_ms =
        mean_of(first.waits, [](const Wait& wait) { return wait.total_ms - wait.wait_ms(); });
  }
  if (const double fresh = found.input_size - found.cached_tokens;
      found.mean.knows(Part::prefill) && fresh > 0) {
    // A server's own figure may hold a fixed delay too.
    const double grows =
        found.curve ? found.curve->growth_ms(found.input_size, found.cached_tokens) : HUGE_VAL;
    found.prefill_us_per_unit = 1e3 * std::min(found.mean.ms(Part::prefill), grows) / fresh;
  }
  found.prefix_break = commonest_break(first);
  add_side_phases(found, phases, model);
  add_limits(found, waits, model);
  found.advice = advise(found, waits, model);
  return found;
}

}  // namespace tokenpace::explain
