// `runs show`: finds one request or task by its id, and prints what happened to it.
#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/common/console.h"
#include "commands/common/stored_runs.h"
#include "commands/runs/driver.h"
#include "results/render/json_parts.h"
#include "results/render/request_facts.h"
#include "results/render/waterfalls.h"

namespace tokenpace::runs {
namespace {

using results::FoundRecord;

// A client may send one id with every request.
constexpr std::int64_t most_found = 10'000;
constexpr std::size_t most_printed = 20;

std::vector<FoundRecord> find_records(const std::vector<StoredRun>& runs, const std::string& id) {
  std::vector<FoundRecord> found;
  for (const StoredRun& stored : runs) {
    const std::vector<store::RecordKey> keys = map_to_vector(
        stored.store->locate({.id = id, .runs = {stored.run.id}, .most = most_found + 1}),
        &store::Located::key);
    if (std::ssize(found) + std::ssize(keys) > most_found)
      throw Error(fmt::format("over {} records have that id.", format_count(most_found)),
                  "Export them with runs export --where request_id=ID.");
    stored.store->for_each_in_run(stored.run.id, {.keys = keys}, [&](const Record& record) {
      const auto result = std::ranges::find(stored.results, record.result, &ResultInfo::index);
      if (result != stored.results.end())
        found.push_back({stored.run.id, result->conditions.route, record});
    });
  }
  std::ranges::sort(found, {}, [](const FoundRecord& each) {
    return std::pair(each.record.started_at, each.record.id);
  });
  return found;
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
