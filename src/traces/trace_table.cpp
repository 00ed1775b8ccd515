#include "traces/trace_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/random.h"
#include "model/api.h"

namespace tokenpace::traces {
namespace {

constexpr std::size_t most_forgotten = 1U << 20U;

// These are estimates, with the allocator's overhead and a vector's spare room.
constexpr std::size_t bytes_of_a_trace = 368, bytes_of_a_node = 112;

std::size_t bytes_of(const std::string& text) {
  return text.capacity() < sizeof(std::string) / 2 ? 0 : text.capacity() + 16;
}

std::size_t bytes_of(const Tags& tags) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : tags)
    bytes += bytes_of_a_node + bytes_of(name) + bytes_of(value);
  return bytes;
}

std::size_t bytes_of(const Span& span, bool with_resource) {
  std::size_t bytes = (sizeof span * 4 / 3) + bytes_of(span.name);
  if (span.is_call() || span.role == Role::turn) bytes += bytes_of_a_node;
  if (with_resource) bytes += bytes_of_a_node + bytes_of(span.resource->tags);
  if (!span.facts) return bytes;
  const SpanFacts& facts = *span.facts;
  for (const std::string* text : {&facts.model, &facts.response_model, &facts.response_id,
                                  &facts.provider, &facts.tool, &facts.error_type})
    bytes += bytes_of(*text);
  return bytes + sizeof facts + 32 + bytes_of(facts.tags);
}

// Of what more spans can change.
std::uint64_t digest_of(const Record& record) {
  return hash_of(
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", record.result,
                  record.started_at.time_since_epoch().count(), record.duration_ms.value_or(-1),
                  record.task_ms.value_or(-1), record.ttft_ms.value_or(-1), name_of(record.status),
                  record.task.value_or(-1), record.step.value_or(-1),
                  record.input_tokens.value_or(-1), record.cached_tokens.value_or(-1),
                  record.output_tokens.value_or(-1), record.reasoning_tokens.value_or(-1),
                  record.model.value_or(""), record.error.value_or("")),
      hash_of(record.stages.value_or(""), hash_of(record.request_tags.value_or(""))));
}

Record withdrawal(std::int64_t result, std::int64_t id) {
  Record record;
  record.result = result;
  record.id = id;
  record.withdrawn = true;
  return record;
}

}  // namespace

TraceTable::TraceTable(Settings settings)
    : settings_(std::move(settings)),
      results_(settings_.budget, settings_.next_result),
      seed_(fresh_seed()) {}

std::int64_t TraceTable::new_id() { return settings_.next_id ? settings_.next_id() : ids_++; }

TraceTable::Traces& TraceTable::list_of(const Trace& trace) {
  if (!trace.finished) return unfinished_;
  return trace.settled ? settled_ : unsettled_;
}

void TraceTable::hold(Trace& trace, std::size_t bytes) {
  trace.bytes += bytes;
  trace.share->bytes += bytes;
  bytes_ += bytes;
}

void TraceTable::forget(Traces& list) {
  Trace& trace = list.front();
  if (forgotten_.empty()) forgotten_.resize(most_forgotten);
  Forgotten& left = forgotten_[trace.key % most_forgotten] = {.key = trace.key};
  if (const auto task = trace.stored.find({false, 0});
      !trace.finished && task != trace.stored.end())
    left = {trace.key, task->second.id, task->second.result};
  held_ -= trace.spans.size();
  bytes_ -= trace.bytes;
  trace.share->bytes -= trace.bytes;
  if (!trace.finished) --trace.share->unfinished;
  by_key_.erase(trace.key);
  list.pop_front();
}

void TraceTable::settle_and_forget(Traces& list) {
  Changes changes{.settled = std::move(settled_early_)};
  write(list.front(), changes, true);
  settled_early_ = std::move(changes.settled);
  forget(list);
}

bool TraceTable::forget_one(Instant at) {
  const auto is_stored = [](const Traces& list) { return !list.empty() && !list.front().changed; };
  if (is_stored(settled_)) {
    forget(settled_);
    return true;
  }
  const bool gives_up =
      is_stored(unfinished_) && at - unfinished_.front().heard_at >= settings_.give_up_after;
  if (!gives_up && !is_stored(unsettled_)) return false;
  settle_and_forget(gives_up ? unfinished_ : unsettled_);
  return true;
}

bool TraceTable::forget_one_of_the_largest(const Share& asking) {
  const Share& largest = std::ranges::max_element(shares_, {}, [](const auto& entry) {
                           return entry.second.bytes;
                         })->second;
  if (&largest == &asking) return false;
  const auto oldest = std::ranges::find(unfinished_, &largest, &Trace::share);
  if (oldest == unfinished_.end() || oldest->changed) return false;
  unfinished_.splice(unfinished_.begin(), unfinished_, oldest);
  settle_and_forget(unfinished_);
  return true;
}

bool TraceTable::has_room_for(std::size_t spans, Instant at) {
  while (held_ > 0 && held_ + spans > settings_.most_spans) {
    if (!forget_one(at)) return false;
  }
  return true;
}

bool TraceTable::make_room(std::span<const Span> spans, const std::optional<std::string>& tenant,
                           Instant at) {
  std::size_t bytes = 0;
  for (const Span& span : spans) bytes += bytes_of(span, true) + bytes_of_a_trace;
  const Share& share = shares_[tenant];
  while (held_ > 0 &&
         (held_ + spans.size() > settings_.most_spans || bytes_ + bytes > settings_.most_bytes)) {
    if (!forget_one(at) && !forget_one_of_the_largest(share)) return false;
  }
  return true;
}

std::size_t TraceTable::unfinished_of(const std::optional<std::string>& tenant) const {
  const auto found = shares_.find(tenant);
  return found != shares_.end() ? found->second.unfinished : 0;
}

TraceTable::Trace* TraceTable::open(const TraceId& id, const std::optional<std::string>& tenant,
                                    Instant at) {
  const std::uint64_t key = hash_of({reinterpret_cast<const char*>(id.data()), id.size()},
                                    hash_of(tenant.value_or(""), seed_));
  auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    const Forgotten left = forgotten_.empty() ? Forgotten{} : forgotten_[key % most_forgotten];
    if (left.key == key && left.result < 0) return nullptr;
    found =
        by_key_.emplace(key, unfinished_.insert(unfinished_.end(), {.key = key, .tenant = tenant}))
            .first;
    found->second->share = &shares_[tenant];
    ++found->second->share->unfinished;
    hold(*found->second, bytes_of_a_trace);
    if (left.key == key) found->second->stored[{false, 0}] = {.id = left.id, .result = left.result};
  }
  Trace& trace = *found->second;
  Traces& from = list_of(trace);
  trace.settled = trace.joins_again = false;
  list_of(trace).splice(list_of(trace).end(), from, found->second);
  trace.heard_at = at;
  return &trace;
}

TraceTable::Refused TraceTable::add(std::vector<Span> spans,
                                    const std::optional<std::string>& tenant, Instant at) {
  Refused refused;
  Trace* trace = nullptr;
  const Resource* resource = nullptr;  // which the spans that follow one another share
  for (std::optional<TraceId> last; Span & span : spans) {
    if (std::exchange(last, span.trace) != span.trace) trace = open(span.trace, tenant, at);
    if (trace == nullptr) {
      ++refused.late;
      continue;
    }
    const auto place = std::ranges::lower_bound(trace->spans, span.id, {}, &Span::id);
    if (place != trace->spans.end() && place->id == span.id) {
      if (place->ended || !span.ended) continue;
      *place = std::move(span);
    } else if (trace->spans.size() >=
               most_spans_in_a_trace + (span.parent == 0 || span.role == Role::turn ? 1'000 : 0)) {
      // A root comes last, and without it the task would have no time at all.
      ++refused.too_many;
      continue;
    } else {
      hold(*trace,
           bytes_of(span, std::exchange(resource, span.resource.get()) != span.resource.get()));
      trace->spans.insert(place, std::move(span));
      ++held_;
    }
    mark_changed(*trace);
  }
  return refused;
}

void TraceTable::mark_changed(Trace& trace) {
  if (!std::exchange(trace.changed, true)) changed_.push_back(trace.key);
}

RecordedSpans TraceTable::join(Trace& trace, std::span<TracedTask> tasks) {
  if (!settings_.join) return {};
  const std::size_t before = trace.recorded.size();
  RecordedSpans recorded = settings_.join(tasks, trace.spans, trace.tenant, trace.recorded);
  hold(trace, (trace.recorded.size() - before) * (sizeof(RecordedCall) + bytes_of_a_node));
  const auto is_unjoined = [](const auto& entry) { return entry.second == Recorded::no; };
  if (trace.changed && std::ranges::any_of(recorded, is_unjoined) &&
      !std::exchange(trace.joins_again, true))
    to_join_again_.emplace_back(trace.heard_at, trace.key);
  return recorded;
}

void TraceTable::put(Trace& trace, Stored& stored, Record& record, Changes& changes, bool settle) {
  record.position = record.id = stored.id;
  record.tenant = trace.tenant;
  stored.current = true;
  // A voice turn is whole when its span comes, long before its conversation ends.
  const bool is_final = settle || record.api == pipeline_api;
  if (is_final && !std::exchange(stored.settled, true)) changes.settled.push_back(record);
  if (settle) return;
  const std::uint64_t digest = digest_of(record);
  if (stored.result >= 0 && stored.digest == digest) return;
  if (stored.result >= 0) changes.records.push_back(withdrawal(stored.result, stored.id));
  stored.result = record.result;
  stored.digest = digest;
  changes.records.push_back(std::move(record));
}

TraceTable::Stored& TraceTable::stored_as(Trace& trace, bool is_call, std::uint64_t span) {
  const auto [place, added] = trace.stored.try_emplace({is_call, span});
  if (added) place->second.id = new_id();
  return place->second;
}

void TraceTable::write_task(Trace& trace, TracedTask& task, const RecordedSpans& recorded,
                            Changes& changes, bool settle) {
  // Where a call may have had a record, it keeps what it was first given.
  const auto needs_a_record = [&](std::uint64_t span) {
    const auto found = recorded.find(span);
    if (found == recorded.end() || found->second == Recorded::no) return true;
    return found->second == Recorded::unknown && trace.stored.contains({true, span});
  };
  Stored* own = task.only_calls ? nullptr : &stored_as(trace, false, task.span);
  std::ranges::sort(task.calls, {}, [](const TracedCall& call) {
    return std::pair(call.record.started_at, call.span->id);
  });
  for (std::int64_t step = 0; TracedCall & call : task.calls) {
    if (own != nullptr) {
      call.record.task = own->id;
      call.record.step = step++;
    }
    if (!needs_a_record(call.span->id)) continue;
    Stored& stored = stored_as(trace, true, call.span->id);
    call.record.result = results_.place(call, trace.tenant);
    put(trace, stored, call.record, changes, settle);
    if (call.stage < task.stages.size()) task.stages[call.stage].request = stored.id;
  }
  if (own == nullptr) return;
  task.record.task = own->id;
  task.record.result = results_.place(task, trace.spans, trace.tenant);
  if (!task.stages.empty()) task.record.stages = stages_text(task.stages);
  put(trace, *own, task.record, changes, settle);
}

// A trace is settled only once it is stored, so that changes none of its rows.
void TraceTable::write(Trace& trace, Changes& changes, bool settle) {
  for (auto& [key, stored] : trace.stored) stored.current = false;
  std::vector<TracedTask> tasks = tasks_in(trace.spans);
  const RecordedSpans recorded = join(trace, tasks);
  for (TracedTask& task : tasks) write_task(trace, task, recorded, changes, settle);
  const bool finished = std::ranges::all_of(tasks, &TracedTask::finished);
  if (settle) return;
  std::erase_if(trace.stored, [&](const auto& entry) {
    const Stored& stored = entry.second;
    if (!stored.current && stored.result >= 0)
      changes.records.push_back(withdrawal(stored.result, stored.id));
    return !stored.current;
  });
  Traces& from = list_of(trace);
  if (finished && !trace.finished) --trace.share->unfinished;
  if (!finished && trace.finished) ++trace.share->unfinished;
  trace.finished = finished;
  trace.changed = false;
  if (&from != &list_of(trace))
    list_of(trace).splice(list_of(trace).end(), from, by_key_.at(trace.key));
}

TraceTable::Changes TraceTable::take_changes(Instant at, bool with_settled) {
  Changes changes{.settled = std::exchange(settled_early_, {})};
  for (; !to_join_again_.empty() && at - to_join_again_.front().first >= settings_.join_again_after;
       to_join_again_.pop_front()) {
    if (const auto found = by_key_.find(to_join_again_.front().second); found != by_key_.end())
      mark_changed(*found->second);
  }
  // Ids go in the order that the traces began, since bursts of misses are found by it.
  std::vector<std::pair<WallTime, Trace*>> order;
  for (const std::uint64_t key : std::exchange(changed_, {})) {
    Trace& trace = *by_key_.at(key);
    order.emplace_back(std::ranges::min_element(trace.spans, {}, &Span::start)->start, &trace);
  }
  std::ranges::sort(order, {}, [](const auto& entry) {
    return std::pair(entry.first, entry.second->spans.front().trace);
  });
  const auto is_full = [&] {
    return changes.more = changes.records.size() + changes.settled.size() >= settings_.most_records;
  };
  for (const auto& [began, trace] : order) {
    if (is_full()) {
      changed_.push_back(trace->key);
    } else {
      write(*trace, changes, false);
    }
  }

  const auto has_been_silent = [&](const Traces& list, Duration time) {
    return !list.empty() && (at == Instant::max() || at - list.front().heard_at >= time) &&
           !is_full();
  };
  while (has_been_silent(unsettled_, settings_.settle_after)) {
    if (with_settled) write(unsettled_.front(), changes, true);
    unsettled_.front().settled = true;
    settled_.splice(settled_.end(), unsettled_, unsettled_.begin());
  }
  while (has_been_silent(unfinished_, settings_.keep_unfinished)) {
    if (with_settled) write(unfinished_.front(), changes, true);
    forget(unfinished_);
  }
  while (has_been_silent(settled_, settings_.keep_finished)) forget(settled_);
  changes.results = results_.take_changed();
  return changes;
}

}  // namespace tokenpace::traces
