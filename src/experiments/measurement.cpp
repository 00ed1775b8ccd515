#include "experiments/measurement.h"

#include <algorithm>
#include <utility>

#include "experiments/calibration.h"
#include "experiments/stopping.h"
#include "load/closed_loop.h"

namespace tokenpace {
namespace {

constexpr Duration look_interval = 25ms;
// A first look with no queue of our own making should not sit silent for the whole timeout.
constexpr Duration longest_silence = 30s;

std::optional<double> recent_median_ttft(const Observations& observations) {
  constexpr std::size_t window = 101;
  std::vector<double> recent;
  const auto& samples = observations.samples();
  for (std::size_t i = samples.size() - std::min(window, samples.size()); i < samples.size(); ++i) {
    if (samples[i].status == Status::ok) recent.push_back(samples[i].ttft_ms);
  }
  if (recent.empty()) return std::nullopt;
  std::ranges::sort(recent);
  return stats::percentile(recent, 50);
}

// Runs the load for one calibrated result.
class Trial {
 public:
  Trial(Calibration calibration, std::optional<Budget> budget, CallSettings call,
        std::int64_t first_id, const Observer& observer)
      : calibration_(std::move(calibration)),
        info_(calibration_.info),
        conditions_(info_.conditions),
        budget_(std::move(budget)),
        call_(std::move(call)),
        observer_(observer),
        observations_(first_id),
        first_id_(first_id) {}

  ResultSummary run() {
    observer_.on_start(info_);
    if (calibration_.failure) {
      calibration_.failure->id = first_id_;
      take({*calibration_.failure});
      info_.ending = Ending::failing;
    }
    // The requests that were open when sending stopped can unsettle a verdict; then it goes on.
    while (info_.ending == Ending::unfinished) {
      if (observer_.interrupted()) {
        info_.ending = Ending::interrupted;
      } else {
        send_until_stopped();
      }
    }
    observations_.close();
    return summarise(info_, observations_);
  }

 private:
  [[nodiscard]] Duration elapsed() const { return started_at_ ? now() - *started_at_ : Duration{}; }

  [[nodiscard]] SendLimits limits_left() const {
    SendLimits limits{.first_id = first_id_ + recorded_,
                      .warmup = std::max<std::int64_t>(conditions_.warmup - recorded_, 0)};
    if (conditions_.max_requests)
      limits.requests = *conditions_.max_requests - observations_.requests();
    if (conditions_.max_duration_ms)
      limits.duration = from_ms(*conditions_.max_duration_ms) - elapsed();
    return limits;
  }

  LoadPlan plan() {
    const std::int64_t cap = conditions_.output_tokens + conditions_.reasoning_allowance;
    return {.route = calibration_.requests.route,
            .call = call_,
            .build_request = [this, cap] { return calibration_.requests.next(cap); },
            .concurrency = conditions_.concurrency,
            .threads = conditions_.threads,
            .ramp = started_at_ ? Duration{} : from_ms(conditions_.ramp_ms),
            .warm_connections = conditions_.connections == "warm",
            .limits = limits_left()};
  }

  void send_until_stopped() {
    ClosedLoop load(plan());
    Outlook ahead;
    bool stopping = false;
    bool interrupted = false;
    Instant look_at;
    for (bool finished = false; !finished;) {
      ClosedLoop::Harvest harvest = load.harvest(look_interval);
      finished = harvest.finished;
      if (!started_at_) started_at_ = harvest.started_at;
      take(std::move(harvest.records));
      // A look costs time in proportion to the requests so far; keep that to a small share.
      if (const Instant at = now(); finished || at >= look_at) {
        ahead = outlook(conditions_, budget_, observations_, elapsed(),
                        started_at_.value_or(at) - call_.epoch.instant);
        look_at = at + (20 * (now() - at));
      }
      if (ahead.stop && !std::exchange(stopping, true)) load.stop_sending();
      if (!finished && observer_.interrupted() && !std::exchange(interrupted, true)) load.cancel();
      observer_.on_progress(progress(harvest.in_flight, ahead, stopping));
    }
    const SendLimits left = limits_left();
    if (interrupted) {
      info_.ending = Ending::interrupted;
    } else if (ahead.stop) {
      info_.ending = *ahead.stop;
    } else if (!stopping || conditions_.stop == StopRule::quick || left.requests.value_or(1) <= 0 ||
               left.duration.value_or(1s) <= 0s) {
      info_.ending = Ending::limit;
    }
  }

  void take(std::vector<Record> records) {
    for (Record& record : records) {
      record.result = info_.index;
      record.target = conditions_.target;
      if (conditions_.model) record.model = conditions_.model;
      record.region = conditions_.region;
      record.api = conditions_.api;
      observations_.add(record);
    }
    recorded_ += std::ssize(records);
    observer_.on_records(std::move(records));
  }

  [[nodiscard]] Progress progress(std::int64_t in_flight, const Outlook& ahead,
                                  bool stopping) const {
    using Phase = Progress::Phase;
    Progress now{.phase = Phase::measuring,
                 .requests = observations_.requests(),
                 .failed = observations_.failed(),
                 .in_flight = in_flight,
                 .recent_ttft_ms = recent_median_ttft(observations_),
                 .elapsed = elapsed(),
                 .most_left = limits_left().duration};
    if (!started_at_) now.phase = recorded_ + in_flight > 0 ? Phase::warming_up : Phase::connecting;
    if (ahead.requests_expected && now.requests > 0) {
      const auto to_go =
          static_cast<double>(std::max<std::int64_t>(*ahead.requests_expected - now.requests, 0));
      // Until the callers have been round a few times, requests end in waves.
      const bool settled = now.requests >= 10 * conditions_.concurrency;
      const double each_ms = settled ? to_ms(now.elapsed) / static_cast<double>(now.requests)
                                     : to_ms(observations_.mean_duration()) /
                                           static_cast<double>(conditions_.concurrency);
      const Duration likely = from_ms(std::min(to_go * each_ms, 1e12));
      now.likely_left = std::min(likely, now.most_left.value_or(likely));
    }
    const std::int64_t overtaking = now.requests - std::ssize(observations_.samples());
    if (conditions_.stop == StopRule::decided && overtaking > 10 * conditions_.concurrency) {
      now.phase = Phase::held_up;
    }
    if (stopping || now.most_left.value_or(1s) <= 0s) {
      now.phase = Phase::finishing;
      now.likely_left = Duration{};
    }
    return now;
  }

  Calibration calibration_;
  ResultInfo& info_;
  const Conditions& conditions_;
  std::optional<Budget> budget_;
  CallSettings call_;
  const Observer& observer_;
  Observations observations_;
  std::int64_t first_id_;
  std::int64_t recorded_ = 0;
  std::optional<Instant> started_at_;
};

}  // namespace

ResultSummary measure(Measurement measurement, const Observer& observer) {
  Conditions& conditions = measurement.info.conditions;
  std::optional<Budget> budget;
  if (conditions.budget) budget = parse_budget(*conditions.budget);
  choose_stop_rule(conditions, budget);

  CallSettings call{.timeout = measurement.timeout.value_or(default_timeout(budget)),
                    .secrets = measurement.target.secrets};
  conditions.timeout_ms = to_ms(call.timeout);
  if (!measurement.timeout && conditions.stop == StopRule::quick && conditions.concurrency == 1) {
    call.silence_timeout = longest_silence;
    conditions.silence_timeout_ms = to_ms(longest_silence);
  }
  const CalibrationOptions options{
      .call = call, .reasoning_allowance = measurement.reasoning_allowance, .interrupted = [&] {
        observer.on_progress({});
        return observer.interrupted();
      }};

  Calibration calibration =
      calibrate({.target = std::move(measurement.target), .route = std::move(measurement.route)},
                std::move(measurement.info), options);
  return Trial(std::move(calibration), std::move(budget), std::move(call), measurement.first_id,
               observer)
      .run();
}

}  // namespace tokenpace
