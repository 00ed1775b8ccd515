#include "commands/explain/attribution.h"

#include <algorithm>
#include <cmath>

#include "results/summary/budget_split.h"
#include "stats/percentile.h"

namespace tokenpace::explain {
namespace {

// A warm prefix that the server does not report would pass for a quick prefill.
bool shows_the_target(const Phase& phase, const Wait& wait) {
  return !phase.is(Purpose::direct) && !phase.is(Purpose::warm_prefix) &&
         (phase.info.conditions.cache_mode != "warm" || wait.cache != CacheState::unknown);
}

// It shows neither that the wait grows with the input, nor that it hardly does.
bool is_only_noise(const stats::LengthCurve& curve) {
  const double doubt_ms = 2 * curve.slope_error * curve.longest;
  return doubt_ms > curve.growth_ms(curve.longest) && doubt_ms > 0.1 * curve.fixed_ms;
}

std::size_t tail_size(std::size_t all, double percent) {
  return std::max<std::size_t>(std::llround(static_cast<double>(all) * (1 - (percent / 100))), 1);
}

// `other` is the remainder. Where the inferred parts leave less than none, they give way.
void balance(Split& split) {
  double left = split.wait_ms;
  for (const auto& part : split.parts_ms) left -= part.value_or(0);
  for (const Part part : {Part::prefill, Part::queue, Part::network, Part::cold_start}) {
    const double cut = std::clamp(-left, 0.0, split.ms(part));
    if (cut > 0) split.set(part, split.ms(part) - cut, split.basis(part));
    left += cut;
  }
  split.set(Part::other, std::max(left, 0.0), Basis::inferred);
}

// These requests ran a little quicker or slower than the curve. That is noise in the whole of the
// server's work, and would otherwise all land in `other`. More than a little is something else.
void share_noise(Split& split, double fixed_ms) {
  constexpr double most_noise = 0.15;
  const double prefill = split.ms(Part::prefill);
  const double expected = prefill + fixed_ms;
  const double found = prefill + split.ms(Part::other);
  if (expected <= 0 || std::abs(found - expected) > most_noise * expected) return;
  split.set(Part::prefill, found * prefill / expected, Basis::inferred);
  split.set(Part::other, found * fixed_ms / expected, Basis::inferred);
}

}  // namespace

WaitModel::WaitModel(std::span<const Phase> phases, bool stream)
    : stream_(stream),
      operation_(phases.empty() ? Operation::generation
                                : phases.back().info.conditions.operation()) {
  std::vector<double> tpots;
  for (const Phase& phase : phases) {
    for (const Wait& wait : phase.waits) {
      if (wait.tpot_ms && (!wait.loaded || phases.size() == 1)) tpots.push_back(*wait.tpot_ms);
    }
  }
  tpot_ms_ = stats::median(std::move(tpots)).value_or(0);
  find_round_trip(phases);
  fit_curve(phases);
  find_baseline(phases);
}

// The kernel's round trip ends at the nearest proxy. The model list's goes all the way, but a
// provider's includes much work of its own.
void WaitModel::find_round_trip(std::span<const Phase> phases) {
  std::vector<double> kernel;
  double quickest = HUGE_VAL;
  std::optional<double> listing;
  for (const Phase& phase : phases) {
    if (phase.is(Purpose::direct)) continue;
    const Conditions& conditions = phase.info.conditions;
    if (!listing && (!conditions.provider || conditions.simulated || conditions.engine))
      listing = phase.info.probes.listing_ms;
    for (const Wait& wait : phase.waits) {
      if (wait.rtt_ms) kernel.push_back(*wait.rtt_ms);
      quickest = std::min(quickest, wait.ttft_ms);
    }
  }
  round_trip_ms_ = stats::median(std::move(kernel)).value_or(0);
  constexpr double least_that_matters_ms = 5;
  from_listing_ =
      listing > round_trip_ms_ + least_that_matters_ms && listing <= (1.02 * quickest) + 2;
  if (from_listing_) round_trip_ms_ = std::min(*listing, quickest);
}

void WaitModel::fit_curve(std::span<const Phase> phases) {
  const auto points_of = [&](bool with_loaded) {
    std::vector<stats::LengthPoint> points;
    for (const Phase& phase : phases) {
      for (const Wait& wait : phase.waits) {
        if (!shows_the_target(phase, wait) || !phase.streams() || phase.info.conditions.idle_ms ||
            (wait.loaded && !with_loaded) || wait.input_size == 0 || wait.whole)
          continue;
        points.push_back({wait.input_size, wait.cached_tokens, service_ms(wait)});
      }
    }
    return points;
  };
  curve_ = stats::fit_length_curve(points_of(false));
  if (!curve_ && phases.size() == 1) {
    curve_ = stats::fit_length_curve(points_of(true));
    if (curve_ && is_only_noise(*curve_)) curve_.reset();
    curve_is_loaded_ = curve_.has_value();
  }
  if (curve_ && curve_->chunk_in_doubt) {
    chunk_in_doubt_ = true;
    curve_.reset();
  }
  double reported = 0;
  double fitted = 0;
  for (const Phase& phase : phases) {
    for (const Wait& wait : phase.waits) {
      if (!curve_ || !wait.prefill_ms || wait.loaded || phase.is(Purpose::lengths) ||
          phase.is(Purpose::new_connection) || !shows_the_target(phase, wait))
        continue;
      reported += *wait.prefill_ms;
      fitted += curve_->growth_ms(wait.input_size, wait.cached_tokens);
    }
  }
  if (fitted > 0) reported_over_curve_ = reported / fitted;
}

void WaitModel::find_baseline(std::span<const Phase> phases) {
  for (const Phase& phase : phases) {
    const bool like_the_users =
        !phase.info.conditions.purpose || phase.is(Purpose::unloaded) || phase.is(Purpose::usual);
    if (!like_the_users || phase.streams() != stream_) continue;
    for (const Wait& wait : phase.waits) {
      if (wait.loaded || wait.rested) continue;
      baseline_.add(baseline_sorted_.emplace_back(rest_ms(wait)));
    }
  }
  std::ranges::sort(baseline_sorted_);
}

double WaitModel::hidden_ms(const Wait& wait) const {
  const double most = std::max(
      wait.ttft_ms - round_trip_ms_ - wait.setup_ms - wait.cap_wait_ms - wait.detour_ms, 0.0);
  return std::min(wait.hidden_tokens * wait.tpot_ms.value_or(tpot_ms_), most);
}

double WaitModel::service_ms(const Wait& wait) const {
  return wait.ttft_ms - hidden_ms(wait) - wait.setup_ms - wait.cap_wait_ms - wait.detour_ms -
         wait.queue_ms.value_or(0) - wait.load_ms.value_or(0);
}

WaitModel::Known WaitModel::known(const Wait& wait) const {
  Known parts{.network = round_trip_ms_ + wait.setup_ms,
              .queue = wait.cap_wait_ms + wait.queue_ms.value_or(0),
              .thinking = stream_ ? wait.ttfo_ms.value_or(wait.ttft_ms) - wait.silence_ms -
                                        wait.ttft_ms + hidden_ms(wait)
                                  : 0,
              .generation = wait.generated_ms,
              .silence = wait.silence_ms};
  // Ollama's load time includes the wait for its scheduler.
  (wait.loaded ? parts.queue : parts.cold_start) += wait.load_ms.value_or(0);
  // Under load, a server's prefill also counts the time that it shared with other requests.
  const bool by_curve = curve_ && (!wait.prefill_ms || (wait.loaded && reported_over_curve_));
  parts.prefill = wait.prefill_ms.value_or(0);
  if (by_curve) {
    const double alone =
        reported_over_curve_.value_or(1) * curve_->growth_ms(wait.input_size, wait.cached_tokens);
    parts.prefill = std::min(alone, wait.prefill_ms.value_or(alone));
  }
  return parts;
}

double WaitModel::rest_ms(const Wait& wait) const {
  const Known parts = known(wait);
  return wait.wait_ms() - parts.network - parts.queue - parts.prefill - parts.cold_start -
         parts.thinking - parts.generation - parts.silence;
}

stats::Moments WaitModel::rests(std::span<const Wait> waits, bool Wait::* kind,
                                double up_to_ms) const {
  stats::Moments moments;
  for (const Wait& wait : waits) {
    if (wait.*kind && rest_ms(wait) <= up_to_ms) moments.add(rest_ms(wait));
  }
  return moments;
}

// Slow requests pile up, so they look loaded. But a queue is longer for those with more ahead.
std::optional<double> WaitModel::slow_spell_above_ms(std::span<const Wait> waits) const {
  constexpr std::size_t fewest = 8;
  double longest = 0;
  for (const Wait& wait : waits) longest = std::max(longest, rest_ms(wait));
  const double level = (baseline_sorted_[baseline_sorted_.size() / 2] + longest) / 2;
  std::vector<std::pair<double, double>> slow;  // each with how many were open, itself included
  stats::Moments usual;
  for (const Wait& wait : waits) {
    if (rest_ms(wait) > level) slow.emplace_back(wait.in_flight + 1, rest_ms(wait));
    if (rest_ms(wait) <= level) usual.add(rest_ms(wait));
  }
  if (slow.size() < fewest) return std::nullopt;
  std::ranges::sort(slow, {}, [](const auto& each) { return each.first; });
  std::array<stats::Moments, 2> open;
  std::array<stats::Moments, 2> rest;
  for (std::size_t i = 0; i < slow.size(); ++i) {
    open.at(2 * i / slow.size()).add(slow[i].first);
    rest.at(2 * i / slow.size()).add(slow[i].second);
  }
  const bool stands_apart = usual.mean + (4 * std::sqrt(usual.variance())) < level;
  return stands_apart && open[1].mean > 1.25 * open[0].mean && rest[1].mean < 1.05 * rest[0].mean
             ? std::optional(level)
             : std::nullopt;
}

std::optional<double> WaitModel::doubtful_above_ms(std::span<const Wait> waits) const {
  constexpr double rare = 0.2, risk = 0.05;
  const stats::Moments loaded = rests(waits, &Wait::loaded);
  if (!stats::clearly_above(loaded, baseline_)) return std::nullopt;
  if (const auto level = slow_spell_above_ms(waits)) return level;
  // A standard deviation up, so that the usual requests' noise stays below it.
  const double level = loaded.mean + std::sqrt(loaded.variance());
  stats::Moments slow_in_flight;
  stats::Moments usual_in_flight;
  for (const Wait& wait : waits) {
    if (wait.loaded)
      (rest_ms(wait) > level ? slow_in_flight : usual_in_flight)
          .add(static_cast<double>(wait.in_flight));
  }
  const double share = slow_in_flight.n / loaded.n;
  const double usual_excess = rests(waits, &Wait::loaded, level).mean - baseline_.mean;
  const bool few_carry_it = share < rare && usual_excess < (loaded.mean - baseline_.mean) / 4;
  const bool idle_may_have_missed_them = std::pow(1 - share, baseline_.n) > risk;
  if (!few_carry_it || !idle_may_have_missed_them ||
      stats::clearly_above(slow_in_flight, usual_in_flight))
    return std::nullopt;
  return level;
}

Split WaitModel::with_known_parts(std::span<const Wait> waits) const {
  Split split{.requests = std::ssize(waits)};
  Known mean;
  const double share = 1 / static_cast<double>(waits.size());
  for (const Wait& wait : waits) {
    const Known parts = known(wait);
    split.wait_ms += share * wait.wait_ms();
    for (double Known::* const part :
         {&Known::network, &Known::queue, &Known::prefill, &Known::cold_start, &Known::thinking,
          &Known::generation, &Known::silence}) {
      mean.*part += share * parts.*part;
    }
  }
  const auto any = [&](auto has) {
    return std::ranges::any_of(waits,
                               [&](const Wait& wait) { return static_cast<bool>(wait.*has); });
  };
  const auto if_known = [](bool is_known, double ms) {
    return is_known ? std::optional(ms) : std::nullopt;
  };
  const bool has_baseline = baseline_.n > 1;
  const bool queue_reported = any(&Wait::queue_ms) || (any(&Wait::load_ms) && any(&Wait::loaded));
  const bool prefill_reported = any(&Wait::prefill_ms) || reported_over_curve_;

  split.set(Part::network, mean.network, from_listing_ ? Basis::inferred : Basis::measured);
  split.set(
      Part::queue,
      if_known(queue_reported || mean.queue > 0 || has_baseline || !any(&Wait::loaded), mean.queue),
      queue_reported ? Basis::reported : Basis::measured);
  split.set(Part::prefill, if_known(prefill_reported || curve_, mean.prefill),
            prefill_reported ? Basis::reported : Basis::inferred);
  split.set(Part::cold_start,
            if_known(any(&Wait::load_ms) || (has_baseline && any(&Wait::rested)), mean.cold_start),
            any(&Wait::load_ms) ? Basis::reported : Basis::inferred);
  split.set(Part::thinking, if_known(stream_ && operation_ == Operation::generation, mean.thinking),
            any(&Wait::hidden_tokens) ? Basis::inferred : Basis::measured);
  split.set(Part::generation, if_known(any(&Wait::generated_ms), mean.generation), Basis::measured);
  split.set(Part::leading_silence,
            if_known(any(&Wait::silence_ms) || operation_ == Operation::speech, mean.silence),
            Basis::measured);
  return split;
}

// Load and rest get the blame for an excess only where, over all the requests, it is more than
// noise. A stall that a loaded request happened to meet is then not called a queue.
void WaitModel::add_excess(Split& split, std::span<const Wait> some, std::span<const Wait> all,
                           double usual_rest_ms) const {
  for (const auto& [kind, part] :
       {std::pair{&Wait::loaded, Part::queue}, {&Wait::rested, Part::cold_start}}) {
    const double up_to_ms =
        part == Part::queue ? doubtful_above_ms(all).value_or(HUGE_VAL) : HUGE_VAL;
    const stats::Moments overall = rests(all, kind, up_to_ms);
    if (overall.n > 0 && split.ms(part) == 0 && split.knows(part) &&
        split.basis(part) == Basis::measured)
      split.set(part, 0, Basis::inferred);
    if (!stats::clearly_above(overall, baseline_)) continue;
    const stats::Moments own = rests(some, kind, up_to_ms);
    const double at_least = std::min(overall.mean, own.mean) - baseline_.mean;
    const double excess = std::max({own.mean - usual_rest_ms, at_least, 0.0}) * own.n /
                          static_cast<double>(some.size());
    split.set(part, split.ms(part) + excess,
              excess > split.ms(part) / 4 ? Basis::inferred : split.basis(part));
  }
}

Split WaitModel::split(std::span<const Wait> some, std::span<const Wait> all) const {
  Split split = with_known_parts(some);
  add_excess(split, some, all, baseline_.mean);
  balance(split);
  if (curve_ && stream_ && split.basis(Part::prefill) == Basis::inferred)
    share_noise(split, std::max(curve_->fixed_ms - round_trip_ms_, 0.0));
  return split;
}

Split WaitModel::split_tail(std::span<const Wait> tail, std::span<const Wait> all,
                            double percent) const {
  Split split = with_known_parts(tail);
  // An idle server has a tail too, which load did not cause.
  stats::Moments own_tail;
  const std::size_t count =
      std::min(tail_size(baseline_sorted_.size(), percent), baseline_sorted_.size());
  for (const double rest : std::span(baseline_sorted_).last(count)) own_tail.add(rest);
  add_excess(split, tail, all, own_tail.mean);
  balance(split);
  return split;
}

void drop_unrecorded_parts(Split& split, const Phase& phase) {
  const auto drop = [&](Part part) {
    if (split.ms(part) == 0) split.set(part, std::nullopt, Basis::measured);
  };
  const Conditions& conditions = phase.info.conditions;
  const bool traced = results::is_traced(conditions);
  if (traced || phase.of_a_stage) drop(Part::network);
  if (!traced && !(phase.of_a_stage && conditions.route)) return;
  drop(Part::thinking);
  drop(Part::leading_silence);
}

std::vector<Wait> slowest_of(std::span<const Wait> waits, double percent) {
  std::vector<Wait> slowest(waits.begin(), waits.end());
  std::ranges::sort(slowest, std::ranges::greater{}, &Wait::wait_ms);
  slowest.resize(tail_size(waits.size(), percent));
  return slowest;
}

}  // namespace tokenpace::explain
