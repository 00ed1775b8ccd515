#include "results/render/request_facts.h"

#include <fmt/format.h>

#include "base/lists.h"
#include "base/units.h"
#include "model/price.h"
#include "results/summary/task_log.h"

namespace tokenpace::results {
namespace {

// "a 1, b 2", of those that are known.
template <class T>
std::string known_parts(std::initializer_list<std::pair<const char*, std::optional<T>>> parts,
                        const auto& format) {
  std::vector<std::string> texts;
  for (const auto& [name, value] : parts) {
    if (value) texts.push_back(fmt::format("{} {}", name, format(*value)));
  }
  return join(texts, ", ");
}

std::string cost_text(const Record& record) {
  if (record.cost_usd) return format_usd(*record.cost_usd);
  return record.charged_usd ? "unknown; its key was charged " + format_usd(*record.charged_usd)
                            : "";
}

std::string savings_text(const Record& record) {
  std::vector<std::string> parts;
  const auto add = [&](Technique technique, std::optional<double> amount, auto format) {
    if (amount)
      parts.push_back(fmt::format("{}{} by {}", *amount < 0 ? "-" : "", format(std::abs(*amount)),
                                  name_of(technique)));
  };
  for (const Effect& effect : effects_in(record)) {
    add(effect.technique, effect.saved_ms, format_ms);
    add(effect.technique, effect.saved_usd, format_usd);
  }
  return join(parts, ", ");
}

}  // namespace

std::vector<Fact> facts_about(const FoundRecord& found) {
  const Record& record = found.record;
  const auto texts =
      [](std::initializer_list<std::pair<const char*, std::optional<std::string>>> parts) {
        return known_parts(parts, [](const std::string& text) { return printable(text); });
      };
  return {
      {"Started", fmt::format("{}, in run {}", format_time(record.started_at), found.run)},
      {"Ids", texts({{"request", record.request_id},
                     {"response", record.response_id},
                     {"trace", record.trace_id}})},
      {"From",
       texts(
           {{"key", record.tenant}, {"priority", record.priority}, {"tags", record.request_tags}})},
      {"To", texts({{"route", found.route}, {"model", record.model}, {"region", record.region}})},
      {"Error", printable(record.error.value_or(""))},
      {"Tried", printable(record.tried.value_or(""))},
      {"Applied", printable(record.applied.value_or(""))},
      {"Saved", savings_text(record)},
      {"Times", known_parts<double>(
                    {{"queued", record.gateway_queue_ms},
                     {"last attempt began", record.tried ? record.attempt_began_ms : std::nullopt},
                     {"first token", record.ttft_ms},
                     {"first output", record.ttfo_ms},
                     {"longest gap", record.max_gap_ms},
                     {"ended", record.duration_ms}},
                    format_ms)},
      {"Tokens", known_parts<std::int64_t>({{"in", record.input_tokens},
                                            {"cached", record.cached_tokens},
                                            {"out", record.output_tokens},
                                            {"reasoning", record.reasoning_tokens}},
                                           [&](std::int64_t count) {
                                             return (record.tokens_estimated ? "about " : "") +
                                                    format_count(count);
                                           })},
      {"Cost", cost_text(record)}};
}

std::vector<Waterfall> tasks_of(std::span<const FoundRecord> found) {
  std::map<std::string, TaskLog> logs;  // by run
  for (const FoundRecord& each : found) logs[each.run].add(each.record);
  std::vector<Waterfall> tasks;
  for (const auto& [run, log] : logs) append_all(tasks, log.latest());
  return tasks;
}

}  // namespace tokenpace::results
