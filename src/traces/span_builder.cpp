#include "traces/span_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/dates.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "model/annotations.h"

namespace tokenpace::traces {
namespace {

constexpr Duration longest_span = 7 * 24h;
// An earlier time was written in another unit than nanoseconds, and would make a task look quick.
constexpr WallTime earliest_start(365 * 24h);

std::optional<double> amount_in(const AttributeValue& value) {
  const std::optional<double> number = value.number ? value.number : parse_decimal(value.text);
  return number >= 0 && number <= 1e9 ? number : std::nullopt;
}

std::string label_in(const AttributeValue& value) {
  return value.number ? fmt::to_string(*value.number)
                      : printable(value.text, SpanBuilder::longest_name - 8);
}

// A record keeps its tags as "k=v,k=v".
void add_tag(Tags& tags, std::string_view name, const AttributeValue& value) {
  std::string text = label_in(value);
  std::ranges::replace(text, ',', ';');
  if (!text.empty() && tags.size() < most_annotations) tags[std::string(name)] = std::move(text);
}

// Langfuse counts cached and reasoning tokens apart from the rest.
void add_usage(SpanFacts& facts, std::string_view text) {
  thread_local JsonParser parser;
  const Json usage = parser.parse(text);
  const auto add = [](std::optional<std::int64_t>& sum, std::optional<std::int64_t> count) {
    if (count) sum = sum.value_or(0) + *count;
  };
  facts.input_tokens = usage["prompt_tokens"].count();
  facts.output_tokens = usage["completion_tokens"].count();
  facts.cached_tokens = usage["prompt_tokens_details"]["cached_tokens"].count();
  facts.reasoning_tokens = usage["completion_tokens_details"]["reasoning_tokens"].count();
  if (facts.input_tokens) return;
  facts.cached_tokens = usage["input_tokens_details"]["cached_tokens"].count();
  facts.reasoning_tokens = usage["output_tokens_details"]["reasoning_tokens"].count();
  usage.for_each_member([&](std::string_view name, Json count) {
    if (contains(name, "input")) add(facts.input_tokens, count.count());
    if (contains(name, "output")) add(facts.output_tokens, count.count());
    if (contains(name, "cached") || contains(name, "cache_read"))
      add(facts.cached_tokens, count.count());
    if (contains(name, "reasoning")) add(facts.reasoning_tokens, count.count());
  });
}

// Some frameworks name a span by a task's instructions or by a query.
std::string name_to_keep(std::string_view name) {
  constexpr std::ptrdiff_t most_words = 8;
  if (name.empty()) return "(no name)";
  if (std::ranges::count_if(name, [](char c) { return c == ' ' || c == '\n'; }) >= most_words)
    return "(long name)";
  return printable(name, SpanBuilder::longest_name);
}

std::optional<WallTime> date_in(std::string_view text) {
  if (text.size() > 2 && text.front() == '"') text = text.substr(1, text.size() - 2);
  const auto moment = parse_date(text, DateOrder::day_first);
  return moment ? std::optional(moment->time) : std::nullopt;
}

}  // namespace

WallTime time_of_nanos(std::uint64_t nanos) {
  return WallTime(std::chrono::microseconds(static_cast<std::int64_t>(nanos / 1'000)));
}

void SpanBuilder::begin_resource() { resource_ = std::make_shared<Resource>(); }

void SpanBuilder::add_resource_attribute(std::string_view key, const AttributeValue& value) {
  if (is_one_of(key, {"service.name", "service.instance.id", "host.name", "host.id"}))
    resource_->clock += hash_of(value.text, hash_of(key));
  const Meaning* meaning = meaning_of(key);
  if (meaning != nullptr && meaning->fact == Fact::tag)
    add_tag(resource_->tags, meaning->name, value);
  if (std::ranges::count(kept_, key) > 0) add_tag(resource_->tags, key, value);
}

bool SpanBuilder::wants(std::string_view key) const {
  return meaning_of(key) != nullptr || std::ranges::count(kept_, key) > 0;
}

SpanFacts& SpanBuilder::facts() {
  if (!facts_) facts_ = std::make_shared<SpanFacts>();
  return *facts_;
}

void SpanBuilder::add_attribute(std::string_view key, const AttributeValue& value) {
  if (const Meaning* meaning = meaning_of(key)) add_fact(*meaning, value);
  if (std::ranges::count(kept_, key) > 0) add_tag(facts().tags, key, value);
}

void SpanBuilder::add_fact(const Meaning& meaning, const AttributeValue& value) {
  name_tells_ = name_tells_ || meaning.names_tell;
  const auto text = [&](std::string SpanFacts::* field) { facts().*field = label_in(value); };
  const auto count = [&](std::optional<std::int64_t> SpanFacts::* field) {
    if (const auto amount = amount_in(value)) facts().*field = std::llround(*amount);
  };
  const auto time = [&](std::optional<double> SpanFacts::* field) {
    if (const auto amount = amount_in(value)) facts().*field = to_millionths(*amount * meaning.ms);
  };
  switch (meaning.fact) {
    // A wrapper may also carry the operation of the call inside it.
    case Fact::role:
      if (const Role role = role_named(value.text);
          role != Role::none && span_.role != Role::wrapper)
        span_.role = role;
      return;
    case Fact::model:
      return text(&SpanFacts::model);
    case Fact::response_model:
      return text(&SpanFacts::response_model);
    case Fact::response_id:
      return text(&SpanFacts::response_id);
    case Fact::provider:
      return text(&SpanFacts::provider);
    case Fact::tool:
      return text(&SpanFacts::tool);
    case Fact::error_type:
      return text(&SpanFacts::error_type);
    case Fact::http_status:
      if (amount_in(value) >= 500 && facts().error_type.empty()) text(&SpanFacts::error_type);
      return;
    case Fact::input_tokens:
      return count(&SpanFacts::input_tokens);
    case Fact::cached_tokens:
      return count(&SpanFacts::cached_tokens);
    case Fact::cache_write_tokens:
      cache_write_tokens_ = std::llround(amount_in(value).value_or(0));
      return;
    case Fact::output_tokens:
      return count(&SpanFacts::output_tokens);
    case Fact::reasoning_tokens:
      return count(&SpanFacts::reasoning_tokens);
    case Fact::usage:
      return add_usage(facts(), value.text);
    case Fact::cost:
      facts().cost_usd = amount_in(value);
      return;
    case Fact::first_token:
    case Fact::first_chunk:
      facts().first_is_chunk = meaning.fact == Fact::first_chunk;
      return time(&SpanFacts::first_ms);
    case Fact::first_token_at:
      first_token_at_ = date_in(value.text);
      return;
    case Fact::turn:
      span_.role = Role::turn;
      return time(&SpanFacts::turn_ms);
    case Fact::end_of_turn:
      return time(&SpanFacts::end_of_turn_ms);
    case Fact::transcript:
      return time(&SpanFacts::transcript_ms);
    case Fact::finish:
      return time(&SpanFacts::finish_ms);
    case Fact::input:
      // An SDK that hides content puts one word in the place of every input.
      if (!value.text.empty() && value.text != "__REDACTED__")
        span_.input = hash_of(value.text, span_.input);
      return;
    case Fact::tail_sampled:
      span_.tail_sampled = true;
      return;
    case Fact::tag:
      return add_tag(facts().tags, meaning.name, value);
  }
}

void SpanBuilder::add_event(std::string_view name, WallTime at) {
  if (marks_first_chunk(name)) first_chunk_at_ = std::min(at, first_chunk_at_.value_or(at));
}

// "ot=rv:…;th:c", where the threshold is the leading digits of 14.
void SpanBuilder::add_trace_state(std::string_view text) {
  constexpr std::size_t all_digits = 14;
  for (const std::string_view member : split(text, ',')) {
    if (!member.starts_with("ot=")) continue;
    for (std::string_view part : split(member.substr(3), ';')) {
      if (!part.starts_with("th:") || part.size() == 3 || part.size() > 3 + all_digits) continue;
      part.remove_prefix(3);
      std::from_chars(part.data(), part.data() + part.size(), span_.threshold, 16);
      span_.threshold <<= 4 * (all_digits - part.size());
    }
  }
}

void SpanBuilder::settle_role() {
  if (const Role named = name_tells_ ? role_of_span(span_.name) : Role::none; named != Role::none)
    span_.role = named;
  // LiveKit names the model on many spans that are no call, so a model alone is not enough.
  if (span_.role == Role::none && facts_ && !name_tells_ &&
      (!facts_->response_model.empty() ||
       (!facts_->model.empty() &&
        (facts_->input_tokens || facts_->output_tokens || facts_->first_ms || span_.failed))))
    span_.role = facts_->tool.empty() ? Role::model : Role::tool;
  // These SDKs give the span of every tool one name.
  if (facts_ && !facts_->tool.empty() && is_one_of(span_.name, {"ai.toolCall", "function_tool"}))
    span_.name += " " + facts_->tool;
}

void SpanBuilder::settle_call() {
  if (!facts_) return;
  const std::int64_t in_cache = facts_->cached_tokens.value_or(0) + cache_write_tokens_;
  if (facts_->input_tokens && (in_cache > *facts_->input_tokens ||
                               (span_.name == "llm" && counts_cache_apart(facts_->provider))))
    *facts_->input_tokens += in_cache;
  // Pipecat's span opens when the user begins to speak, and its time is from when they stopped.
  if (span_.role != Role::transcription) return;
  if (facts_->first_ms) {
    span_.start = time_after(span_.end, -*facts_->first_ms);
  } else {
    span_.role = Role::none;
  }
}

void SpanBuilder::end_span() {
  span_.name = name_to_keep(span_.name);
  span_.failed = span_.failed || (facts_ && !facts_->error_type.empty());
  span_.ended = span_.end != WallTime{};
  if (!span_.ended) span_.end = span_.start;
  // Langfuse's integrations note the time of the first chunk, too.
  if (const auto at = first_token_at_ ? first_token_at_ : first_chunk_at_;
      at && !facts().first_ms) {
    facts_->first_ms = static_cast<double>((*at - span_.start).count()) / 1e3;
    facts_->first_is_chunk = true;
  }
  const bool valid =
      span_.trace != TraceId{} && span_.id != 0 && span_.start > earliest_start &&
      span_.end >= span_.start &&
      span_.end - span_.start <= std::chrono::floor<std::chrono::seconds>(longest_span);
  if (valid && batch_.spans.size() >= most_spans_) {
    ++batch_.surplus;
  } else if (valid) {
    if (facts_ && facts_->first_ms &&
        (*facts_->first_ms < 0 || *facts_->first_ms > to_ms(span_.end - span_.start) + 1))
      facts_->first_ms.reset();
    if (span_.parent == span_.id) span_.parent = 0;
    settle_role();
    settle_call();
    span_.resource = resource_;
    span_.facts = std::move(facts_);
    batch_.spans.push_back(std::move(span_));
  } else {
    ++batch_.invalid;
  }
  span_ = {};
  facts_.reset();
  first_chunk_at_ = first_token_at_ = std::nullopt;
  cache_write_tokens_ = 0;
  name_tells_ = false;
}

}  // namespace tokenpace::traces
