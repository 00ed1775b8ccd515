#include "results/summary/load_checks.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <cmath>
#include "stats/percentile.h"

namespace tokenpace::results {
namespace {

// An open loop's load is full once its first requests have begun to end.
Duration time_to_fill(const std::deque<Sample>& samples) {
  const std::size_t early = std::max<std::size_t>(samples.size() / 4, 1);
  double sum_ms = 0;
  for (std::size_t i = 0; i < early; ++i) sum_ms += samples[i].duration_ms;
  return from_ms(sum_ms / static_cast<double>(early));
}

// Long replies hide a queue in the whole time; a batch that slows shows nowhere else.
double time_to_begin(const Sample& sample) {
  return std::isnan(sample.ttft_ms) ? sample.duration_ms : sample.ttft_ms;
}
double time_to_end(const Sample& sample) { return sample.duration_ms; }

// Those that met one steady load. A ramp slows any server, a pause empties its queue, and a task's
// later steps are longer than its first.
std::vector<const Sample*> steady_arrivals(const Conditions& conditions,
                                           const Observations& observations) {
  const auto& samples = observations.samples();
  std::vector<const Sample*> steady;
  for (std::size_t i = observations.resumed_at(); i < samples.size() && samples[i].fair; ++i) {
    const Duration in = samples[i].started_at - observations.first_scheduled();
    if (!samples[i].follow_up && in >= from_ms(conditions.ramp_ms)) steady.push_back(&samples[i]);
  }
  return steady;
}

double median_in(std::span<const Sample* const> samples, double (*figure)(const Sample&)) {
  std::vector<double> values;
  for (const Sample* sample : samples) values.push_back(figure(*sample));
  return stats::median(std::move(values)).value_or(0);
}

// The medians of equal parts, in send order. Empty unless each is above the one before.
std::vector<double> rising_medians(std::span<const Sample* const> samples, std::size_t parts,
                                   double (*figure)(const Sample&)) {
  const std::size_t each = samples.size() / parts;
  std::vector<double> medians;
  for (std::size_t part = 0; each >= 5 && part < parts; ++part) {
    medians.push_back(median_in(samples.subspan(part * each, each), figure));
    if (part > 0 && medians[part] <= medians[part - 1]) return {};
  }
  return medians;
}

std::optional<double> growth_of(std::span<const Sample* const> samples,
                                double (*figure)(const Sample&)) {
  constexpr std::size_t many_parts = 10;
  constexpr double least_growth_ms = 100;
  const std::vector<double> median_ms = rising_medians(samples, 4, figure);
  if (median_ms.empty()) return std::nullopt;
  // The first quarter is left out of the slope, since any server slows while it fills. A queue
  // that is stable also wanders, but not by a fiftieth of the time that passes, nor always upwards.
  const std::size_t each = samples.size() / 4;
  const double growth_ms = median_ms[3] - median_ms[1];
  const double passed_ms =
      to_ms(samples[(7 * each) / 2]->started_at - samples[(3 * each) / 2]->started_at);
  if (growth_ms < 0.3 * median_ms[1] || passed_ms <= 0) return std::nullopt;
  if (growth_ms < 0.02 * passed_ms &&
      (growth_ms < least_growth_ms || rising_medians(samples, many_parts, figure).empty()))
    return std::nullopt;
  return growth_ms / passed_ms * 1e3;
}

}  // namespace

bool reached_full_load(const Conditions& conditions, const Observations& observations) {
  const auto& samples = observations.samples();
  const std::int64_t users = conditions.virtual_users();
  if (observations.requests() < users) return false;
  if (conditions.trace || samples.empty()) return true;
  const WallTime start = observations.first_scheduled();
  Duration ramp = from_ms(conditions.ramp_ms);
  if (!conditions.rate) {
    ramp = ramp / users * (users - 1);
  } else if (samples.back().started_at - start < ramp + time_to_fill(samples)) {
    return false;
  }
  const auto loaded = std::ranges::count_if(
      samples, [&](const Sample& sample) { return sample.started_at - start >= ramp; });
  return 2 * loaded >= std::ssize(samples);
}

double paced_share(const Conditions& conditions, const Observations& observations) {
  const double paced_ms = observations.paced_ms();
  const double busy_ms = observations.busy_ms();
  if (paced_ms == 0) return 0;
  const double whole_ms = conditions.open_loop() ? to_ms(observations.span()) : paced_ms + busy_ms;
  return std::min(paced_ms / whole_ms, 1.0);
}

bool held_back(const Conditions& conditions, const Observations& observations) {
  return (conditions.open_loop() || conditions.virtual_users() > 1) &&
         paced_share(conditions, observations) > 0.05;
}

std::optional<double> backlog_growth(const Conditions& conditions,
                                     const Observations& observations) {
  if (!conditions.rate) return std::nullopt;
  const auto samples = steady_arrivals(conditions, observations);
  return std::max(growth_of(samples, time_to_begin), growth_of(samples, time_to_end));
}

bool is_queueing(const Conditions& conditions, const Observations& observations) {
  constexpr std::size_t fewest = 5;
  constexpr double factor = 1.5, least_ms = 20;
  if (!conditions.rate) return false;
  const auto all = steady_arrivals(conditions, observations);
  const std::span samples(all);
  if (samples.size() < 2 * fewest) return false;
  return std::ranges::any_of(std::array{time_to_begin, time_to_end}, [&](auto figure) {
    const std::vector<double> rising = rising_medians(samples, 4, figure);
    if (!rising.empty() && rising.back() > (1.03 * rising.front()) + 5) return true;
    const double first = median_in(samples.first(std::max(fewest, samples.size() / 20)), figure);
    return median_in(samples.last(samples.size() / 2), figure) > (factor * first) + least_ms;
  });
}

ClientStrain client_strain(const Observations& observations) {
  // Below these, a lag is the ordinary noise of a shared machine.
  constexpr double share_that_matters = 0.05;
  constexpr double least_send_lag_ms = 2;
  constexpr double least_first_token_lag_ms = 5;
  constexpr double least_read_lag_ms = 25;

  double lag_ms = 0;
  double busy_ms = 0;
  ClientStrain strain;
  for (const Sample& sample : observations.samples()) {
    lag_ms += sample.send_lag_ms;
    busy_ms += sample.duration_ms;
    const double lag = sample.read_lag_ms;
    const bool first_token = sample.timing_uncertain && lag > least_first_token_lag_ms &&
                             lag > share_that_matters * sample.ttft_ms;
    const bool later = lag > least_read_lag_ms && lag > 2 * share_that_matters * sample.total_ms;
    strain.late_reads += first_token || later ? 1 : 0;
  }
  const auto count = static_cast<double>(observations.samples().size());
  if (lag_ms > least_send_lag_ms * count) strain.lost_load = lag_ms / (lag_ms + busy_ms);
  strain.overloaded =
      strain.lost_load > share_that_matters ||
      static_cast<double>(strain.late_reads) > std::max(1.0, share_that_matters * count);
  return strain;
}

}  // namespace tokenpace::results
