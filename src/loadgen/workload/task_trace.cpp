#include "loadgen/workload/task_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/hash.h"
#include "base/random.h"
#include "base/units.h"
#include "loadgen/workload/lengths.h"
#include "model/text_call.h"

namespace tokenpace::loadgen {
namespace {

bool went_well(const Stage& call) { return call.status.value_or(Status::ok) == Status::ok; }

// A call that was turned away and tried again cost the server nothing, and the user a pause.
std::vector<Stage> parse_with_retries_as_pauses(const TaskRow& row) {
  std::vector<Stage> stages = parse_stages(row.stages);
  double last_start_ms = 0;
  for (const Stage& stage : stages) {
    if (is_text_call(stage)) last_start_ms = std::max(last_start_ms, stage.start_ms);
  }
  for (Stage& stage : stages) {
    const bool refused = stage.status == Status::rate_limited ||
                         stage.status == Status::http_error ||
                         stage.status == Status::connect_error;
    if (is_text_call(stage) && refused && stage.start_ms < last_start_ms &&
        stage.start_ms + stage.ms <= last_start_ms + 1)
      stage.kind = Stage::Kind::span;
  }
  return stages;
}

std::optional<std::int64_t> near_the_longest(std::vector<std::int64_t> lengths) {
  if (lengths.empty()) return std::nullopt;
  const auto place = lengths.begin() + (std::ssize(lengths) * 95 / 100);
  std::ranges::nth_element(lengths, place);
  return *place;
}

// The time for which any text call was open.
double busy_ms_of(const std::vector<Stage>& stages) {
  std::multimap<double, double> spells;
  for (const Stage& stage : stages) {
    if (is_text_call(stage)) spells.emplace(stage.start_ms, stage.start_ms + stage.ms);
  }
  double busy_ms = 0;
  for (double until = 0; const auto& [from, to] : spells) {
    if (to > until) busy_ms += to - std::max(from, until);
    until = std::max(until, to);
  }
  return busy_ms;
}

bool lacks_lengths(const Stage& stage, TaskTrace::Chosen chosen) {
  return is_text_call(stage) && ((!chosen.input && !(stage.input_tokens > 0)) ||
                                 (!chosen.output && !(stage.output_tokens > 0)));
}

Error nothing_to_replay(const std::string& name, bool windowed) {
  return {fmt::format("{} has no call of a text model to replay{}.", name,
                      windowed ? " in that window" : ""),
          windowed ? "--window counts from the first task: choose an earlier start."
                   : "Trace the application's model calls, with their token counts."};
}

}  // namespace

TaskTrace::TaskTrace(std::vector<TaskRow> rows, const TraceWindow& window, std::int64_t most_tasks,
                     Chosen chosen, const std::string& name)
    : chosen_(chosen), totals_{.block_tokens = block_tokens} {
  std::ranges::sort(rows, {},
                    [](const TaskRow& row) { return std::tie(row.started_at, row.stages); });
  learn_lengths(rows);
  std::set<std::string> calling_kinds;
  std::vector<const TaskRow*> without_calls;
  std::int64_t answered = 0;
  std::int64_t unknown = 0;
  const WallTime origin = rows.empty() ? WallTime{} : rows.front().started_at;
  for (TaskRow& row : rows) {
    row.at = row.started_at - origin;
    if (row.at < window.from) continue;
    if (row.at >= window.to || std::ssize(rows_) >= most_tasks ||
        (!rows_.empty() && row.at - totals_.first >= window.longest))
      break;
    const std::vector<Stage> stages = parse_with_retries_as_pauses(row);
    const auto calls = std::ranges::count_if(stages, is_text_call);
    if (calls == 0) {
      without_calls.push_back(&row);
      continue;
    }
    if (!rows_.empty() && totals_.count + calls > window.most_rows) break;
    const auto was_answered = [](const Stage& stage) {
      return is_text_call(stage) && went_well(stage);
    };
    const auto is_guessed = [&](const Stage& stage) { return lacks_lengths(stage, chosen); };
    counts_.guessed_calls += std::ranges::count_if(stages, is_guessed);
    answered += std::ranges::count_if(stages, was_answered);
    unknown += std::ranges::count_if(
        stages, [&](const Stage& stage) { return was_answered(stage) && is_guessed(stage); });
    calling_kinds.insert(row.kind);
    count(row, stages_of(row).stages);
    rows_.push_back(std::move(row));
  }
  for (const TaskRow* row : without_calls) {
    if (!row->lone && calling_kinds.contains(row->kind))
      counts_.without_calls.push_back(row->wait_ms);
  }
  if (rows_.empty()) throw nothing_to_replay(name, window.from > 0s);
  if (20 * unknown > answered || (answered == 0 && counts_.guessed_calls > 0)) {
    throw Error(
        fmt::format("{} lacks the token counts of {} of its {}, so its load is not known.", name,
                    format_count(counts_.guessed_calls), count_of(totals_.count, "call")),
        "Have the application record usage (for OpenAI's streams, with "
        "stream_options.include_usage), or give --input-tokens and --output-tokens.");
  }
}

void TaskTrace::learn_lengths(const std::vector<TaskRow>& rows) {
  std::map<std::string, std::pair<std::vector<std::int64_t>, std::vector<std::int64_t>>> seen;
  for (const TaskRow& row : rows) {
    for (const Stage& stage : parse_stages(row.stages)) {
      if (!is_text_call(stage) || !went_well(stage)) continue;
      for (const std::string& name : {stage.name, std::string()}) {
        if (stage.input_tokens > 0) seen[name].first.push_back(*stage.input_tokens);
        if (stage.output_tokens > 0) seen[name].second.push_back(*stage.output_tokens);
      }
      std::optional<std::int64_t>& shared = usual_[stage.name].shared;
      if (stage.cached_tokens > 0)
        shared = std::min(*stage.cached_tokens, shared.value_or(INT64_MAX));
    }
  }
  usual_.try_emplace("");
  for (auto& [name, lengths] : seen) {
    usual_[name].input = near_the_longest(std::move(lengths.first));
    usual_[name].output = near_the_longest(std::move(lengths.second));
  }
}

void TaskTrace::count(const TaskRow& row, const std::vector<Stage>& stages) {
  if (rows_.empty()) totals_.first = row.at;
  totals_.last = row.at;
  for (const Stage& stage : stages) {
    if (!is_text_call(stage)) {
      counts_.other_calls += stage.kind == Stage::Kind::model ? 1 : 0;
      continue;
    }
    ++totals_.count;
    totals_.input_tokens += stage.input_tokens.value_or(0);
    totals_.output_tokens += stage.output_tokens.value_or(0);
    totals_.longest_input = std::max(totals_.longest_input, stage.input_tokens.value_or(0));
  }
  if (row.lone) return;
  ++counts_.tasks;
  counts_.cut_short += row.whole ? 0 : 1;
  counts_.pause_ms += std::max(row.wait_ms - busy_ms_of(stages), 0.0);
}

TaskTrace::Replayed TaskTrace::stages_of(const TaskRow& row) const {
  Replayed replayed{.stages = parse_with_retries_as_pauses(row)};
  for (Stage& stage : replayed.stages) {
    if (!is_text_call(stage)) continue;
    const auto fill = [&](std::optional<std::int64_t>& tokens, auto Usual::* usual, bool chosen) {
      if (!(tokens > 0)) {
        const auto own = usual_.find(stage.name);
        tokens =
            own != usual_.end() && own->second.*usual ? own->second.*usual : usual_.at("").*usual;
        replayed.guessed = replayed.guessed || !chosen;
      }
      tokens = std::min(tokens.value_or(1), Lengths::most_tokens);
    };
    fill(stage.input_tokens, &Usual::input, chosen_.input);
    fill(stage.output_tokens, &Usual::output, chosen_.output);
  }
  return replayed;
}

// Without hashes, a call shares no more than it found cached. Of that, only the least that any call
// of its name found is taken to be common to all tasks: more would spare the server's cache.
std::vector<TraceRow> TaskTrace::lengths_of(const TaskRow& task,
                                            std::span<const Stage* const> calls,
                                            std::uint64_t seed) const {
  Random fresh(seed);
  const bool any_cached = !chosen_.input && std::ranges::any_of(calls, [](const Stage* call) {
    return call->cached_tokens > 0;
  });
  std::vector<TraceRow> rows;
  std::map<std::string_view, std::size_t> latest;  // the place of the last call of each name
  for (const Stage* call : calls) {
    TraceRow row{.input_tokens = call->input_tokens.value_or(1),
                 .output_tokens = call->output_tokens.value_or(1)};
    const std::int64_t blocks = any_cached ? row.input_tokens / block_tokens : 0;
    const std::int64_t cached = std::min(call->cached_tokens.value_or(0) / block_tokens, blocks);
    if (const auto before = latest.find(call->name); before != latest.end()) {
      const std::vector<std::uint64_t>& earlier = rows[before->second].blocks;
      row.blocks.assign(earlier.begin(),
                        earlier.begin() + std::clamp<std::int64_t>(cached, 0, std::ssize(earlier)));
    } else if (const auto usual = usual_.find(call->name); usual != usual_.end()) {
      Random common(hash_of(call->name));
      while (std::ssize(row.blocks) <
             std::min(cached, usual->second.shared.value_or(0) / block_tokens))
        row.blocks.push_back(common.next());
    }
    while (std::ssize(row.blocks) < blocks) row.blocks.push_back(fresh.next());
    if (task.hashed && !chosen_.input && task.hashed->numbers.contains(call->request.value_or(-1)))
      task.hashed->prompts.shape(row, task.hashed->numbers.at(*call->request));
    latest[call->name] = rows.size();
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace tokenpace::loadgen
