// `runs show`: finds one request or task by its id, and prints what happened to it.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "commands/common/console.h"
#include "commands/common/stored_runs.h"
#include "commands/runs/driver.h"
#include "model/price.h"
#include "results/render/headline.h"
#include "results/render/json_parts.h"
#include "results/render/waterfalls.h"

namespace tokenpace::runs {
namespace {

struct FoundRecord {
  std::string run;
  std::optional<std::string> route;
  Record record;
};

// A client may send one id with every request.
constexpr std::size_t most_found = 10'000, most_printed = 20;

std::vector<FoundRecord> find_records(const std::vector<StoredRun>& runs, const std::string& id) {
  std::vector<FoundRecord> found;
  for (const StoredRun& stored : runs) {
    for (const ResultInfo& result : stored.results) {
      const auto take = [&](const Record& record) {
        if (found.size() == most_found)
          throw Error(fmt::format("over {} records have that id.", format_count(most_found)),
                      "Export them with runs export --where request_id=ID.");
        found.push_back({stored.run.id, result.conditions.route, record});
      };
      stored.store->for_each_record(stored.run.id, result.index, take, {.with_id = id});
    }
  }
  std::ranges::sort(found, {}, [](const FoundRecord& each) {
    return std::pair(each.record.started_at, each.record.id);
  });
  return found;
}

std::vector<results::Waterfall> tasks_of(std::span<const FoundRecord> found) {
  std::map<std::string, results::TaskLog> logs;  // by run
  for (const FoundRecord& each : found) logs[each.run].add(each.record);
  std::vector<results::Waterfall> tasks;
  for (const auto& [run, log] : logs) std::ranges::move(log.latest(), std::back_inserter(tasks));
  return tasks;
}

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

std::vector<results::Fact> facts_about(const FoundRecord& found) {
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
      {"Cost", record.cost_usd ? format_usd(*record.cost_usd) : ""}};
}

std::string found_as_text(std::span<const FoundRecord> found) {
  const results::Style style = result_style();
  std::string out;
  for (const FoundRecord& each : found.first(std::min(found.size(), most_printed))) {
    out += style.heading(
        fmt::format("{}: {}", printable(each.record.target), name_of(each.record.status)));
    out += results::render_facts(facts_about(each), style);
  }
  if (found.size() > most_printed)
    out += style.note(fmt::format("and {} more: see --json", found.size() - most_printed));
  return out + results::render_tasks(tasks_of(found), style);
}

std::string found_as_json(std::span<const FoundRecord> found) {
  results::JsonOutput json;
  json.objects("records", found, [&](const FoundRecord& each) {
    json.text("run", each.run).field("route", each.route).fields(each.record);
  });
  return json.finish();
}

}  // namespace

ExitStatus show_record(const RunsOptions& options) {
  if (options.ids.size() != 1 || options.ids.front().empty())
    throw Error("runs show takes one id.",
                "Give a reply's x-request-id, the id of a response, or the id of a trace.");
  const std::string& id = options.ids.front();
  const std::vector<FoundRecord> found = find_records(
      open_runs(options.runs.empty() ? std::vector<std::string>{"all"} : options.runs, options.db),
      id);
  if (found.empty())
    throw Error(fmt::format("no request, response or trace has the id {}.", printable(id, 140)),
                "A request is stored when it ends. For a whole run, use tokenpace report.");
  print_result(options.json ? found_as_json(found) : found_as_text(found));
  return ExitStatus::done;
}

}  // namespace tokenpace::runs
