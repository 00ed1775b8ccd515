#include "gateway/console/latest_requests.h"

#include <algorithm>

#include "base/lists.h"
#include "results/query/slicer.h"

namespace tokenpace::console {

LatestRequests::LatestRequests(history::Catalog& catalog, std::span<const history::RecordRef> refs,
                               std::vector<std::string_view> fields, const Viewer& viewer) {
  const ResultInfo* last = nullptr;
  const auto take = [&](const Run& run, const ResultInfo& info, const Record& record) {
    if (record.tenant && catalog.hides(*record.tenant)) return;
    if (runs_.empty() || runs_.back().id != run.id)
      runs_.push_back({run.id, run.source, run.started_at});
    // A result's notes are about all of its requests, whoever sent them and whenever.
    if (std::exchange(last, &info) != &info) infos_.emplace_back(info).notes.clear();
    entries_.push_back({&runs_.back(), &infos_.back(), record});
  };
  history::read_records(catalog, refs, std::move(fields), take);
  if (viewer) renumber();
}

std::vector<std::string_view> LatestRequests::fields_of_a_summary() {
  std::vector<std::string_view> fields = results::Observations::fields();
  fields.emplace_back("request_tags");
  return fields;
}

std::vector<const LatestRequests::Entry*> LatestRequests::in_order_of_ending() const {
  std::vector<const Entry*> all = map_to_vector(entries_, [](const Entry& each) { return &each; });
  std::ranges::sort(all, {}, [](const Entry* each) {
    return std::pair(history::end_of(each->record), each->record.id);
  });
  return all;
}

// A run's ids count everyone's requests, so a key's page numbers its own.
void LatestRequests::renumber() {
  std::map<std::tuple<WallTime, const Run*, std::int64_t>, std::int64_t> numbers;
  for (const Entry& entry : entries_) numbers[{entry.run->started_at, entry.run, entry.record.id}];
  for (std::int64_t next = 0; auto& [id, number] : numbers) number = next++;
  for (auto& [run, info, record] : entries_) {
    const auto own = [&, its = run](std::optional<std::int64_t> id) {
      const auto found = id ? numbers.find({its->started_at, its, *id}) : numbers.end();
      return found != numbers.end() ? std::optional(found->second) : std::nullopt;
    };
    record.position = record.id = own(record.id).value_or(0);
    record.task = own(record.task);
    if (!record.stages) continue;
    std::vector<Stage> stages = parse_stages(*record.stages);
    for (Stage& stage : stages) stage.request = own(stage.request);
    record.stages = stages_text(stages);
  }
}

// A route goes by its name, and by its budget too where its requests have had several.
results::RunSummary LatestRequests::by_route() const {
  results::Slicer slicer({.runs = {runs_.begin(), runs_.end()}, .by = {"route", "budget"}},
                         std::nullopt);
  for (const ResultInfo* last = nullptr; const auto& [run, info, record] : entries_) {
    if (std::exchange(last, info) != info) slicer.begin({run, info});
    slicer.add(record);
  }
  results::RunSummary summary = std::move(slicer).finish();
  summary.selection.reset();
  std::map<std::optional<std::string>, int> slices;
  for (const results::ResultSummary& result : summary.results)
    ++slices[result.info.conditions.route];
  for (results::ResultSummary& result : summary.results) {
    const Conditions& conditions = result.info.conditions;
    result.info.slice->label = conditions.route.value_or("");
    if (slices[conditions.route] > 1)
      result.info.slice->label += " (" + conditions.budget.value_or("no budget") + ")";
    if (slices[conditions.route] == 1) result.info.slice->keys.pop_back();
  }
  return summary;
}

std::vector<results::Waterfall> LatestRequests::tasks() const {
  std::map<const Run*, results::TaskLog> logs;
  for (const Entry& entry : entries_) logs[entry.run].add(entry.record);
  std::vector<results::Waterfall> tasks;
  for (const auto& [run, log] : logs) append_all(tasks, log.latest());
  if (logs.size() > 1) std::ranges::sort(tasks, std::greater{}, &results::Waterfall::started_at);
  tasks.resize(std::min(tasks.size(), results::LatestTasks::most_shown));
  return tasks;
}

}  // namespace tokenpace::console
