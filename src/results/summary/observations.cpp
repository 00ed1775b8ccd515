#include "results/summary/observations.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>
#include "base/text.h"

namespace tokenpace::results {
namespace {

void count_failure(std::vector<Failure>& failures, const Record& record, bool over_own_limit) {
  auto same = std::ranges::find_if(failures, [&](const Failure& failure) {
    return failure.status == record.status && failure.http_status == record.http_status &&
           failure.quota == record.quota && failure.over_own_limit == over_own_limit &&
           failure.stage == record.failed_stage;
  });
  if (same == failures.end()) {
    same = failures.insert(same, {.status = record.status,
                                  .http_status = record.http_status,
                                  .quota = record.quota,
                                  .over_own_limit = over_own_limit,
                                  .stage = record.failed_stage});
  }
  // The first in send order, so that a stored run reads the same as it did live.
  if (same->count++ == 0 || record.id < same->first_id) {
    same->first_id = record.id;
    same->message = record.error.value_or("");
  }
}

// A warm-up request is one of the workload's, so it has a length or a place in a file.
bool is_stall_probe(const Record& record) {
  return record.warmup && !record.asked_output_tokens && !record.prompt;
}

}  // namespace

bool refusals_are_own(const Conditions& conditions) {
  return conditions.every_ms || conditions.target == no_target;
}

Place SendOrder::place(std::int64_t position, std::int64_t round, Status status) {
  // A request that never ended is as unknown as a cancelled one, and as likely to be slow.
  const bool cancelled = status == Status::cancelled;
  gap_ = !independent_ && (gap_ || position > next_position_);
  broken_ = cancelled || gap_ || (!independent_ && broken_);
  next_position_ = position + 1;
  return {.round = round, .fair = !broken_, .past_gap = gap_};
}

Place SendOrder::place(const Record& record) {
  Place found = place(record.position, record.round, record.status);
  found.over_own_limit = own_limits_ && record.quota == QuotaHit::rate;
  found.fair = found.fair && !found.over_own_limit;
  return found;
}

// Each field costs a long scan time. Naming those to skip means that a new one is read, and never
// silently left at its default.
std::vector<std::string_view> Observations::fields() {
  const std::vector<std::string_view> skipped = split(
      "result in_flight target model region response_id connection redialed server_queue_ms "
      "server_prefill_ms server_load_ms server_decode_ms cache_write_tokens task correct "
      "gateway_queue_ms attempts hedged attempt_began_ms tried predicted_ms predicted_p95_ms "
      "tenant priority trace_id spans request_tags request_bytes applied response_cache saved_ms "
      "saved_usd complexity prefix_break prefill_target rank tools request_id effects charged_usd "
      "request_hash prefix_hashes trial trial_arm trial_group checked agreed",
      ' ');
  std::vector<std::string_view> read = field_names<Record>();
  for (const std::string_view name : skipped) std::erase(read, name);
  return read;
}

void Observations::count(const Record& record, bool over_own_limit) {
  first_scheduled_ = std::min(first_scheduled_, record.scheduled_at);
  if (record.cost_usd)
    picodollars_ = picodollars_.value_or(0) + std::round(*record.cost_usd * 1e12);
  if (record.warmup) return;
  ++requests_;
  busy_ms_ += record.duration_ms.value_or(0);
  paced_ms_ += record.paced_ms.value_or(0);
  if (record.dns_ms) setup_.dns_ms.emplace_back(record.dns_ms);
  if (record.connect_ms) setup_.connect_ms.emplace_back(record.connect_ms);
  if (record.tls_ms) setup_.tls_ms.emplace_back(record.tls_ms);
  over_http2_ += record.http_version == "2" ? 1 : 0;
  if (has_not_finished(record)) {
    ++unfinished_;
    return;
  }
  slowest_.add(record);
  if (record.status == Status::ok) {
    ++succeeded_;
    uncosted_ += record.tokens_estimated && !record.cost_usd ? 1 : 0;
    replies_.add(record);
    if (record.stages || record.api == task_api) stages_.add(record);
  } else if (record.status != Status::cancelled) {
    count_failure(failures_, record, over_own_limit);
  }
}

void Observations::keep(Sample sample, Place place) {
  sample.opens_round = std::exchange(round_, place.round) != place.round;
  sample.fair = place.fair;
  judged_ += place.fair ? 1 : 0;
  past_gap_ = past_gap_ || place.past_gap;
  samples_.push_back(sample);
}

// A model that reasons out of sight has nothing to show for a few tokens, and has still answered.
void Observations::keep_probe(Sample sample, Place place) {
  if (sample.status == Status::empty) {
    sample.status = Status::ok;
    sample.ttft_ms = sample.total_ms = sample.duration_ms;
  }
  sample.fair = place.fair;
  probes_.push_back(sample);
  resumed_at_ = samples_.size();
}

void Observations::take_next() {
  const auto& [position, next] = *waiting_.begin();
  const Place place = order_.place(position, next.round, next.sample.status);
  if (!next.warmup) keep(next.sample, place);
  if (next.probe) keep_probe(next.sample, place);
  waiting_.erase(waiting_.begin());
}

void Observations::add(const Record& record) {
  count(record);
  waiting_[record.position] = {sample_of(record), record.round, record.warmup,
                               is_stall_probe(record)};
  while (!waiting_.empty() && waiting_.begin()->first <= order_.next_position()) take_next();
}

void Observations::close() {
  while (!waiting_.empty()) take_next();
}

void Observations::append(const Record& record, Place place) {
  count(record, place.over_own_limit);
  if (!record.warmup) keep(sample_of(record), place);
  if (is_stall_probe(record)) keep_probe(sample_of(record), place);
}

void Observations::count_unfinished_as_slowest(std::int64_t more, double longest_of_more_ms) {
  if (samples_.empty()) return;
  const Sample& longest = *std::ranges::max_element(samples_, std::less(), &Sample::duration_ms);
  const Millis slowest = std::optional(std::max<double>(longest.duration_ms, longest_of_more_ms));
  samples_.insert(samples_.end(), more,
                  {.started_at = samples_.back().started_at, .unfinished = true});
  for (Sample& sample : samples_) {
    if (!sample.unfinished) continue;
    sample.task_ms = sample.total_ms = sample.duration_ms = slowest;
    sample.unfinished = false;
  }
}

std::int64_t Observations::failed() const {
  std::int64_t total = 0;
  for (const Failure& failure : failures_) total += failure.count;
  return total;
}

std::int64_t Observations::over_own_limit() const {
  std::int64_t total = 0;
  for (const Failure& failure : failures_) total += failure.over_own_limit ? failure.count : 0;
  return total;
}

std::vector<Failure> Observations::failures() const {
  std::vector<Failure> sorted = failures_;
  std::ranges::sort(sorted, {}, [](const Failure& failure) {
    return std::tuple(-failure.count, failure.status, failure.http_status, failure.quota,
                      failure.over_own_limit, failure.stage);
  });
  return sorted;
}

bool Observations::met_quota() const {
  return std::ranges::any_of(failures_,
                             [](const Failure& failure) { return failure.quota.has_value(); });
}

std::optional<double> Observations::cost_usd() const {
  return picodollars_ ? std::optional(*picodollars_ / 1e12) : std::nullopt;
}

Duration Observations::span(std::size_t from) const {
  std::vector<std::pair<WallTime, WallTime>> rounds;
  for (auto sample = samples_.begin() + static_cast<std::ptrdiff_t>(from);
       sample != samples_.end();) {
    WallTime first = WallTime::max();
    WallTime last = WallTime::min();
    do {
      first = std::min(first, sample->started_at);
      last = std::max(last, time_after(sample->started_at, sample->duration_ms));
      ++sample;
    } while (sample != samples_.end() && !sample->opens_round);
    rounds.emplace_back(first, last);
  }
  // Those of results that ran side by side overlap.
  std::ranges::sort(rounds);
  Duration total{};
  for (WallTime until = WallTime::min(); const auto& [first, last] : rounds) {
    if (last > until) total += last - std::max(first, std::exchange(until, last));
  }
  return total;
}

Duration Observations::period() const {
  if (samples_.empty()) return {};
  const WallTime origin = samples_.front().started_at;
  Duration first{};
  Duration last{};
  for (const auto* all : {&samples_, &probes_}) {
    for (const Sample& sample : *all) {
      if (!sample.fair) continue;
      first = std::min<Duration>(first, sample.started_at - origin);
      last = std::max(last, sample.started_at - origin + from_ms(sample.duration_ms));
    }
  }
  return last - first;
}

Duration Observations::mean_duration() const {
  return from_ms(busy_ms_ / static_cast<double>(std::max<std::int64_t>(requests_, 1)));
}

}  // namespace tokenpace::results
