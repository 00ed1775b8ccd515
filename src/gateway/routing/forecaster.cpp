#include "gateway/routing/forecaster.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tokenpace::routing {
namespace {

constexpr std::size_t fewest_for_a_band = 60;

// The mean of `chance` over a window's values, from eight of them, closer together in the tail.
double over(const Window& window, const auto& chance) {
  if (window.empty() || window.quantile(1) == 0) return chance(0);
  constexpr std::array edges{0.0, 0.3, 0.55, 0.75, 0.87, 0.93, 0.965, 0.985, 1.0};
  double total = 0;
  for (std::size_t i = 1; i < edges.size(); ++i)
    total += (edges.at(i) - edges.at(i - 1)) *
             chance(window.quantile((edges.at(i) + edges.at(i - 1)) / 2));
  return total;
}

}  // namespace

Pace pace_of(const Record& record) {
  if (record.status != Status::ok || !record.ttft_ms || (record.untimed == true && !record.ttfo_ms))
    return {};
  // A reply that was all reasoning kept its user waiting to the end, and beyond.
  constexpr double never_ms = 1e9;
  Pace pace{.thinking_ms = record.ttfo_ms.value_or(never_ms) - *record.ttft_ms,
            .tpot_ms = record.tpot_ms,
            .gap_ms = record.max_gap_ms};
  pace.tokens =
      record.tpot_ms
          ? static_cast<double>(record.streamed_tokens.value_or(record.output_tokens.value_or(1)))
          : 1;
  if (record.output_tokens) pace.output_tokens = static_cast<double>(*record.output_tokens);
  pace.counted_reasoning = record.reasoning_tokens > 0;
  pace.reasoned = pace.counted_reasoning || pace.thinking_ms > 10 * record.tpot_ms.value_or(0);
  return pace;
}

std::size_t Forecaster::band_of(const WaitFeatures& features) {
  return std::min<std::size_t>(std::bit_width(static_cast<std::uint64_t>(features.tokens) / 64),
                               bands - 1);
}

const Window& Forecaster::ratios_for(const WaitFeatures& features) const {
  const Window& own = ratios_by_length_[band_of(features)];
  return own.size() >= fewest_for_a_band ? own : ratios_;
}

double Forecaster::scale_ms(const WaitFeatures& features) const {
  return fit_.at(features) * level_;
}

double Forecaster::idle_wait_ms(WaitFeatures features) const {
  int slow = 0;
  for (std::size_t i = 0; i < latest_.size(); ++i)
    slow += latest_.at(i) > 1.5 && latest_in_flight_.at(i) <= features.in_flight ? 1 : 0;
  features.in_flight = features.prefilling_tokens = 0;
  return fit_.at(features) * (slow >= 2 ? level_ : std::min(level_, 1.0));
}

// A request that queues may be lucky, so it takes several prompt answers in a row to show room.
void Forecaster::learn_room(WaitFeatures features, double ms) {
  constexpr int fewest_in_a_row = 8;
  const double in_flight = std::exchange(features.in_flight, 0);
  if (ms > 2 * fit_.at(features)) {
    prompt_in_flight_ = std::clamp(in_flight - 1, 0.0, prompt_in_flight_);
    prompt_beyond_ = 0;
  } else if (in_flight > prompt_in_flight_) {
    least_beyond_ = prompt_beyond_++ == 0 ? in_flight : std::min(least_beyond_, in_flight);
    if (prompt_beyond_ < fewest_in_a_row) return;
    prompt_in_flight_ = least_beyond_;
    prompt_beyond_ = 0;
  }
}

void Forecaster::learn_wait(const WaitFeatures& features, double ms) {
  ms = std::max(ms, 1e-3);
  // The first few waits are compared with a fit that includes them, since there was no fit before.
  const bool first_few = ++seen_ <= fewest_to_trust;
  if (first_few) fit_.add(features, ms);
  const double ratio = ms / scale_ms(features);
  learn_room(features, ms);
  ratios_.add(ratio);
  ratios_by_length_[band_of(features)].add(ratio);
  latest_.at(seen_ % latest_.size()) = ratio * level_;
  latest_in_flight_.at(seen_ % latest_.size()) = features.in_flight;
  if (!first_few) fit_.add(features, ms);

  auto sorted = latest_;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  level_ = median < 1 / 1.5 || median > 1.5 ? median : 1;
}

// The true wait is unknown, so it takes that of a random earlier request that was slower still.
void Forecaster::learn_wait_over(const WaitFeatures& features, double ms, Random& random) {
  constexpr double beyond_all = 1.25;
  const double scale = scale_ms(features);
  if (seen_ == 0) {
    learn_wait(features, ms * beyond_all);
    return;
  }
  const Window& ratios = ratios_for(features);
  const std::size_t quicker = ratios.count_up_to(ms / scale);
  const std::size_t slower = ratios.size() - quicker;
  learn_wait(features,
             slower == 0 ? ms * beyond_all : scale * ratios.at(quicker + (random.next() % slower)));
}

void Forecaster::learn_pace(const Pace& pace) {
  if (pace.thinking_ms) thinking_ms_.add(*pace.thinking_ms);
  if (pace.tpot_ms) tpot_ms_.add(*pace.tpot_ms);
  if (pace.gap_ms) gap_ms_.add(*pace.gap_ms);
  if (pace.tokens) tokens_.add(*pace.tokens - 1);
  learn_output(pace);
}

// In a short reply, the wait before it would pass for a slow pace.
void Forecaster::learn_whole(const Pace& pace, double ms) {
  constexpr double fewest_tokens = 16;
  if (pace.output_tokens >= fewest_tokens) whole_ms_per_token_.add(ms / *pace.output_tokens);
  learn_output(pace);
}

void Forecaster::learn_output(const Pace& pace) {
  if (!pace.output_tokens) return;
  output_tokens_.add(*pace.output_tokens);
  since_reasoning_ = pace.reasoned ? 0 : since_reasoning_ + 1;
  since_counted_reasoning_ = pace.counted_reasoning ? 0 : since_counted_reasoning_ + 1;
}

std::optional<double> Forecaster::slow_ms_per_output_token() const {
  const Window& paces = tpot_ms_.empty() ? whole_ms_per_token_ : tpot_ms_;
  return paces.empty() ? std::nullopt : std::optional(paces.quantile(0.95));
}

std::optional<double> Forecaster::tokens_within(double ms, double share,
                                                const WaitFeatures& features) const {
  if (tpot_ms_.quantile(share) > 0)
    return (ms - wait_ms(features, share)) / tpot_ms_.quantile(share);
  if (whole_ms_per_token_.quantile(share) > 0) return ms / whole_ms_per_token_.quantile(share);
  return std::nullopt;
}

double Forecaster::wait_ms(const WaitFeatures& features, double share) const {
  return scale_ms(features) * ratios_for(features).quantile(share);
}

std::optional<double> Forecaster::p95_ms(const WaitFeatures& features) const {
  if (ratios_.size() < fewest_for_p95) return std::nullopt;
  return wait_ms(features, 0.95);
}

std::optional<double> Forecaster::wait_beyond(const WaitFeatures& features, double ms) const {
  const Window& ratios = ratios_for(features);
  const double scale = scale_ms(features);
  const std::size_t quicker = ratios.count_up_to(ms / scale);
  if (quicker == ratios.size()) return std::nullopt;
  double sum = 0;
  for (std::size_t place = quicker; place < ratios.size(); ++place) sum += ratios.at(place);
  return scale * sum / static_cast<double>(ratios.size() - quicker);
}

double Forecaster::chance_of_wait(double limit_ms, const Question& question) const {
  const WaitFeatures& features = question.features;
  const double left = limit_ms - question.waited_ms;
  if (question.lately) return fit_.at(features) * std::ranges::max(latest_) <= left ? 1 : 0;
  return ratios_for(features).share_up_to(left / scale_ms(features));
}

double Forecaster::chance(const Clause& clause, const Question& question) const {
  switch (clause.metric) {
    case Metric::ttft:
      return chance_of_wait(clause.limit, question);
    case Metric::ttfo:
      return over(thinking_ms_,
                  [&](double ms) { return chance_of_wait(clause.limit - ms, question); });
    case Metric::total:
      return over(tokens_, [&](double tokens) {
        const double ms =
            std::min(tokens, question.output_cap.value_or(tokens)) * tpot_ms_.quantile(0.5);
        return chance_of_wait(clause.limit - ms, question);
      });
    case Metric::tpot:
      return tpot_ms_.share_up_to(clause.limit);
    case Metric::tps:
      return tpot_ms_.share_up_to(1e3 / clause.limit);
    case Metric::gap:
      return gap_ms_.share_up_to(clause.limit);
    default:
      return 1;
  }
}

}  // namespace tokenpace::routing
