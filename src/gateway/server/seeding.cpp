#include "gateway/server/seeding.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "results/summary/budget_split.h"

namespace tokenpace::gateway {
namespace {

using routing::Kind;

constexpr std::int64_t most_requests = 200;
constexpr std::size_t most_runs = 500;
constexpr Duration oldest = 30 * 24h;

struct StoredRequest {
  Conditions conditions;
  Record record;
};

bool is_about(const Conditions& conditions, const Upstream& upstream) {
  const Target& target = upstream.target;
  if (!routing::is_forecast(conditions.operation())) return false;
  // Any client can send spans, and they name a model, not a target.
  if (results::is_traced(conditions)) return false;
  // Some benchmarks are slow on purpose.
  if (!is_a_targets_traffic(conditions) || conditions.sampled || conditions.idle_ms ||
      conditions.connections == "cold" || conditions.reasoning != target.reasoning ||
      (target.model && conditions.model && conditions.model != target.model))
    return false;
  if (conditions.target == target.name) return true;
  const auto url = contains(conditions.target, ":") ? parse_url(conditions.target) : std::nullopt;
  return url && url->port_or_default() == target.url.port_or_default() &&
         (url->host == target.url.host || (url->is_loopback() && target.url.is_loopback()));
}

std::vector<StoredRequest> stored_requests_for(const store::Database& database,
                                               const Upstream& upstream, WallTime at) {
  std::vector<StoredRequest> stored_requests;
  std::vector<Run> runs = database.runs();
  runs.resize(std::min(runs.size(), most_runs));
  for (const Run& run : runs) {
    for (const ResultInfo& info : database.results(run.id)) {
      if (!is_about(info.conditions, upstream)) continue;
      const auto first = database.last_record(run.id, info.index, most_requests - 1);
      const auto take = [&](const Record& record) {
        const bool tells =
            record.status == Status::timeout || (record.status == Status::ok && record.ttft_ms);
        if (tells && !record.warmup && at - record.started_at < oldest)
          stored_requests.push_back({info.conditions, record});
      };
      database.for_each_record(run.id, info.index, take, {.from_id = first ? first->id : 0});
    }
    if (std::ssize(stored_requests) >= most_requests) break;
  }
  std::ranges::sort(stored_requests, {},
                    [](const StoredRequest& stored) { return stored.record.started_at; });
  stored_requests.erase(
      stored_requests.begin(),
      stored_requests.end() - std::min(std::ssize(stored_requests), most_requests));
  return stored_requests;
}

void teach(routing::Forecaster* forecaster, Kind kind, const Record& record, Random& random) {
  if (forecaster == nullptr) return;
  const std::int64_t tokens =
      record.request_bytes ? routing::estimated_tokens(kind, *record.request_bytes)
                           : record.input_tokens.value_or(record.asked_input_tokens.value_or(0));
  const routing::WaitFeatures features{
      .tokens = static_cast<double>(tokens),
      .in_flight = static_cast<double>(record.in_flight.value_or(0)),
      .output_cap =
          kind == Kind::whole ? static_cast<double>(record.asked_output_tokens.value_or(0)) : 0};
  const double before_ms = record.attempt_began_ms.value_or(record.cap_wait_ms.value_or(0));
  const std::optional<double> ms = routing::has_pace(kind) ? record.ttft_ms : record.total_ms;
  if (ms && (routing::has_pace(kind) || record.status == Status::ok)) {
    forecaster->learn_wait(features, *ms - before_ms);
  } else {
    forecaster->learn_wait_over(features, record.duration_ms.value_or(0) - before_ms, random);
  }
  if (routing::has_pace(kind)) forecaster->learn_pace(routing::pace_of(record));
}

}  // namespace

std::int64_t seed_from(const store::Database& database, const Upstream& upstream, WallTime at) {
  const std::vector<StoredRequest> stored_requests = stored_requests_for(database, upstream, at);
  const std::optional<std::string>& fixed = upstream.target.model;
  Random random(1);
  for (const auto& [conditions, record] : stored_requests) {
    // On a named route, a target with no model of its own is forecast under the empty name.
    for (const std::string& model :
         std::set{fixed.value_or(""), fixed.value_or(conditions.model.value_or(""))}) {
      const auto learn = [&](Kind kind) {
        teach(upstream.state->learner(kind, hash_of(model)), kind, record, random);
      };
      learn(routing::kind_of(conditions.operation(), false));
      if (conditions.stream && conditions.generates()) learn(Kind::streamed);
    }
  }
  return std::ssize(stored_requests);
}

}  // namespace tokenpace::gateway
