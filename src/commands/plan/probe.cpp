#include "commands/plan/probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "commands/plan/fit.h"
#include "stats/percentile.h"

namespace tokenpace::plan {
namespace {

constexpr std::size_t passes = 2;

double percentile_of(const Traffic& traffic, double Request::* length, double percent) {
  std::vector<double> lengths = map_to_vector(traffic.requests, length);
  return stats::select_percentile(lengths, percent);
}

// As the traffic's lengths are, but never all alike: their spread tells one cost from another.
std::string range_of(const Traffic& traffic, double Request::* length, double from_percent,
                     double least, double most) {
  const double to = std::clamp(percentile_of(traffic, length, 100 - from_percent), least, most);
  const double from = std::clamp(percentile_of(traffic, length, from_percent), least / 6, to / 3);
  return fmt::format("{:.0f}..{:.0f}", from, to);
}

loadgen::BenchmarkSpec step_of(loadgen::BenchmarkSpec step, const Traffic& traffic,
                               std::int64_t users) {
  Conditions& conditions = step.conditions;
  conditions.input_lengths = range_of(traffic, &Request::input, users == 1 ? 1 : 10, 96, HUGE_VAL);
  conditions.output_lengths = range_of(traffic, &Request::output, 10, 24, users == 1 ? 96 : 384);
  step.workload = {.input = loadgen::parse_lengths("--probe", *conditions.input_lengths),
                   .output = loadgen::parse_lengths("--probe", *conditions.output_lengths),
                   .output_chosen = true};
  conditions.input_tokens = step.workload.input.median();
  conditions.output_tokens = step.workload.output.median();
  conditions.purpose = users == 1 ? Purpose::lengths : Purpose::step;
  conditions.concurrency = users;
  conditions.max_requests = std::max<std::int64_t>(3 * users, 12);
  conditions.max_duration_ms.reset();
  conditions.warmup = users == 1 ? 1 : 0;
  step.one_of_many = true;
  return step;
}

}  // namespace

std::vector<loadgen::BenchmarkSpec> probe_steps(const loadgen::BenchmarkSpec& base,
                                                const Traffic& traffic) {
  std::vector<loadgen::BenchmarkSpec> steps;
  for (std::int64_t users = 1; users <= (base.conditions.hosted ? 32 : 512); users *= 2)
    steps.push_back(step_of(base, traffic, users));
  std::vector<loadgen::BenchmarkSpec> all;
  for (std::size_t pass = 0; pass < passes; ++pass) append_all(all, steps);
  return all;
}

std::vector<Traffic> run_probe(std::span<const loadgen::BenchmarkSpec> steps, LiveRun& live,
                               Duration time) {
  const Instant deadline = now() + time;
  std::vector<Record> records;
  live.on_record = [&](const Record& record) { records.push_back(record); };
  std::vector<Traffic> measured;
  // A machine's speed drifts, so the time that is left goes on the same steps again.
  std::size_t useful = steps.size() / passes;
  for (std::size_t pass = 0, place = 0; pass < passes && now() < deadline;) {
    const loadgen::BenchmarkSpec& step = steps[place++];
    const Instant began = now();
    const results::ResultSummary& result = live.measure({step}).front();
    if (result.succeeded > 0) measured.push_back(traffic_of(result.info.conditions, records));
    records.clear();
    const StopReason ending = result.info.ending;
    if (ending == StopReason::interrupted || ending == StopReason::max_cost ||
        ending == StopReason::quota || 5 * result.succeeded < 4 * result.requests ||
        measured.empty())
      break;
    if (now() + (now() - began) > deadline) break;
    const auto model = pass == 0 ? fit_server(measured) : std::nullopt;
    if (model && model->slots && step.conditions.concurrency >= 2 * *model->slots) useful = place;
    if (place < useful) continue;
    place = 0;
    ++pass;
  }
  live.on_record = nullptr;
  return measured;
}

}  // namespace tokenpace::plan
