#include "llm/dialect/engine_metrics.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::llm {
namespace {

constexpr double largest_count = 1e15;

struct Counter {
  std::string_view name;
  std::optional<double> EngineTotals::* total;
};
constexpr std::array<Counter, 7> counters{{
    {"vllm:request_queue_time_seconds_sum", &EngineTotals::queue_s},
    {"vllm:request_queue_time_seconds_count", &EngineTotals::queued},
    {"vllm:request_prefill_time_seconds_sum", &EngineTotals::prefill_s},
    {"vllm:request_prefill_time_seconds_count", &EngineTotals::prefilled},
    {"sglang:queue_time_seconds_sum", &EngineTotals::queue_s},
    {"sglang:queue_time_seconds_count", &EngineTotals::queued},
    {"llamacpp:prompt_seconds_total", &EngineTotals::prefill_s},
}};

// Nothing where a counter is missing, or fell because the engine restarted.
std::optional<double> rise(std::optional<double> before, std::optional<double> after) {
  return after && *after >= before.value_or(0) ? std::optional(*after - before.value_or(0))
                                               : std::nullopt;
}

}  // namespace

EngineTotals read_engine_metrics(std::string_view page) {
  EngineTotals totals;
  for (const std::string_view line : split(page, '\n')) {
    std::string name(line.substr(0, line.find_first_of("{ ")));
    for (const std::string_view engine : {"vllm", "sglang", "llamacpp"}) {
      if (name.size() <= engine.size() || !name.starts_with(engine)) continue;
      totals.engine = engine;
      name[engine.size()] = ':';  // some exporters write an underscore
    }
    const auto* counter = std::ranges::find(counters, name, &Counter::name);
    if (counter == counters.end()) continue;
    const auto text = trim(line.substr(contains(line, "}") ? line.rfind('}') + 1 : name.size()));
    // A timestamp may follow the value.
    const double value = parse_as<double>(text.substr(0, text.find_first_of(" \t"))).value_or(-1);
    if (value >= 0 && value <= largest_count)
      totals.*counter->total = (totals.*counter->total).value_or(0) + value;
  }
  return totals;
}

EngineMeans means_between(const EngineTotals& before, const EngineTotals& after, double requests) {
  const auto mean_ms = [](std::optional<double> seconds, std::optional<double> count) {
    return seconds && count >= 1 ? std::optional(1e3 * *seconds / *count) : std::nullopt;
  };
  if (!before.engine) return {};
  const auto prefilled = after.prefilled ? rise(before.prefilled, after.prefilled) : requests;
  // Other people's requests wait in the same queue, but have prompts of their own.
  const bool mostly_ours = prefilled <= (1.25 * requests) + 2;
  return {mean_ms(rise(before.queue_s, after.queue_s), rise(before.queued, after.queued)),
          mostly_ours ? mean_ms(rise(before.prefill_s, after.prefill_s), prefilled) : std::nullopt};
}

}  // namespace tokenpace::llm
