#include "traces/trace_records.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "model/annotations.h"
#include "model/api.h"
#include "traces/span_tree.h"
#include "traces/voice_wait.h"

namespace tokenpace::traces {
namespace {

using Tree = std::vector<Node>;

Api api_of(Role role) {
  switch (role) {
    case Role::embeddings:
      return Api::openai_embeddings;
    case Role::rerank:
      return Api::rerank;
    case Role::transcription:
      return Api::openai_transcriptions;
    case Role::speech:
      return Api::openai_speech;
    default:
      return Api::openai_chat;
  }
}

// A span's own message may quote the prompt, so only the error's type is kept.
void set_failure(Record& record, const Span& span) {
  const std::string& type = span.known().error_type;
  const std::string words = lower(type);
  const std::optional<double> code = parse_decimal(type);
  record.status = Status::stream_error;
  if (code >= 400 && code < 600) record.http_status = static_cast<std::int64_t>(*code);
  if (record.http_status) record.status = Status::http_error;
  if (contains(words, "timeout")) record.status = Status::timeout;
  if (contains(words, "ratelimit") || code == 429) record.status = Status::rate_limited;
  const bool plain = !type.empty() && !contains(type, " ");
  record.error =
      fmt::format("the span {} ended in an error{}", span.name, plain ? " (" + type + ")" : "");
}

// One call may have two spans, from a framework and from the client inside it.
bool is_innermost_call(const Tree& tree, std::size_t place) {
  const Span& span = *tree[place].span;
  return span.is_call() &&
         std::none_of(tree.begin() + static_cast<std::ptrdiff_t>(place) + 1,
                      tree.begin() + static_cast<std::ptrdiff_t>(tree[place].after),
                      [&](const Node& inner) { return inner.span->role == span.role; });
}

// The outer span may know what the inner one does not, if there was only that one call in it.
SpanFacts facts_of_call(const Tree& tree, std::size_t place) {
  SpanFacts facts = tree[place].span->known();
  const auto above = tree[place].parent;
  if (!above || tree[*above].span->role != tree[place].span->role || place != *above + 1 ||
      tree[place].after != tree[*above].after)
    return facts;
  const SpanFacts& outer = tree[*above].span->known();
  if (facts.model.empty()) facts.model = outer.model;
  for (const auto count : {&SpanFacts::input_tokens, &SpanFacts::cached_tokens,
                           &SpanFacts::output_tokens, &SpanFacts::reasoning_tokens}) {
    if (!(facts.*count)) facts.*count = outer.*count;
  }
  const double head_start_ms = ms_between(tree[*above].start, tree[place].start);
  if (outer.first_ms >= head_start_ms &&
      (!facts.first_ms || (facts.first_is_chunk && !outer.first_is_chunk))) {
    facts.first_ms = to_millionths(*outer.first_ms - head_start_ms);
    facts.first_is_chunk = outer.first_is_chunk;
  }
  return facts;
}

// The AI SDK's legacy span for a call stays open while the tools that it asked for run.
bool is_tool_in_call(const Tree& tree, const Node& node) {
  return node.span->role == Role::tool && node.parent &&
         tree[*node.parent].span->role == Role::model;
}

double length_of_call(const Tree& tree, std::size_t place) {
  const Node& call = tree[place];
  const double span_ms = ms_between(call.start, call.end);
  for (std::size_t child = place + 1; child < call.after; child = tree[child].after) {
    if (is_tool_in_call(tree, tree[child])) {
      const double tool_ms = std::max(ms_between(call.start, tree[child].start), 0.0);
      return std::min(call.span->known().finish_ms.value_or(tool_ms), span_ms);
    }
  }
  return span_ms;
}

TracedCall call_at(const Tree& tree, std::size_t place) {
  const Node& node = tree[place];
  const Role role = node.span->role;
  const SpanFacts facts = facts_of_call(tree, place);
  TracedCall call{.span = node.span, .first_is_chunk = facts.first_ms && facts.first_is_chunk};
  Record& record = call.record;
  record.scheduled_at = record.started_at = node.start;
  record.target = facts.model.empty() ? facts.response_model : facts.model;
  if (!record.target.empty())
    record.model = facts.response_model.empty() ? facts.model : facts.response_model;
  if (record.target.empty()) record.target = node.span->name;
  record.api = name_of(api_of(role));
  if (!facts.response_id.empty()) record.response_id = facts.response_id;
  record.input_tokens = facts.input_tokens;
  record.cached_tokens = facts.cached_tokens;
  record.output_tokens = facts.output_tokens;
  record.reasoning_tokens = facts.reasoning_tokens;
  record.cache = cache_state(facts.input_tokens, facts.cached_tokens);
  record.cost_usd = facts.cost_usd;
  record.duration_ms = length_of_call(tree, place);
  if (node.span->failed) {
    set_failure(record, *node.span);
    return call;
  }
  if (node.span->ended) record.total_ms = record.duration_ms;
  const bool whole =
      role == Role::embeddings || role == Role::rerank || role == Role::transcription;
  record.ttft_ms = whole ? record.total_ms : facts.first_ms;
  // No convention tells reasoning from an answer, or silence from sound.
  if (whole) record.ttfo_ms = record.total_ms;
  if (!record.ttfo_ms) record.untimed = true;
  return call;
}

Stage stage_at(const Node& node, WallTime origin) {
  Stage stage;
  stage.kind = node.span->role == Role::tool ? Stage::Kind::tool : Stage::Kind::span;
  stage.name = node.span->name;
  stage.start_ms = ms_between(origin, node.start);
  stage.ms = ms_between(node.start, node.end);
  if (node.span->failed) stage.status = Status::stream_error;
  return stage;
}

// `places` are those of the task's nodes, in order. `root` is among them, and is a stage only if it
// is a call, as where an application traces nothing but its client.
void add_stages(TracedTask& task, const Tree& tree, std::span<const std::size_t> places,
                std::optional<std::size_t> root) {
  const WallTime origin = task.record.started_at;
  std::map<std::size_t, std::int64_t> stage_of_node;
  std::map<std::pair<std::uint64_t, std::string_view>, std::int64_t> inputs;
  Tags tags;
  task.stages.reserve(places.size());
  task.calls.reserve(std::ranges::count_if(
      places, [&](std::size_t place) { return tree[place].span->is_call(); }));
  for (const std::size_t place : places) {
    const Node& node = tree[place];
    tags.insert(node.span->known().tags.begin(), node.span->known().tags.end());
    tags.insert(node.span->resource->tags.begin(), node.span->resource->tags.end());
    const bool is_call = is_innermost_call(tree, place);
    if (is_call) task.calls.push_back(call_at(tree, place));
    if (is_call) task.calls.back().stage = task.stages.size();
    if (place == root && !is_call) continue;

    const std::int64_t own = stage_of_node[place] = std::ssize(task.stages);
    Stage& stage =
        task.stages.emplace_back(is_call ? stage_of(task.calls.back().record, node.span->name,
                                                    ms_between(origin, node.start))
                                         : stage_at(node, origin));
    const auto above = is_tool_in_call(tree, node) ? tree[*node.parent].parent : node.parent;
    if (const auto parent = above ? stage_of_node.find(*above) : stage_of_node.end();
        parent != stage_of_node.end())
      stage.parent = parent->second;
    if (node.span->input == 0 || (!is_call && node.span->role != Role::tool)) continue;
    const auto [first, added] = inputs.try_emplace({node.span->input, node.span->name}, own);
    if (!added) stage.repeats = first->second;
  }
  while (tags.size() > most_annotations) tags.erase(std::prev(tags.end()));
  if (!tags.empty()) task.record.request_tags = request_tags_text(tags);
  task.record.trace_id = hex_of(tree.front().span->trace);
  for (TracedCall& call : task.calls) {
    call.record.trace_id = task.record.trace_id;
    call.record.request_tags = task.record.request_tags;
  }
}

// An application may hide a failed call behind a quick apology, so the last call counts too.
void add_outcome(TracedTask& task, const Tree& tree, std::span<const std::size_t> places,
                 const Span& root) {
  const Node* last_call = nullptr;
  const Node* last_failure = nullptr;
  for (const std::size_t place : places) {
    const Node& node = tree[place];
    if (node.span->role == Role::model && (last_call == nullptr || node.start >= last_call->start))
      last_call = &node;
    if (node.span->failed && (last_failure == nullptr || node.start >= last_failure->start))
      last_failure = &node;
  }
  const bool last_call_failed = last_call != nullptr && last_call->span->failed;
  if (last_failure == nullptr || (!root.failed && !last_call_failed)) return;
  const Span& cause = *(root.failed ? last_failure : last_call)->span;
  set_failure(task.record, cause);
  task.record.failed_stage = cause.name;
  task.record.task_ms = task.record.total_ms = task.record.ttft_ms = task.record.ttfo_ms =
      std::nullopt;
}

// The span without a parent, or else the first that a request from outside began.
std::optional<std::size_t> root_of(const Tree& tree) {
  std::optional<std::size_t> entry;
  for (std::size_t place = 0; place < tree.size(); place = tree[place].after) {
    if (tree[place].span->parent == 0) return place;
    if (!entry && tree[place].span->entry) entry = place;
  }
  return entry;
}

// A reply that is streamed outlives the handler that began it, so the task lasts until all that
// began within its root has ended. What a queue did later is not the user's wait.
WallTime end_of_task(const Tree& tree, std::size_t root) {
  WallTime end = tree[root].end;
  for (std::size_t place = root; place < tree[root].after; ++place) {
    if (tree[place].start <= tree[root].end) end = std::max(end, tree[place].end);
  }
  return end;
}

WallTime end_of_orphans(const Tree& tree, std::size_t root) {
  WallTime end = WallTime::min();
  for (std::size_t place = 0; place < tree.size(); ++place) {
    if (place < root || place >= tree[root].after) end = std::max(end, tree[place].end);
  }
  return end;
}

TracedTask whole_task(const Tree& tree, std::span<const std::size_t> places) {
  TracedTask task;
  Record& record = task.record;
  record.api = task_api;
  const std::optional<std::size_t> root = root_of(tree);
  WallTime start = WallTime::max();
  WallTime end = WallTime::min();
  // Without a true root, all that has come is a part of the task.
  for (const Node& node : tree) {
    start = std::min(start, node.start);
    end = std::max(end, node.end);
  }
  const bool true_root = root && tree[*root].span->parent == 0;
  const bool sole_top = root == 0 && tree.front().after == tree.size();
  const bool several_roots =
      std::ranges::count(tree, 0, [](const Node& node) { return node.span->parent; }) > 1;
  // A span whose parent is missing, and which ends after all the rest, shows that the task went on.
  bool outlived = false;
  if (sole_top || (true_root && !several_roots)) {
    start = tree[*root].start;
    const WallTime own_end = end_of_task(tree, *root);
    end = std::max(own_end, end_of_orphans(tree, *root));
    outlived = end > own_end;
  }
  record.scheduled_at = record.started_at = start;
  record.duration_ms = ms_between(start, end);
  if (root) record.target = tree[*root].span->name;
  task.finished =
      root && !outlived &&
      (true_root || std::ranges::all_of(
                        tree, [](const Node& node) { return node.parent || node.span->entry; })) &&
      std::ranges::all_of(tree, [](const Node& node) { return node.span->ended; });
  add_stages(task, tree, places, sole_top || (true_root && !several_roots) ? root : std::nullopt);
  task.lacks_caller = !true_root;
  if (!task.finished) {
    mark_unfinished(task);
    return task;
  }
  record.task_ms = record.total_ms = record.duration_ms;
  add_outcome(task, tree, places, *tree[*root].span);
  return task;
}

TracedTask voice_turn(const Tree& tree, std::span<const std::size_t> places) {
  const Node& turn = tree[places.front()];
  const std::optional<double> wait_ms = turn.span->known().turn_ms;
  const VoiceWait wait = wait_of_turn(tree, places.front());
  TracedTask task{.span = turn.span->id, .finished = true};
  Record& record = task.record;
  record.api = pipeline_api;
  record.target = turn.span->name;
  record.scheduled_at = record.started_at = wait.start.value_or(turn.start);
  record.duration_ms = std::max(ms_between(record.started_at, turn.end), wait_ms.value_or(0));
  record.task_ms = record.ttft_ms = record.ttfo_ms = wait_ms;
  add_stages(task, tree, places, places.front());
  add_outcome(task, tree, places, *turn.span);
  fit_stages_to_wait(task.stages, tree, places.front(), wait);
  if (wait_ms || record.status != Status::ok) return task;
  // A greeting has no wait. A user who spoke, and hung up before any reply, had a long one.
  task.only_calls = !wait.start;
  record.untimed = true;
  record.finish_reason = "unfinished";
  return task;
}

}  // namespace

void mark_unfinished(TracedTask& task) {
  Record& record = task.record;
  task.finished = false;
  record.status = Status::ok;
  record.error = record.failed_stage = std::nullopt;
  record.http_status.reset();
  record.task_ms = record.total_ms = std::nullopt;
  record.untimed = true;
  record.finish_reason = "unfinished";
}

std::vector<TracedTask> tasks_in(std::span<const Span> spans) {
  const Tree tree = tree_of(spans);
  std::vector<TracedTask> tasks;
  std::vector<std::size_t> rest;
  for (std::size_t place = 0; place < tree.size();) {
    if (tree[place].span->role != Role::turn) {
      rest.push_back(place++);
      continue;
    }
    std::vector<std::size_t> own;
    for (const std::size_t after = tree[place].after; place < after; ++place) own.push_back(place);
    tasks.push_back(voice_turn(tree, own));
  }
  if (rest.empty()) return tasks;
  const bool conversation =
      !tasks.empty() || std::ranges::count(spans, Role::conversation, &Span::role) > 0;
  tasks.push_back(whole_task(tree, rest));
  tasks.back().only_calls = conversation;
  return tasks;
}

}  // namespace tokenpace::traces
