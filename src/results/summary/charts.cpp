#include "results/summary/charts.h"

#include <algorithm>

#include <bit>
#include "base/random.h"
#include "results/summary/verdict.h"
#include "stats/percentile.h"

namespace tokenpace::results {
namespace {

namespace chrono = std::chrono;

// `bin_of` gives a sample's bin; `figure` is never asked of one that failed.
std::vector<Band> bands_of(const Observations& observations, std::size_t bins, auto bin_of,
                           auto figure, double tail = 95) {
  using Figure = decltype(figure(Sample{}));
  constexpr std::int64_t fewest_for_p95 = 20;
  std::vector<std::vector<Figure>> values(bins);
  for (const Sample& sample : observations.samples()) {
    if (sample.status != Status::ok) continue;
    if (const Figure value = figure(sample); !std::isnan(value))
      values[bin_of(sample)].push_back(value);
  }
  std::vector<Band> bands(bins);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    Band& band = bands[bin];
    band.n = std::ssize(values[bin]);
    if (band.n > 0) band.p50 = stats::select_percentile(values[bin], 50);
    if (band.n >= fewest_for_p95) band.p95 = stats::select_percentile(values[bin], tail);
  }
  return bands;
}

std::vector<Period> periods_of(const Observations& observations, const std::vector<Clause>& clauses,
                               std::int64_t first, std::size_t bins, auto bin_of) {
  std::vector<Period> periods(bins);
  for (const Sample& sample : observations.samples()) {
    if (sample.status == Status::cancelled) continue;
    Period& period = periods[bin_of(sample)];
    ++period.requests;
    period.failed += sample.status != Status::ok ? 1 : 0;
    const bool over_own_limit = !sample.fair && sample.status == Status::rate_limited;
    period.missed += !over_own_limit && misses_any(sample, clauses) ? 1 : 0;
  }
  const auto waits = bands_of(observations, bins, bin_of, [](const Sample& sample) {
    return std::isnan(sample.ttfo_ms) ? sample.ttft_ms : sample.ttfo_ms;
  });
  const auto totals =
      bands_of(observations, bins, bin_of, [](const Sample& sample) { return sample.total_ms; });
  const auto rates =
      bands_of(observations, bins, bin_of, [](const Sample& sample) { return sample.tps; }, 5);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    periods[bin].index = first + static_cast<std::int64_t>(bin);
    periods[bin].wait_ms = waits[bin];
    periods[bin].total_ms = totals[bin];
    periods[bin].tps = rates[bin];
  }
  std::erase_if(periods, [](const Period& period) { return period.requests == 0; });
  return periods;
}

// A round length that gives at most 120 periods, of about 25 requests or more.
chrono::microseconds period_for(chrono::microseconds span, std::size_t requests) {
  const auto most = static_cast<std::int64_t>(std::clamp<std::size_t>(requests / 25, 4, 120));
  for (const chrono::microseconds length : std::initializer_list<chrono::microseconds>{
           10ms, 20ms, 50ms, 100ms, 200ms, 500ms, 1s, 2s, 5s, 10s, 15s, 30s,
           1min, 2min, 5min, 10min, 15min, 30min, 1h, 2h, 3h, 6h,  12h}) {
    if (span / length < most) return length;
  }
  return 24h * (1 + (span / (24h * most)));
}

std::size_t hour_of_week(const Sample& sample) {
  constexpr std::int64_t hours = 168;
  constexpr std::int64_t epoch_from_monday = 72;
  const std::int64_t hour =
      chrono::floor<chrono::hours>(sample.started_at).time_since_epoch().count();
  return (((hour + epoch_from_monday) % hours) + hours) % hours;
}

// Two to each doubling of the length, for each state of the cache.
std::vector<LengthBand> lengths_of(const Observations& observations) {
  constexpr std::size_t each = 96;
  constexpr std::size_t states = names_of(CacheState{}).size();
  const auto bin_of = [](const Sample& sample) {
    const auto tokens = static_cast<std::uint64_t>(sample.input_tokens.or_zero());
    const auto width = static_cast<std::size_t>(std::bit_width(tokens));
    const std::size_t upper_half = width < 2 ? 0 : (tokens >> (width - 2)) & 1U;
    return (each * static_cast<std::size_t>(sample.cache)) + (2 * width) + upper_half;
  };
  std::vector<double> tokens(each * states);
  const auto bands = bands_of(observations, tokens.size(), bin_of, [&](const Sample& sample) {
    if (std::isnan(sample.input_tokens) || std::isnan(sample.ttft_ms)) return Millis{};
    tokens[bin_of(sample)] += sample.input_tokens;
    return sample.ttft_ms;
  });
  std::vector<LengthBand> lengths;
  for (std::size_t bin = 0; bin < bands.size(); ++bin) {
    if (bands[bin].n == 0) continue;
    lengths.push_back({static_cast<CacheState>(bin / each),
                       tokens[bin] / static_cast<double>(bands[bin].n), bands[bin]});
  }
  return lengths;
}

// One from each equal part, at random: a fixed stride could fall in step with the load.
std::vector<Sample> dots_of(const std::deque<Sample>& samples) {
  const std::size_t count = std::min(samples.size(), Charts::most_dots);
  std::vector<Sample> dots;
  dots.reserve(count);
  Random random(1);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = samples.size() * i / count;
    const std::size_t next = samples.size() * (i + 1) / count;
    dots.push_back(samples[first + (random.next() % (next - first))]);
  }
  return dots;
}

}  // namespace

Charts charts_of(const Conditions& conditions, const Observations& observations) {
  const auto& samples = observations.samples();
  if (samples.empty()) return {};
  const auto [first, last] = std::ranges::minmax_element(samples, {}, &Sample::started_at);
  Charts charts{.from = first->started_at,
                .to = last->started_at,
                .lengths = lengths_of(observations),
                .dots = dots_of(samples),
                .slowest = observations.slowest()};
  if (conditions.undated) return charts;

  std::vector<Clause> clauses;
  if (conditions.budget) clauses = parse_budget(*conditions.budget).clauses;
  charts.period = period_for(charts.to - charts.from, samples.size());
  const auto index_of = [&](WallTime time) { return time.time_since_epoch() / charts.period; };
  const std::int64_t origin = index_of(charts.from);
  charts.periods =
      periods_of(observations, clauses, origin, index_of(charts.to) - origin + 1,
                 [&](const Sample& sample) { return index_of(sample.started_at) - origin; });
  if (conditions.every_ms || charts.to - charts.from > 24h)
    charts.week = periods_of(observations, clauses, 0, 7 * 24, hour_of_week);
  return charts;
}

}  // namespace tokenpace::results
