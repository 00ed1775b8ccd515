#include "gateway/techniques/cache/replay.h"

#include <algorithm>

#include "gateway/proxy/client_stream.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/request_outcome.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::gateway::cache {
namespace {

std::optional<std::string> as_whole(Api api, std::string_view stream) {
  sse::Decoder decoder(stream.size());
  std::vector<std::string> events;
  for (bool more = true; more;) {
    more = !stream.empty();
    const sse::Step step = more ? decoder.next(stream) : decoder.finish();
    if (const auto* event = std::get_if<sse::Event>(&step)) events.emplace_back(event->data);
    if (std::holds_alternative<sse::TooLarge>(step)) return std::nullopt;
  }
  return llm::dialect_of(api).client.as_whole(events);
}

}  // namespace

CacheReplay::CacheReplay(Worker& worker, RequestContext& context, net::Responder& responder,
                         Technique technique)
    : worker_(worker),
      context_(context),
      responder_(responder),
      technique_(technique),
      reader_({.api = context.api, .stream = context.stream, .with_quota = false}) {
  context.techniques.cache = "hit";
  context.techniques.applied.add(technique);
}

void CacheReplay::play(const Answer& answer, std::string_view body) {
  begin(answer.target, now() - answer.made_at, body.size());
  send(body);
  end(std::nullopt, &answer);
}

void CacheReplay::begin(std::string_view target, std::optional<Duration> age,
                        std::optional<std::uint64_t> length) {
  target_ = target;
  std::string lines;
  const std::string type(llm::content_type_of(framing_of(context_)));
  net::append_header(lines, "Content-Type", type);
  net::append_header(lines, "x-tokenpace-target", target);
  if (age) net::append_header(lines, "Age", std::to_string(*age / 1s));
  append_gateway_headers(lines, {context_}, now());
  responder_.begin(200, lines, length);
  reader_.read_head(200, {{"Content-Type", type}});
}

void CacheReplay::send(std::string_view bytes) {
  responder_.chunk(bytes);
  responder_.flush(false);
  reader_.read_body(bytes, Arrival::exactly(now()));
}

void CacheReplay::end(const std::optional<llm::Cut>& cut, const Answer* original) {
  if (!cut) {
    responder_.end(false);
    reader_.read_end();
  }
  Record record;
  reader_.fill(record, {.start = context_.request.at, .cut = cut});
  // No target generated these tokens or read the prompt, so there is no speed to record.
  record.tpot_ms = record.tps = record.max_gap_ms = record.read_lag_ms = std::nullopt;
  record.server_queue_ms = record.server_prefill_ms = record.server_load_ms =
      record.server_decode_ms = std::nullopt;
  record.deliveries = record.cached_tokens = record.cache_write_tokens = std::nullopt;
  record.cache = CacheState::unknown;
  record.marks.clear();
  record.cost_usd.reset();

  Effect effect{technique_};
  if (original != nullptr && record.total_ms)
    effect.saved_ms = original->took_ms - *record.total_ms;
  const auto& upstreams = context_.route->upstreams;
  const auto source = std::ranges::find(upstreams, target_, &Upstream::label);
  if (source != upstreams.end() && (*source)->target.price) {
    effect.saved_usd =
        original != nullptr ? original->cost_usd : cost_of(*(*source)->target.price, record);
    record.cost_usd = 0;
  }
  context_.techniques.effects.push_back(effect);
  const Instant at = now();
  worker_.shared_state().dispatcher.leave(context_.ticket, 0, at);
  record_request(worker_.shared_state(), {context_}, std::move(record), at);
}

bool has_the_form(const Answer& answer, const RequestContext& context) {
  return answer.stream == context.stream && answer.with_usage == context.wants_usage();
}

std::optional<std::string> converted_body(const Answer& answer, const RequestContext& context) {
  const auto as_stream = llm::dialect_of(context.api).client.as_stream;
  // A request for audio names another encoding when it streams.
  if (as_stream == nullptr || context.body["audio"]) return std::nullopt;
  if (llm::framing_of(context.dialect, true, context.address.query) != llm::Framing::events)
    return std::nullopt;
  std::optional<std::string> whole =
      answer.stream ? as_whole(context.api, answer.body) : answer.body;
  if (!whole || !scan_object(*whole)) return std::nullopt;
  const JsonSpan reply(trim(*whole));
  // Counts that the target never gave are not made up for a client that may bill by them.
  if (!context.stream) return reply["usage"] ? std::move(whole) : std::nullopt;
  return as_stream(reply, context.wants_usage());
}

}  // namespace tokenpace::gateway::cache
