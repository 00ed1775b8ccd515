#include "commands/plan/traffic.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/lists.h"
#include "base/random.h"
#include "model/sharing.h"
#include "model/sizes.h"
#include "stats/percentile.h"

namespace tokenpace::plan {
namespace {

std::optional<double> input_of(const Record& record) {
  std::optional<std::int64_t> tokens =
      record.input_tokens ? record.input_tokens : record.asked_input_tokens;
  if (!tokens && record.request_bytes) tokens = tokens_in(*record.request_bytes);
  return tokens ? std::optional(static_cast<double>(*tokens)) : std::nullopt;
}

// One that failed would have had a whole answer.
std::optional<double> output_of(const Record& record) {
  const bool ended_early = record.status != Status::ok && record.status != Status::cancelled;
  const auto tokens = record.output_tokens ? record.output_tokens : record.streamed_tokens;
  return !ended_early && tokens > 0 ? std::optional(static_cast<double>(*tokens)) : std::nullopt;
}

bool could_be_overload(const Record& record) {
  return record.status == Status::timeout || record.status == Status::rate_limited ||
         record.http_status == 503 || record.http_status == 529;
}

Request request_of(const Record& record, const Conditions& conditions) {
  Request request{.stream = conditions.stream,
                  .hit = record.target == cache_target,
                  .ok = record.status == Status::ok,
                  .cancelled = record.status == Status::cancelled,
                  .warmup = record.warmup,
                  .sent_ms = record.attempt_began_ms.value_or(record.cap_wait_ms.value_or(0)),
                  .ended_ms = record.total_ms.value_or(record.duration_ms.value_or(0)),
                  .ttft_ms = record.ttft_ms,
                  .cost_usd = record.cost_usd};
  request.reached_target = !request.hit && record.target != no_target &&
                           (request.ok || !record.http_status || record.http_status < 400);
  request.doomed = !request.ok && !request.cancelled && !could_be_overload(record);
  if (record.cached_tokens) request.cached = static_cast<double>(*record.cached_tokens);
  if (!request.ok || !record.ttft_ms) return request;
  // A gateway's results have both kinds, and a reply that is sent whole ends as it begins.
  request.stream =
      record.total_ms > *record.ttft_ms + 0.01 || (conditions.stream && record.output_tokens <= 1);
  if (request.stream && request.ended_ms > *record.ttft_ms)
    request.thinking = std::clamp((record.ttfo_ms.value_or(request.ended_ms) - *record.ttft_ms) /
                                      (request.ended_ms - *record.ttft_ms),
                                  0.0, 1.0);
  return request;
}

// A length that is not known is taken from another request.
void fill_lengths(std::vector<Request>& requests, std::span<const Record* const> records,
                  std::optional<double> (*length_of)(const Record&), double Request::* length) {
  std::vector<double> known;
  for (const Record* record : records) {
    if (const auto own = length_of(*record)) known.push_back(*own);
  }
  Random random(1);
  for (std::size_t i = 0; i < requests.size(); ++i)
    requests[i].*length =
        length_of(*records[i]).value_or(known.empty() ? 1 : known[random.next() % known.size()]);
}

std::vector<Mark> marks_along(std::span<const SharingTree::Part> parts,
                              const std::vector<std::map<std::int64_t, std::int64_t>>& ends) {
  constexpr std::size_t most_marks = 48;
  constexpr std::int64_t fewest_for_common = 4;
  std::vector<Mark> marks;
  for (const auto& [owner, end] : parts) {
    for (const auto& [tokens, prompts] : ends[owner]) {
      if (tokens > end) break;
      const std::uint64_t hash = Random((owner << 24U) + static_cast<std::uint64_t>(tokens)).next();
      marks.push_back({{hash, static_cast<double>(tokens)}, prompts >= fewest_for_common});
    }
  }
  // A long conversation has one for each turn.
  if (marks.size() > most_marks)
    marks.erase(marks.begin() + (most_marks / 2), marks.end() - (most_marks / 2));
  return marks;
}

void add_marks(std::vector<Request>& requests, std::span<const Record* const> records) {
  if (std::ranges::none_of(records,
                           [](const Record* each) { return each->request_hash.has_value(); }))
    return;
  SharingTree tree;
  std::vector<std::vector<SharingTree::Part>> parts;
  // For each owner, the places at which prompts leave its text, and how many get as far as each.
  std::vector<std::map<std::int64_t, std::int64_t>> ends(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Record& record = *records[i];
    tree.add({record.prefix_hashes.value_or(""), record.request_hash.value_or(""),
              std::llround(requests[i].input), record.cached_tokens});
    for (const auto& [owner, end] : parts.emplace_back(tree.parts_of(i))) ++ends[owner][end];
  }
  for (auto& own : ends) {
    std::int64_t further = 0;
    for (const auto& [tokens, prompts] : own) further += prompts;
    for (auto& [tokens, prompts] : own) further -= std::exchange(prompts, further);
  }
  for (std::size_t i = 0; i < requests.size(); ++i) requests[i].marks = marks_along(parts[i], ends);
}

// Clients that each wait for their reply keep the same number open, however slow the server is.
std::optional<std::int64_t> closed_loop_users(std::span<const Request> requests) {
  std::vector<double> ends =
      map_to_vector(requests, [](const Request& each) { return each.at_ms + each.ended_ms; });
  std::ranges::sort(ends);
  std::vector<double> open;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto ended = std::ranges::upper_bound(ends, requests[i].at_ms + 0.5) - ends.begin();
    open.push_back(static_cast<double>(i + 1) - static_cast<double>(ended));
  }
  const double most = std::ranges::max(open);
  double busy_ms = 0;
  for (const Request& each : requests)
    busy_ms += std::min(each.ended_ms, requests.back().at_ms - each.at_ms);
  const bool always_full = std::ssize(requests) >= 4 * std::llround(most) && most > 0 &&
                           busy_ms > 0.95 * most * requests.back().at_ms;
  return always_full ? std::optional(std::llround(most)) : std::nullopt;
}

void add_policies(Traffic& traffic, std::span<const Record* const> records) {
  std::int64_t queued = 0;
  std::int64_t most_open = 0;
  for (const Record* record : records) {
    traffic.affinity = traffic.affinity || contains(record->applied.value_or(""), "affinity");
    traffic.hedging = traffic.hedging || record->hedged == true;
    queued += record->gateway_queue_ms > 1 ? 1 : 0;
    most_open = std::max(most_open, record->in_flight.value_or(0) + 1);
  }
  const auto at_the_cap = std::ranges::count_if(records, [&](const Record* record) {
    return record->gateway_queue_ms > 1 && record->in_flight == most_open - 1;
  });
  if (queued >= 3 && 2 * at_the_cap > queued) traffic.max_concurrency = most_open;
  const Conditions& conditions = traffic.conditions;
  if (conditions.route) {
    traffic.users = closed_loop_users(traffic.requests);
  } else if (!conditions.open_loop() && !conditions.scheduled && !conditions.every_ms &&
             !conditions.has_tasks()) {
    traffic.users = conditions.concurrency;
  }
}

}  // namespace

double Traffic::span_ms() const {
  const auto count = static_cast<double>(requests.size());
  return std::max(requests.back().at_ms * count / std::max(count - 1, 1.0), 1.0);
}

double Traffic::per_second() const {
  return 1e3 * static_cast<double>(requests.size()) / span_ms();
}

double Traffic::judged() const {
  return static_cast<double>(std::ranges::count(requests, false, &Request::beside));
}

std::vector<std::string_view> fields_of_traffic() {
  return split(
      "result id warmup started_at in_flight target status http_status quota ttft_ms ttfo_ms "
      "total_ms "
      "duration_ms input_tokens cached_tokens output_tokens streamed_tokens asked_input_tokens "
      "cap_wait_ms cost_usd gateway_queue_ms attempts hedged attempt_began_ms request_bytes "
      "applied "
      "request_hash prefix_hashes",
      ' ');
}

Traffic traffic_of(Conditions conditions, std::span<const Record> records,
                   std::span<const Place> places) {
  Traffic traffic{std::move(conditions)};
  std::vector<const Record*> sorted =
      map_to_vector(records, [](const Record& each) { return &each; });
  std::ranges::sort(sorted, {},
                    [](const Record* each) { return std::pair(each->started_at, each->id); });
  if (sorted.empty()) return traffic;
  traffic.began_at = sorted.front()->started_at;
  for (const Record* record : sorted) {
    Request& request = traffic.requests.emplace_back(request_of(*record, traffic.conditions));
    request.at_ms = to_ms(record->started_at - traffic.began_at);
    const Place place = places.empty() ? Place{} : places[record - records.data()];
    request.repeat = place.repeat && !place.beside;
    request.beside = place.beside;
    if (!request.reached_target) continue;
    add_once(traffic.targets, record->target);
    request.target = std::ranges::find(traffic.targets, record->target) - traffic.targets.begin();
  }
  fill_lengths(traffic.requests, sorted, input_of, &Request::input);
  fill_lengths(traffic.requests, sorted, output_of, &Request::output);
  add_marks(traffic.requests, sorted);
  add_policies(traffic, sorted);
  return traffic;
}

}  // namespace tokenpace::plan
