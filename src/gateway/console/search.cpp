#include "gateway/console/search.h"

#include "base/lists.h"
#include "gateway/console/latest_requests.h"
#include "model/annotations.h"
#include "model/attempts.h"
#include "results/render/json_report.h"
#include "results/render/page_views.h"
#include "results/render/request_facts.h"
#include "results/summary/budget_split.h"

namespace tokenpace::console {
namespace {

// A client may send one id with every request.
constexpr std::int64_t most_found = 500;
constexpr std::size_t most_shown = 20;

// A record has the time of its other attempts only as a whole.
std::vector<Stage> stages_in(const Record& record) {
  std::vector<Stage> stages;
  for (const AppSpan& span :
       parse_spans(record.spans.value_or("")).value_or(std::vector<AppSpan>{}))
    stages.push_back({Stage::Kind::span, span.name, -span.ago_ms - span.ms, span.ms});
  const double queued = record.gateway_queue_ms.value_or(0);
  const double began = record.attempt_began_ms.value_or(queued);
  const double ended = std::max(record.duration_ms.value_or(0), began);
  if (queued > 0) stages.push_back({Stage::Kind::tool, "queue", 0, queued});
  const std::vector<OtherAttempt> others = other_attempts_in(record.tried.value_or(""));
  if (!others.empty() && began > queued) {
    Stage& stage =
        stages.emplace_back(Stage{.name = join(map_to_vector(others, &OtherAttempt::target), ", "),
                                  .start_ms = queued,
                                  .ms = began - queued});
    stage.ttft_ms = stage.ms;
    if (others.front().failed())
      stage.status = enum_named<Status>(others.front().outcome).value_or(Status::http_error);
  }
  stages.push_back(
      {.name = record.target, .start_ms = began, .ms = ended - began, .status = record.status});
  if (record.ttft_ms) stages.back().ttft_ms = std::max(*record.ttft_ms - began, 0.0);
  results::sort_stages(stages);
  const double origin = std::min(stages.front().start_ms, 0.0);
  for (Stage& stage : stages) stage.start_ms -= origin;
  return stages;
}

void write_request(JsonWriter& json, const LatestRequests::Entry& entry) {
  const Record& record = entry.record;
  std::vector<results::Fact> facts =
      results::facts_about({entry.run->id, entry.info->conditions.route, record});
  std::erase_if(facts, [](const results::Fact& fact) { return fact.text.empty(); });
  json.text("target", record.target).field("status", record.status);
  json.field("trace_id", record.trace_id);
  results::write_facts(json, facts);
  json.objects("stages", stages_in(record), [&](const Stage& stage) { json.fields(stage); });
}

}  // namespace

std::string search_json(history::Catalog& catalog, const std::string& id, const Viewer& viewer) {
  const std::vector<std::string> runs =
      map_to_vector(catalog.runs(), [](const history::RunEntry& entry) { return entry.run.id; });
  const std::vector<history::RecordRef> refs = map_to_vector(
      catalog.database().locate({id, runs, viewer, most_found}), [&](const store::Located& found) {
        const auto run =
            static_cast<std::size_t>(std::ranges::find(runs, found.run) - runs.begin());
        return history::RecordRef{.run = run, .id = found.key.id, .result = found.key.result};
      });
  const LatestRequests found(catalog, refs, {}, viewer);
  std::vector<const LatestRequests::Entry*> calls = found.in_order_of_ending();
  std::erase_if(calls,
                [](const auto* each) { return results::holds_tasks(each->info->conditions); });
  const bool all_found = std::ssize(refs) < most_found;

  std::string out;
  JsonWriter json(out);
  json.begin_object()
      .text("id", id)
      .field("found", std::ssize(calls))
      .field("all_found", all_found);
  json.objects("requests", std::span(calls).first(std::min(calls.size(), most_shown)),
               [&](const LatestRequests::Entry* entry) { write_request(json, *entry); });
  // Only a trace's id finds all the calls of a task.
  const bool is_a_trace = std::ranges::all_of(
      found.entries(), [&](const auto& entry) { return entry.record.trace_id == id; });
  results::write_tasks(json,
                       is_a_trace && all_found ? found.tasks() : std::vector<results::Waterfall>{});
  json.end_object();
  return out;
}

}  // namespace tokenpace::console
