#include "traces/recorded_calls.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/hash.h"
#include "traces/span_tree.h"

namespace tokenpace::traces {
namespace {

constexpr std::size_t most_held = 5'000, most_by_response = 32, most_by_time = 2'000;
constexpr double clock_skew_ms = 250;
// A client may stop reading, and end its span, before the gateway has seen the reply's end.
constexpr double early_end_ms = 50;

std::uint64_t key_of(std::string_view text) { return text.empty() ? 0 : hash_of(text) | 1U; }

template <class Small, class Large>
std::optional<Small> narrowed(std::optional<Large> number) {
  if (!number || *number > static_cast<Large>(std::numeric_limits<Small>::max())) return {};
  return static_cast<Small>(*number);
}

std::optional<double> widened(std::optional<float> ms, double plus_ms = 0) {
  return ms ? std::optional(std::round((*ms + plus_ms) * 1e3) / 1e3) : std::nullopt;
}

double ms_after(WallTime origin, WallTime time) {
  return std::chrono::duration<double, std::milli>(time - origin).count();
}

// Of a span, `seen` is what its own record would say.
double lead_ms(const RecordedCall& seen, const RecordedCall& call) {
  return ms_after(seen.started_at, call.started_at);
}

bool is_inside(const RecordedCall& seen, const RecordedCall& call) {
  return lead_ms(seen, call) >= -1 && lead_ms(seen, call) + call.ms <= seen.ms + early_end_ms;
}

// A passed-through request may be a call of any kind.
bool is_same_kind(const RecordedCall& seen, const RecordedCall& call) {
  const Operation operation = operation_of(call.api);
  return operation == Operation::service || operation == operation_of(seen.api);
}

// Some instrumentations leave cached tokens out of the input.
bool tokens_differ(const RecordedCall& seen, const RecordedCall& call) {
  return (seen.output_tokens && call.output_tokens && seen.output_tokens != call.output_tokens) ||
         (seen.input_tokens && call.input_tokens && seen.input_tokens != call.input_tokens &&
          seen.input_tokens != *call.input_tokens - call.cached_tokens.value_or(0));
}

// For a span and a record that no id ties together. Two ids of one form are of two replies, but a
// framework may make up an id in a form of its own.
bool looks_the_same(const RecordedCall& seen, const RecordedCall& call) {
  if (!is_same_kind(seen, call) || tokens_differ(seen, call) ||
      (seen.response != 0 && call.response != 0 && seen.response_prefix == call.response_prefix))
    return false;
  const bool counted =
      (seen.input_tokens && call.input_tokens) || (seen.output_tokens && call.output_tokens);
  if (counted && is_inside(seen, call)) return true;
  const bool ended_alike = call.status == Status::cancelled ||
                           (seen.status == Status::ok) == (call.status == Status::ok);
  const double longer_ms = seen.ms - call.ms;
  if (!ended_alike || longer_ms < -early_end_ms) return false;
  const bool in_its_trace = call.trace != 0;
  if (in_its_trace && is_inside(seen, call)) return true;
  if (longer_ms > std::max(2 * clock_skew_ms, seen.ms / 4)) return false;
  const bool overlaps = lead_ms(seen, call) < seen.ms && -lead_ms(seen, call) < call.ms;
  const bool near = lead_ms(seen, call) >= -clock_skew_ms &&
                    lead_ms(seen, call) <= longer_ms + clock_skew_ms && overlaps;
  if (counted) return near || in_its_trace;
  return near && (seen.model == 0 || call.model == 0 || seen.model == call.model);
}

// How long after a span's start its call began. Where the clocks disagree, the two are taken to end
// together, as a call that was retried does.
double offset_in(double after_ms, double ms, const RecordedCall& call) {
  const double room_ms = std::max(ms - call.ms, 0.0);
  return after_ms >= -1 ? std::clamp(after_ms, 0.0, room_ms) : room_ms;
}

void add_figures(Stage& stage, const RecordedCall& call, double offset_ms) {
  stage.request = call.id;
  stage.gateway_queue_ms = widened(call.queue_ms);
  stage.prefill_ms = widened(call.prefill_ms);
  if (call.tpot_ms) stage.tpot_ms = widened(call.tpot_ms);
  if (operation_of(call.api) == Operation::speech && call.ttfo_ms)
    stage.ms = std::max(stage.ms, widened(call.ttfo_ms, offset_ms).value_or(0));
  if (const auto first_ms = widened(call.ttft_ms, offset_ms)) {
    stage.ttft_ms = std::min(*first_ms, stage.ms);
    if (call.ttfo_ms > call.ttft_ms)
      stage.ttfo_ms = std::min(widened(call.ttfo_ms, offset_ms).value_or(0), stage.ms);
  }
  if (call.input_tokens) stage.input_tokens = call.input_tokens;
  if (call.cached_tokens) stage.cached_tokens = call.cached_tokens;
  if (call.output_tokens) stage.output_tokens = call.output_tokens;
  if (call.reasoning_tokens > 0) stage.reasoning_tokens = call.reasoning_tokens;
}

// Speech that opens with silence is heard after its last byte has come, and its span has ended.
void extend_to_first_sound(TracedTask& task, const HeldCalls& held) {
  Record& record = task.record;
  if (record.api != task_api || !record.task_ms) return;
  double end_ms = *record.task_ms;
  for (const Stage& stage : task.stages) {
    const auto call = stage.request ? held.find(*stage.request) : held.end();
    if (call != held.end() && operation_of(call->second.api) == Operation::speech &&
        !stage.background)
      end_ms = std::max(end_ms, stage.start_ms + stage.ttfo_ms.value_or(0));
  }
  record.task_ms = record.total_ms = record.duration_ms = end_ms;
}

// By its name and length, since its start may have been moved for a clock's skew.
std::optional<std::int64_t> stage_of_span(const TracedTask& task, const Span& span) {
  const double start_ms = ms_after(task.record.started_at, span.start);
  const auto distance_ms = [&](const Stage& stage) {
    const bool fits =
        stage.name == span.name && std::abs(stage.ms - ms_after(span.start, span.end)) < 1e-3;
    return fits ? std::abs(stage.start_ms - start_ms) : HUGE_VAL;
  };
  const auto found = std::ranges::min_element(task.stages, {}, distance_ms);
  if (found == task.stages.end() || std::isinf(distance_ms(*found))) return std::nullopt;
  return found - task.stages.begin();
}

}  // namespace

RecordedCall::RecordedCall(const Record& record, std::string_view parent_span)
    : id(record.id),
      trace(key_of(record.trace_id.value_or(""))),
      model(key_of(record.model.value_or(""))),
      started_at(record.started_at),
      ms(record.duration_ms.value_or(0)),
      queue_ms(narrowed<float>(record.gateway_queue_ms)),
      ttft_ms(narrowed<float>(record.ttft_ms)),
      ttfo_ms(narrowed<float>(record.ttfo_ms)),
      tpot_ms(narrowed<float>(record.tpot_ms)),
      prefill_ms(narrowed<float>(record.server_prefill_ms)),
      target(record.target),
      api(record.api),
      status(record.status) {
  std::from_chars(parent_span.data(), parent_span.data() + parent_span.size(), parent, 16);
  if (record.response_id) {
    const std::string_view text = *record.response_id;
    response = key_of(text);
    response_prefix = key_of(text.substr(0, text.find_first_of("-_") + 1));
  }
  if (record.tokens_estimated) return;
  input_tokens = narrowed<std::int32_t>(record.input_tokens);
  cached_tokens = narrowed<std::int32_t>(record.cached_tokens);
  output_tokens = narrowed<std::int32_t>(record.output_tokens);
  reasoning_tokens = narrowed<std::int32_t>(record.reasoning_tokens);
}

std::vector<std::string_view> RecordedCall::fields() {
  return split(
      "id trace_id model started_at duration_ms gateway_queue_ms ttft_ms ttfo_ms tpot_ms "
      "server_prefill_ms target api status response_id tokens_estimated input_tokens "
      "cached_tokens output_tokens reasoning_tokens",
      ' ');
}

void RecordedCalls::add(RecordedCall call) {
  index_.emplace(call.trace, call.started_at, call.id);
  if (call.response != 0) index_.emplace(call.response, call.started_at, call.id);
  calls_.emplace(call.id, std::move(call));
  if (calls_.size() <= capacity_) return;
  const RecordedCall& oldest = calls_.begin()->second;
  for (const std::uint64_t key : {oldest.trace, oldest.response})
    index_.erase({key, oldest.started_at, oldest.id});
  lacks_calls_until(oldest.started_at);
  calls_.erase(calls_.begin());
}

// One trace's calls are matched afresh each time that more of it comes, by the surest sign first.
class RecordedCalls::Join {
 public:
  Join(RecordedCalls& recent, std::span<TracedTask> tasks, std::span<const Span> spans,
       HeldCalls& held)
      : recent_(recent), spans_(spans), held_(held), trace_(key_of(hex_of(spans.front().trace))) {
    for (TracedTask& task : tasks) {
      for (const TracedCall& call : task.calls)
        sought_.emplace(call.span->id,
                        Sought{RecordedCall(call.record), &task.stages, call.stage, nullptr});
    }
    for (auto entry = recent_.index_.lower_bound({trace_, WallTime::min(), 0});
         is_under(entry, trace_) && held_.size() < most_held; ++entry)
      hold(call_at(entry));
  }

  // The header names the model's span, or that of an HTTP client beneath it. A client's retries
  // share the span, and the last of them answered.
  void match_by_parent() {
    for (const auto& [id, call] : held_) {
      const Span* span = call.trace == trace_ ? span_with(call.parent) : nullptr;
      for (std::size_t depth = 0; span != nullptr && span->role != Role::tool &&
                                  !sought_.contains(span->id) && depth < deepest_span;
           ++depth)
        span = span_with(span->parent);
      const auto found = span != nullptr ? sought_.find(span->id) : sought_.end();
      if (found != sought_.end() && is_same_kind(found->second.seen, call))
        match(found->second, call);
    }
  }

  // A cache repeats a reply's id, and some engines' ids are short. Two instrumentations may each
  // have a span for one call.
  void match_by_response() {
    std::multimap<std::uint64_t, const RecordedCall*> own;
    for (const auto& [id, call] : held_) own.emplace(call.response, &call);
    std::vector<Pair> pairs;
    for (auto& [id, sought] : sought_) {
      const RecordedCall& seen = sought.seen;
      if (sought.found != nullptr || seen.response == 0) continue;
      const auto consider = [&](const RecordedCall& call) {
        const bool apart = std::abs(lead_ms(seen, call)) > seen.ms + clock_skew_ms;
        if (!apart || !tokens_differ(seen, call)) pairs.push_back(pair_of(sought, call));
      };
      auto [mine, end] = own.equal_range(seen.response);
      for (std::size_t i = 0; mine != end && i < most_by_response; ++i) consider(*mine++->second);
      auto entry = recent_.index_.lower_bound({seen.response, seen.started_at, 0});
      for (std::size_t i = 0; i < most_by_response / 2 && entry != recent_.index_.begin() &&
                              is_under(std::prev(entry), seen.response);
           ++i)
        --entry;
      for (std::size_t i = 0; i < most_by_response && is_under(entry, seen.response); ++i)
        consider(call_at(entry++));
    }
    match_nearest(pairs, false);
    match_nearest(pairs, true);
  }

  void match_by_likeness() {
    std::vector<const RecordedCall*> unused;
    for (const auto& [id, call] : held_) {
      if (!used_.contains(id)) unused.push_back(&call);
    }
    std::vector<Pair> pairs;
    for (auto& [id, sought] : sought_) {
      if (sought.found != nullptr) continue;
      const RecordedCall& seen = sought.seen;
      const std::size_t first = pairs.size();
      const auto consider = [&](const RecordedCall& call) {
        if (looks_the_same(seen, call)) pairs.push_back(pair_of(sought, call));
      };
      for (const RecordedCall* call : unused) consider(*call);
      const WallTime last = time_after(seen.started_at, seen.ms + clock_skew_ms);
      auto entry = recent_.index_.lower_bound({0, time_after(seen.started_at, -clock_skew_ms), 0});
      for (std::size_t i = 0; i < most_by_time && is_under(entry, 0) && std::get<1>(*entry) <= last;
           ++i)
        consider(call_at(entry++));
      const auto own = std::span(pairs).subspan(first);
      std::ranges::sort(own, {}, &Pair::order);
      pairs.resize(first + std::min(own.size(), most_by_response));
    }
    match_nearest(pairs, false);
  }

  RecordedSpans fill_stages() {
    RecordedSpans recorded;
    for (const auto& [span, sought] : sought_) {
      const auto& [seen, stages, stage, found] = sought;
      if (found == nullptr) {
        recorded[span] =
            seen.started_at > recent_.complete_after_ ? Recorded::no : Recorded::unknown;
        continue;
      }
      recorded[span] = Recorded::yes;
      if (stage < stages->size())
        add_figures((*stages)[stage], *found, offset_in(lead_ms(seen, *found), seen.ms, *found));
    }
    return recorded;
  }

  // As where an application traces its handlers and its HTTP client, but not its model's SDK.
  void add_stages_to(TracedTask& task) const {
    const double task_ms = task.record.duration_ms.value_or(0);
    for (const auto& [id, call] : held_) {
      if (call.trace != trace_ || used_.contains(id)) continue;
      const double after_ms = ms_after(task.record.started_at, call.started_at);
      Stage stage{.name = call.target, .ms = call.ms, .status = call.status, .api = call.api};
      if (operation_of(call.api) == Operation::service) stage.kind = Stage::Kind::tool;
      if (const Span* above = span_with(call.parent)) stage.parent = stage_of_span(task, *above);
      if (stage.parent) {
        const Stage& parent = task.stages[*stage.parent];
        stage.start_ms = parent.start_ms + offset_in(after_ms - parent.start_ms, parent.ms, call);
      } else {
        stage.start_ms = offset_in(after_ms, task_ms, call);
        // It was made after the user had the answer.
        stage.background = after_ms > task_ms;
        if (stage.background) stage.start_ms = after_ms;
      }
      add_figures(stage, call, 0);
      task.stages.push_back(std::move(stage));
    }
  }

 private:
  struct Sought {
    RecordedCall seen;
    std::vector<Stage>* stages;
    std::size_t stage;
    const RecordedCall* found;
  };
  struct Pair {
    std::tuple<bool, double, std::int64_t> order;  // the likeliest first
    Sought* sought = nullptr;
    const RecordedCall* call = nullptr;
  };
  using Place = std::set<Entry>::const_iterator;

  [[nodiscard]] bool is_under(Place entry, std::uint64_t key) const {
    return entry != recent_.index_.end() && std::get<0>(*entry) == key;
  }
  [[nodiscard]] const RecordedCall& call_at(Place entry) const {
    return recent_.calls_.at(std::get<2>(*entry));
  }
  [[nodiscard]] const Span* span_with(std::uint64_t id) const {
    const auto found = std::ranges::lower_bound(spans_, id, {}, &Span::id);
    return found != spans_.end() && found->id == id ? &*found : nullptr;
  }
  [[nodiscard]] Pair pair_of(Sought& sought, const RecordedCall& call) const {
    const double lead = lead_ms(sought.seen, call);
    const double distance_ms = std::abs(lead) + std::abs(lead + call.ms - sought.seen.ms);
    return {{call.joined && !held_.contains(call.id), distance_ms, call.id}, &sought, &call};
  }

  const RecordedCall& hold(const RecordedCall& call) {
    if (const auto kept = recent_.calls_.find(call.id); kept != recent_.calls_.end()) {
      kept->second.joined = true;
      recent_.index_.erase({0, call.started_at, call.id});
    }
    return held_.try_emplace(call.id, call).first->second;
  }
  void match(Sought& sought, const RecordedCall& call) {
    sought.found = &hold(call);
    used_.insert(call.id);
  }
  void match_nearest(std::vector<Pair>& pairs, bool may_share) {
    std::ranges::sort(pairs, {}, [](const Pair& pair) {
      return std::tuple(pair.order, pair.sought->seen.started_at, pair.sought->stage);
    });
    for (const auto& [order, sought, call] : pairs) {
      if (sought->found == nullptr && (may_share || !used_.contains(call->id)))
        match(*sought, *call);
    }
  }

  RecordedCalls& recent_;
  std::span<const Span> spans_;
  HeldCalls& held_;
  std::uint64_t trace_;
  std::map<std::uint64_t, Sought> sought_;  // by span
  std::set<std::int64_t> used_;
};

RecordedSpans RecordedCalls::join(std::span<TracedTask> tasks, std::span<const Span> spans,
                                  HeldCalls& held) {
  Join matches(*this, tasks, spans, held);
  matches.match_by_parent();
  matches.match_by_response();
  matches.match_by_likeness();
  RecordedSpans recorded = matches.fill_stages();
  if (tasks.size() == 1 && tasks.front().record.api == task_api)
    matches.add_stages_to(tasks.front());
  for (TracedTask& task : tasks) extend_to_first_sound(task, held);
  return recorded;
}

}  // namespace tokenpace::traces
