#include "loadgen/runner/benchmark_runner.h"

#include <algorithm>
#include <utility>

#include "loadgen/generator/generator.h"
#include "loadgen/runner/preparation.h"
#include "loadgen/runner/stall_probes.h"

namespace tokenpace::loadgen {
namespace {

// A quick run with no queue of our own making should not sit silent for the whole timeout.
constexpr Duration longest_silence = 30s;

std::optional<double> recent_median_ttft(const results::Observations& observations,
                                         bool in_tokens) {
  constexpr std::size_t window = 101;
  std::vector<double> recent;
  const auto& samples = observations.samples();
  for (std::size_t i = samples.size() - std::min(window, samples.size()); i < samples.size(); ++i) {
    if (samples[i].status == Status::ok)
      recent.push_back(in_tokens ? samples[i].ttft_ms : samples[i].wait_ms());
  }
  return stats::median(std::move(recent));
}

double ratio(auto part, auto whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

BenchmarkRunner::BenchmarkRunner(BenchmarkSpec spec, RunContext& context)
    : spec_(std::move(spec)), target_state_(*spec_.target_state), context_(context) {
  Conditions& conditions = spec_.conditions;
  if (conditions.budget) budget_ = parse_budget(*conditions.budget);
  choose_stop_rule(conditions, budget_);
  call_ = call_settings_for(spec_);
  if (!spec_.timeout && conditions.stop == StopRule::quick && conditions.virtual_users() == 1 &&
      !conditions.open_loop() && conditions.stream) {
    call_.silence_timeout = longest_silence;
    conditions.silence_timeout_ms = to_ms(longest_silence);
  }
  if (context.coordinator != nullptr) {
    spec_.prefix = static_cast<std::int64_t>(fresh_seed());
    spec_.schedule = static_cast<std::int64_t>(fresh_seed());
  }
  info_.index = context.next_result++;
  prepare();
  preparation_ = now() - call_.epoch.instant;
}

void BenchmarkRunner::prepare() {
  const Observer& observer = context_.observer;
  Prober prober(target_state_, context_.cost_limiter, call_, [&] {
    observer.on_progress({});
    return observer.interrupted();
  });
  std::optional<Record> failure =
      loadgen::prepare(spec_, prober, context_.cost_limiter.limited(), info_, requests_);
  if (context_.coordinator != nullptr && requests_ && !prober.stopped()) {
    Coordinator::PreparedLoad others = context_.coordinator->prepare_ranks(
        spec_, info_, load_plan(spec_, call_, *requests_), shared_limits());
    load_ = std::move(others.load);
    failure = std::move(others.failure);
  }
  observer.on_start(info_);

  if (failure) {
    failure->id = context_.next_id++;
    take({*failure});
    info_.ending = StopReason::failing;
  }
  info_.ending = prober.stopped().value_or(info_.ending);
}

SharedLimits BenchmarkRunner::shared_limits() const {
  return {target_state_.rate_limiter, context_.cost_limiter, context_.next_id};
}

void BenchmarkRunner::start_round(std::optional<std::int64_t> tasks) {
  if (paused_) {
    if (!probes_) {
      probes_ = std::make_unique<Generator>(stall_probe_plan(spec_, call_, observations_),
                                            shared_limits());
      recorded_before_probes_ = recorded_;
    }
    probes_->start_round(std::nullopt);
    return;
  }
  if (!load_ && requests_)
    load_ = std::make_unique<Generator>(load_plan(spec_, call_, *requests_), shared_limits());
  stopping_ = false;
  load_->start_round(tasks);
}

// Each generator numbers its requests from zero, and the result has one sequence for all.
bool BenchmarkRunner::poll_probes(Duration patience) {
  if (context_.observer.interrupted() && !std::exchange(cancelled_, true)) probes_->cancel();
  PollResult polled = probes_->poll(patience);
  held_ = polled.held;
  for (Record& record : polled.records) {
    mark_as_probe(record);
    record.position += recorded_before_probes_;
  }
  probes_recorded_ += std::ssize(polled.records);
  take(std::move(polled.records));
  const bool decided = budget_ && probes_are_decided(info_.conditions, *budget_, observations_);
  if (decided) probes_->end_round();
  if (!polled.at_rest || (!decided && !polled.ending)) return polled.at_rest;

  probes_.reset();
  paused_ = false;
  if (polled.ending == StopReason::limit) polled.ending.reset();
  ahead_ =
      decide_stop(info_.conditions, budget_, observations_, elapsed_.value_or(0s), preparation_);
  settle_ending(polled);
  return true;
}

bool BenchmarkRunner::poll(Duration patience) {
  if (probes_) return poll_probes(patience);
  if (context_.observer.interrupted() && !std::exchange(cancelled_, true)) load_->cancel();
  const Instant before = now();
  PollResult polled = load_->poll(patience);
  if (!polled.elapsed) preparation_ += now() - before;
  elapsed_ = polled.elapsed;
  in_flight_ = polled.in_flight;
  tasks_begun_ = polled.tasks_begun;
  reach_ = polled.reach;
  held_ = polled.held;
  for (Record& record : polled.records) record.position += probes_recorded_;
  take(std::move(polled.records));

  // A check costs time in proportion to the requests so far; keep that to a small share.
  if (const Instant at = now(); polled.at_rest || at >= look_at_) {
    ahead_ =
        decide_stop(info_.conditions, budget_, observations_, elapsed_.value_or(0s), preparation_);
    look_at_ = at + (20 * (now() - at));
  }
  constexpr std::int64_t fewest_silences = 3;
  if (spec_.one_of_many &&
      silent_in_a_row_ >= std::max(fewest_silences, conditions().virtual_users())) {
    ahead_.stop = StopReason::failing;
  }
  if (graded_enough_ || (spec_.enough && spec_.enough())) ahead_.stop = StopReason::decided;
  if ((ahead_.stop || ahead_.pause) && !std::exchange(stopping_, true)) load_->end_round();
  if (polled.at_rest) {
    settle_ending(polled);
    paused_ = ahead_.pause;
  }
  return polled.at_rest;
}

// The requests that were open when sending stopped can unsettle a verdict; then it goes on.
void BenchmarkRunner::settle_ending(const PollResult& polled) {
  if (polled.ending && polled.ending != StopReason::limit) {
    info_.ending = *polled.ending;
  } else if (ahead_.stop) {
    info_.ending = *ahead_.stop;
  } else if (polled.ending || (stopping_ && conditions().stop == StopRule::quick)) {
    info_.ending = StopReason::limit;
  }
  if (!ended()) return;
  info_.notes.insert(info_.notes.begin(), polled.notes.begin(), polled.notes.end());
  load_.reset();
}

void BenchmarkRunner::take(std::vector<Record> records) {
  for (Record& record : records) {
    assign(record, info_);
    if (spec_.grade && !spec_.grade(record)) graded_enough_ = true;
    record.answer = {};
    keep_timeline(record, observations_.slowest());
    observations_.add(record);
    silent_in_a_row_ =
        record.status == Status::timeout && !record.ttft_ms ? silent_in_a_row_ + 1 : 0;
  }
  recorded_ += std::ssize(records);
  context_.observer.on_records(std::move(records));
}

double BenchmarkRunner::share_done() const {
  const Conditions& limits = info_.conditions;
  double share = 0;
  if (limits.max_requests) share = ratio(observations_.requests(), *limits.max_requests);
  if (limits.max_tasks) share = std::max(share, ratio(tasks_begun_, *limits.max_tasks));
  // A verdict's cap on time is a last resort, and would favour the quicker target with more turns.
  if (limits.max_duration_ms && (limits.stop != StopRule::decided || share == 0)) {
    share = std::max(share, to_ms(elapsed_.value_or(0s)) / *limits.max_duration_ms);
  }
  return share;
}

results::Progress BenchmarkRunner::progress() const {
  using Phase = results::Progress::Phase;
  const Conditions& conditions = info_.conditions;
  results::Progress now{.phase = Phase::measuring,
                        .requests = observations_.requests(),
                        .failed = observations_.failed(),
                        .in_flight = in_flight_,
                        .recent_ttft_ms = recent_median_ttft(observations_, conditions.generates()),
                        .in_tokens = conditions.generates(),
                        .elapsed = elapsed_.value_or(0s)};
  if (conditions.max_duration_ms)
    now.most_left = from_ms(*conditions.max_duration_ms) - now.elapsed;
  if (!elapsed_) now.phase = recorded_ + in_flight_ > 0 ? Phase::warming_up : Phase::connecting;

  const std::int64_t users = conditions.virtual_users();
  if (ahead_.requests_expected && now.requests > 0) {
    const auto to_go =
        static_cast<double>(std::max<std::int64_t>(*ahead_.requests_expected - now.requests, 0));
    // Until each virtual user has sent a few requests, they end in waves.
    const bool in_waves = users > 1 && now.requests < 10 * users;
    const double each_ms = in_waves ? ratio(to_ms(observations_.mean_duration()), users)
                                    : ratio(to_ms(now.elapsed), now.requests);
    const Duration likely = from_ms(std::min(to_go * each_ms, 1e12));
    now.likely_left = std::min(likely, now.most_left.value_or(likely));
  }
  const std::int64_t overtaking = now.requests - std::ssize(observations_.samples());
  if (conditions.stop == StopRule::decided && overtaking > 10 * std::max(users, in_flight_)) {
    now.phase = Phase::held_up;
  }
  if (conditions.scheduled && now.likely_left) {
    now.likely_left = std::max(
        *now.likely_left, from_ms(conditions.min_period_ms.value_or(0)) - observations_.period());
  }
  if (held_) now.phase = Phase::pacing;
  if (conditions.idle_ms && in_flight_ == 0 && !held_) now.phase = Phase::idling;
  if (stopping_ || now.most_left.value_or(1s) <= 0s) {
    now.phase = Phase::finishing;
    now.likely_left = Duration{};
  }
  if (probes_ && !held_) now.phase = Phase::probing;
  return now;
}

results::ResultSummary BenchmarkRunner::finish() {
  probes_.reset();
  load_.reset();
  if (!ended()) info_.ending = StopReason::interrupted;
  target_state_.prompts_used += reach_;
  observations_.close();
  return results::summarise(info_, observations_);
}

}  // namespace tokenpace::loadgen
