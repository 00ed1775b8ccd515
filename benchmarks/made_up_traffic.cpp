// made_up_traffic STORE COUNT: writes a week of synthetic traffic, as two replicas that are
// restarted each day would have stored it. One target is slow and failing for two hours on the
// fifth day.
#include <array>
#include <string>
#include <utility>

#include "made_up_record.h"
#include "model/attempts.h"
#include "model/tenant.h"
#include "store/database.h"

namespace tokenpace {
namespace {

constexpr std::int64_t days = 7, replicas = 2, tenants = 20, customers = 2'000;

struct Lane {
  const char *route, *target, *model;
  double share;
};
constexpr std::array lanes{
    Lane{"chat", "east", "large-1", 0.35},   Lane{"chat", "west", "large-1", 0.25},
    Lane{"search", "east", "small-1", 0.15}, Lane{"search", "local", "small-2", 0.15},
    Lane{"agent", "west", "large-2", 0.07},  Lane{"agent", "local", "small-2", 0.03}};

std::vector<ResultInfo> results_of_a_run() {
  std::vector<ResultInfo> results;
  results.reserve(lanes.size());
  for (const Lane& lane : lanes)
    results.push_back({.index = std::ssize(results),
                       .conditions = {.target = lane.target,
                                      .model = lane.model,
                                      .simulated = true,
                                      .concurrency = std::nullopt,
                                      .input_tokens = std::nullopt,
                                      .output_tokens = std::nullopt,
                                      .cache_mode = "natural",
                                      .budget = "ttft=800ms",
                                      .route = lane.route},
                       .ending = StopReason::limit});
  return results;
}

void slow_down(Record& record, Random& random) {
  const double ms = noisy(900, 0.5, random);
  for (auto* time : {&record.ttft_ms, &record.ttfo_ms, &record.total_ms, &record.duration_ms}) {
    if (*time) **time += ms;
  }
  record.gateway_queue_ms = record.attempt_began_ms = ms;
}

Record request_at(WallTime at, bool in_incident, Random& random) {
  Record record = record_at(at, random);
  for (double left = random.uniform(); record.result + 1 < std::ssize(lanes); ++record.result) {
    left -= lanes.at(record.result).share;
    if (left < 0) break;
  }
  const Lane& lane = lanes.at(record.result);
  record.target = lane.target;
  record.model = lane.model;
  record.asked_input_tokens = record.asked_output_tokens = std::nullopt;
  record.gateway_queue_ms = record.attempt_began_ms = 0;
  record.attempts = 1;
  record.tenant =
      client_label(static_cast<std::uint64_t>(tenants * std::pow(random.uniform(), 2)) << 32U);
  record.request_tags = fmt::format("customer=c{},plan={}", random.next() % customers,
                                    random.chance(0.3) ? "paid" : "free");
  record.request_id = fmt::format("req_{:016x}{:08x}", random.next(), random.next() >> 32U);
  if (random.chance(0.5))
    record.trace_id = fmt::format("{:016x}{:016x}", random.next(), random.next());
  if (record.cached_tokens > 0) {
    record.applied = "affinity";
    record.saved_ms = 0.04 * static_cast<double>(*record.cached_tokens);
    record.saved_usd = 4e-8 * static_cast<double>(*record.cached_tokens);
  }
  if (in_incident && record.target == "east") slow_down(record, random);
  if (in_incident && record.target == "west" && random.chance(0.2)) {
    record.attempts = 2;
    add_tried(record, {"east", "HTTP 503"});
  }
  return record;
}

void make_traffic(const std::string& location, std::int64_t count) {
  const auto database = store::Database::open(location);
  const WallTime origin = wall_now() - (days * 24h) - 1min;
  const std::vector<ResultInfo> results = results_of_a_run();
  Random random(1);
  for (std::int64_t number = 0; number < days * replicas; ++number) {
    const Run run{.id = fmt::format("{:010x}", number + 1),
                  .source = "serve",
                  .started_at = origin + (number / replicas * 24h)};
    database->save(run, results, {});
    database->set_retention(run.id, 30 * 24h);
    const std::int64_t own = (count + number) / (days * replicas);
    std::vector<Record> batch;
    for (std::int64_t id = 0; id < own; ++id) {
      const WallTime at = run.started_at + (WallTime::duration(24h) / own * id);
      Record& record =
          batch.emplace_back(request_at(at, at - origin >= 110h && at - origin < 112h, random));
      record.task = record.id = record.position = id;
      if (batch.size() == 20'000 || id + 1 == own)
        database->save(run, {}, std::exchange(batch, {}));
    }
  }
}

}  // namespace
}  // namespace tokenpace

int main(int count, char** words) try {
  if (count != 3) return 2;
  tokenpace::make_traffic(words[1], std::stoll(words[2]));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
