#include "traces/trace_results.h"

#include <algorithm>
#include <utility>

#include "model/warning_code.h"

namespace tokenpace::traces {
namespace {

constexpr std::size_t most_stage_names = 10'000;

Conditions conditions_of(const Record& record, const std::optional<std::string>& budget) {
  Conditions conditions;
  conditions.target = record.target;
  conditions.api = record.api;
  conditions.route = "";
  conditions.imported = "the application";
  conditions.speaks = record.api == pipeline_api;
  conditions.concurrency = conditions.input_tokens = conditions.output_tokens = std::nullopt;
  conditions.budget = budget;
  for (const char* name : {"cache_mode", "connections", "timeout_ms"}) conditions.forget(name);
  return conditions;
}

}  // namespace

TraceResults::TraceResults(std::optional<std::string> budget,
                           std::function<std::int64_t()> next_index)
    : budget_(std::move(budget)), next_index_(std::move(next_index)) {}

TraceResults::Result& TraceResults::result_for(Record& record, Tenant& tenant) {
  auto found = tenant.indexes.find({record.target, record.api});
  if (found != tenant.indexes.end()) return results_.at(found->second);
  const bool is_task = record.api == task_api || record.api == pipeline_api;
  if (++(is_task ? tenant.of_tasks : tenant.of_calls) > most_for_a_tenant)
    record.target = other_targets;
  const auto [place, added] = tenant.indexes.try_emplace({record.target, record.api});
  if (!added) return results_.at(place->second);
  const std::int64_t index = place->second = next_index_ ? next_index_() : std::ssize(results_);
  changed_.insert(index);
  Result& result = results_[index];
  result.info.index = index;
  result.info.conditions = conditions_of(record, budget_);
  return result;
}

void TraceResults::note(Result& result, std::string_view code, std::string_view message) {
  if (std::ranges::count(result.info.notes, code, &Warning::code) > 0) return;
  result.info.notes.push_back({std::string(code), std::string(message)});
  changed_.insert(result.info.index);
}

// A sampler that keeps every trace with the same chance biases nothing.
void TraceResults::note_sampling(Result& result, const Span& span) {
  if (!result.threshold) result.threshold = span.threshold;
  if (span.tail_sampled || span.threshold != result.threshold) {
    result.info.conditions.sampled = true;
    note(result, "sampled",
         "A sampler kept some of these traces more readily than others, so they are no fair sample "
         "and there is no verdict. Send tokenpace the traces from before the sampler, or sample "
         "them all alike.");
  } else if (span.threshold > 0) {
    note(result, "evenly_sampled",
         "A sampler kept an even share of these traces. The times hold for them all, but counts, "
         "rates and costs are only of those that were kept.");
  }
}

std::int64_t TraceResults::place(TracedTask& task, std::span<const Span> spans,
                                 const std::optional<std::string>& tenant_name) {
  Tenant& tenant = tenants_[tenant_name];
  Record& record = task.record;
  // Where its root is a stage in other traces, its caller does send spans, and they are missing.
  if (const auto kind = tenant.kinds.find(record.target);
      task.lacks_caller && kind != tenant.kinds.end() && kind->second != record.target) {
    mark_unfinished(task);
    record.target = kind->second;
  }
  for (const Stage& stage : task.stages) {
    if (!record.target.empty()) break;
    if (const auto kind = tenant.kinds.find(stage.name); kind != tenant.kinds.end())
      record.target = kind->second;
  }
  if (record.target.empty()) record.target = unknown_kind;
  Result& result = result_for(record, tenant);
  if (!task.finished) return result.info.index;
  for (const Stage& stage : task.stages) {
    if (record.api == task_api &&
        (tenant.kinds.size() < most_stage_names || tenant.kinds.contains(stage.name)))
      tenant.kinds[stage.name] = record.target;
  }
  note_sampling(result, *std::ranges::max_element(spans, {}, [](const Span& span) {
                  return std::pair(span.tail_sampled, span.threshold);
                }));
  return result.info.index;
}

std::int64_t TraceResults::place(TracedCall& call, const std::optional<std::string>& tenant) {
  Result& result = result_for(call.record, tenants_[tenant]);
  note_sampling(result, *call.span);
  if (call.first_is_chunk && call.span->role == Role::model) {
    note(result, name_of(WarningCode::first_token_in_doubt),
         "These spans time a reply's first chunk, which may hold no token. So the first token may "
         "have come later, and a limit on it cannot pass. Measure the model with tokenpace bench.");
  }
  return result.info.index;
}

std::vector<ResultInfo> TraceResults::take_changed() {
  std::vector<ResultInfo> infos;
  for (const std::int64_t index : std::exchange(changed_, {})) infos.push_back(info(index));
  return infos;
}

}  // namespace tokenpace::traces
