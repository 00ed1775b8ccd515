#include "loadgen/runner/priming.h"

#include <utility>
#include <vector>

#include "stats/percentile.h"

namespace tokenpace::loadgen {
namespace {

constexpr int timed_tries = 3;

// A search reports neither figure, and an explanation measures both itself.
bool times_them(const BenchmarkSpec& spec) {
  const Conditions& conditions = spec.conditions;
  return spec.times_priming && !conditions.capacity_role && !conditions.purpose;
}

bool times_a_stream(const BenchmarkSpec& spec) {
  const Conditions& conditions = spec.conditions;
  return times_them(spec) && conditions.generates() && !conditions.stream &&
         conditions.reasoning_allowance == 0;
}

}  // namespace

int priming_requests(const BenchmarkSpec& spec) {
  const Conditions& conditions = spec.conditions;
  const int warming = times_them(spec) ? (2 * timed_tries) + 1 : 1;
  return (conditions.cache_mode == "warm" ? warming : 0) + (times_a_stream(spec) ? timed_tries : 0);
}

void prime(const BenchmarkSpec& spec, RequestMaker& requests, Prober& prober, Probes& found) {
  const Conditions& conditions = spec.conditions;
  const auto median_wait = [&](bool warm, bool stream) -> std::optional<double> {
    std::vector<double> waits;
    for (int i = 0; i < timed_tries; ++i) {
      const Record record = prober.ask(requests.typical_probe(warm, stream), stream).record;
      if (record.status != Status::ok && record.status != Status::empty) return std::nullopt;
      waits.push_back(record.ttft_ms.value_or(record.duration_ms.value_or(0)));
    }
    return stats::median(std::move(waits));
  };
  const bool warm = conditions.cache_mode == "warm";
  // Cold ones first: a server with few slots would drop the prefix to make room for them.
  if (warm && times_them(spec)) found.cold_ttft_ms = median_wait(false, conditions.stream);
  if (warm) prober.ask(requests.typical_probe(true, conditions.stream));
  if (warm && times_them(spec)) found.warm_ttft_ms = median_wait(true, conditions.stream);
  if (times_a_stream(spec)) found.streamed_ttft_ms = median_wait(warm, true);
}

}  // namespace tokenpace::loadgen
