#include "gateway/proxy/upstream_request.h"

#include <fmt/format.h>

#include <algorithm>

#include "gateway/proxy/client_stream.h"
#include "gateway/proxy/request_id.h"
#include "llm/client/http_call.h"

namespace tokenpace::gateway {
namespace {

// Uses one star per byte, so that a Content-Length that has been sent stays right.
void mask(std::string& text, std::size_t from, std::span<const std::string> secrets) {
  for (const std::string& secret : secrets) {
    for (std::size_t at = from; (at = text.find(secret, at)) != std::string::npos;
         at += secret.size())
      text.replace(at, secret.size(), secret.size(), '*');
  }
}

// Headers about the target's own address or session would be wrong for the gateway's.
bool is_kept_back(std::string_view name, bool rewritten) {
  constexpr std::array<std::string_view, 6> starts{
      ":", "set-cookie", "alt-svc", "strict-transport", "access-control-", "x-tokenpace-"};
  return std::ranges::any_of(
             starts, [&](std::string_view start) { return begins_ignoring_case(name, start); }) ||
         is_credential_header(name) || equals_ignoring_case(name, net::request_id_header) ||
         (rewritten && begins_ignoring_case(name, "content-"));
}

std::string lines_of(const Headers& headers, const Upstream& upstream, bool rewritten,
                     bool accepted) {
  const std::string_view connection = find_header(headers, "connection");
  std::string lines;
  lines.reserve(384);
  for (const auto& [name, value] : headers) {
    if (!is_hop_by_hop(name, connection) && !is_kept_back(name, rewritten))
      net::append_header(lines, name, value);
  }
  mask(lines, 0, accepted ? upstream.long_secrets : upstream.target.secrets);
  return lines;
}

// Just past the last blank line at or after `from`; 0 where there is none.
std::size_t end_of_events(std::string_view text, std::size_t from) {
  std::size_t end = 0;
  for (const std::string_view blank : {"\n\n", "\n\r\n", "\r\r"}) {
    const std::size_t at = text.substr(from).rfind(blank);
    if (at != std::string_view::npos) end = std::max(end, from + at + blank.size());
  }
  return end;
}

// Inside a string the quotes would be escaped.
void set_cached_tokens(std::string& text, std::size_t from, std::int64_t tokens) {
  constexpr std::string_view name = "\"cached_tokens\":";
  for (std::size_t at = from; (at = text.find(name, at)) != std::string::npos;) {
    at = std::min(text.find_first_not_of(' ', at + name.size()), text.size());
    const std::size_t end = std::min(text.find_first_not_of("0123456789", at), text.size());
    if (end > at) text.replace(at, end - at, std::to_string(tokens));
  }
}

std::string without_usage_event(std::string_view events) {
  const std::size_t usage = events.rfind("\"usage\"");
  if (usage == std::string_view::npos) return std::string(events);
  const std::size_t start = end_of_events(events.substr(0, usage), 0);
  const std::size_t line_end = std::min(events.find_first_of("\r\n", usage), events.size());
  const std::string_view line = events.substr(start, line_end - start);
  const JsonObject event = scan_object(line.substr(std::min(line.find('{'), line.size())));
  if (!event["usage"] || !event["choices"].items().empty()) return std::string(events);
  return std::string(events.substr(0, start))
      .append(events.substr(std::min(events.find_first_not_of("\r\n", line_end), events.size())));
}

llm::ReplyReader::Expected expected_reply(const RequestContext& context, const Upstream& upstream,
                                          const Outbound& outbound) {
  if (context.generates() || !context.is_call())
    return {.api = outbound.api, .stream = outbound.stream, .with_quota = false};
  const std::optional<int> rate =
      context.input.sample_rate ? context.input.sample_rate : upstream.target.sample_rate;
  return {.api = *context.endpoint.call,
          .with_quota = false,
          .relayed = llm::Relayed{context.input.wants_pcm, rate.value_or(llm::Relayed::openai_rate),
                                  context.input.has_words}};
}

std::string echoes_of(const RequestContext& context) {
  std::string echoes;
  JsonWriter json(echoes);
  json.begin_object();
  for (const std::string_view name : context.dialect.client.echoed) {
    if (!name.empty() && context.body[name])
      json.key(name).raw(on_one_line(context.body[name].raw()));
  }
  json.end_object();
  return echoes;
}

}  // namespace

Problem problem_of(const Record& record) {
  const std::string said = record.error.value_or("");
  int status = record.status == Status::timeout ? 504 : 502;
  if (record.http_status >= 400) status = static_cast<int>(*record.http_status);
  if (record.status == Status::cancelled || contains(lower(said), "overloaded")) status = 503;
  return {status, "upstream_" + std::string(name_of(record.status)),
          fmt::format("{}: {}", record.target, said)};
}

UpstreamRequest::UpstreamRequest(Owner& owner, const RequestContext& context,
                                 const Upstream& upstream, Outbound&& outbound)
    : owner_(owner),
      context_(context),
      upstream_(upstream),
      outbound_(std::move(outbound)),
      reader_(expected_reply(context, upstream, outbound_)),
      exchange_(context.worker_config->transports[upstream.index]->open(*this)),
      memory_(context.request.memory.another()),
      unsent_request_(memory_.another()),
      opaque_(!context.is_call() ||
              (context.generates() && !outbound_.stream && context.body["background"].is_true())) {
  if (outbound_.api != context.api && !outbound_.as_it_comes) {
    const std::int64_t created = wall_now().time_since_epoch() / 1s;
    translator_ = std::make_unique<translate::ReplyTranslator>(
        outbound_.api, context.api,
        llm::Envelope{.id = fmt::format("tokenpace-{:x}", fresh_seed()),
                      .model = std::string(model_for(context, upstream)),
                      .created = created,
                      .stream = outbound_.stream,
                      .with_usage = context.wants_usage(),
                      .echoes = echoes_of(context)},
        std::move(outbound_.tool_changes));
    if (framing_of(context) == llm::Framing::array) array_.emplace();
    const auto translate = [this](std::string_view event) {
      const std::size_t from = output.size();
      translator_->read(event, reader_.facts(), output);
      if (array_) array_->reframe(output, from);
      mask_output(from);
    };
    reader_ = llm::ReplyReader({.api = outbound_.api,
                                .stream = outbound_.stream,
                                .with_quota = false,
                                .on_event = translate});
  }
  if (!outbound_.request.empty()) exchange_->start(std::exchange(outbound_.request, {}));
}

void UpstreamRequest::list_hot_memory(PrefetchList& list) const {
  list.add_between(*this, cached_at_side);
  list.add_between(outbound_, array_);
  list.add_between(exchange_, done_);
  list.add(output.data(), std::min(output.capacity(), net::usual_event_bytes));
  list.add(context_.created);
  reader_.list_hot_memory(list);
  owner_.list_hot_memory(list);
}

void UpstreamRequest::on_head(const net::HttpHead& head, const Arrival& arrival) {
  heard_at_ = arrival.at;
  status = head.status;
  // A target may answer before it has read the request, whose own reservation is about to end.
  unsent_request_.resize(exchange_->held_bytes());
  const std::string_view coding = find_header(head.headers, "content-encoding");
  compressed_ = !coding.empty() && !equals_ignoring_case(coding, "identity");
  lines =
      lines_of(head.headers, upstream_, translator_ || (compressed_ && !accepted()), accepted());
  if (outbound_.key) mask(lines, 0, outbound_.key->secrets);
  std::string own_id(find_header(head.headers, net::request_id_header));
  if (own_id.empty()) own_id = find_header(head.headers, anthropic_id_header);
  mask(own_id, 0, accepted() ? upstream_.long_secrets : upstream_.target.secrets);
  if (outbound_.key) mask(own_id, 0, outbound_.key->secrets);
  if (pass_on_request_id(lines, own_id, context_.request.head)) request_id = std::move(own_id);
  opaque_ = accepted() && !translator_ && (opaque_ || compressed_);
  if (opaque_) {
    length = head.content_length;
    flowing_ = !context_.is_call() || outbound_.stream;
    return;
  }
  reader_.read_head(status, head.headers);
  flowing_ = reader_.in_events() && outbound_.stream;
  if (!translator_) return;
  net::append_header(lines, "Content-Type",
                     llm::content_type_of(accepted() ? framing_of(context_) : llm::Framing::whole));
}

// What has arrived and cannot be forwarded yet is held three times: raw, parsed, and as it will be
// sent. The reader's buffers do not shrink.
bool UpstreamRequest::reserve_for(std::size_t more_bytes) {
  if (opaque_ && flowing_) return true;
  if (flowing_ && !translator_) unpassed_bytes_ = held_.size() + output.size();
  if (flowing_ && translator_ && !reader_.mid_event()) unpassed_bytes_ = output.size();
  unpassed_bytes_ = std::min(unpassed_bytes_ + more_bytes, most_held_bytes);
  most_unpassed_bytes_ = std::max(most_unpassed_bytes_, unpassed_bytes_);
  return memory_.try_resize(3 * most_unpassed_bytes_, net::MemoryBudget::Use::reply);
}

void UpstreamRequest::on_body(std::string_view bytes, const Arrival& arrival) {
  if (done_) return;
  heard_at_ = arrival.at;
  has_content_ = has_content_ || bytes.find_first_not_of(" \t\r\n") != std::string_view::npos;
  const bool fits = reserve_for(bytes.size());
  if (accepted() && !flowing_ && !translator_ &&
      (!fits || held_.size() + bytes.size() > most_held_bytes)) {
    opaque_ = flowing_ = true;
    pass(std::exchange(held_, {}));
  } else if (!fits) {
    conclude(llm::Cut{Status::cancelled, "the gateway has no memory to spare for this reply"});
    owner_.on_done(*this);
    return;
  }
  if (!opaque_) {
    reader_.read_body(bytes, arrival);
    flowing_ = reader_.in_events() && outbound_.stream;
  }
  if (translator_ && accepted()) return;
  if (in_events()) {
    pass_events(bytes);
  } else if (flowing_) {
    pass(bytes);
  } else if (held_.size() <= most_held_bytes) {
    held_ += bytes;
  }
}

// Only whole events are forwarded, so that an error event can always follow them.
void UpstreamRequest::pass_events(std::string_view bytes) {
  if (held_.empty() && !reader_.mid_event()) {
    pass(bytes);
    return;
  }
  const std::size_t searched = held_.size() - std::min<std::size_t>(held_.size(), 2);
  held_ += bytes;
  std::size_t end = held_.size();
  if (reader_.mid_event())
    end = reader_.pending_bytes() > 0 ? end - std::min(end, reader_.pending_bytes())
                                      : end_of_events(held_, searched);
  pass(std::string_view(held_).substr(0, end));
  held_.erase(0, end);
}

void UpstreamRequest::pass(std::string_view bytes) {
  const std::size_t from = output.size();
  if (outbound_.added_usage && reader_.facts().input_tokens) {
    output += without_usage_event(bytes);
  } else {
    output += bytes;
  }
  if (cached_at_side && !opaque_) set_cached_tokens(output, from, *cached_at_side);
  mask_output(from, reports_error());
}

void UpstreamRequest::mask_output(std::size_t from, bool of_an_error) {
  if (outbound_.key) mask(output, from, outbound_.key->secrets);
  mask(output, from, of_an_error ? upstream_.target.secrets : upstream_.long_secrets);
}

std::string UpstreamRequest::without_secrets(std::string_view text) const {
  const std::vector<std::string>& secrets = upstream_.target.secrets;
  return outbound_.key ? redact(redact(text, outbound_.key->secrets), secrets)
                       : redact(text, secrets);
}

llm::ReplyFacts UpstreamRequest::facts_to_tell() const {
  llm::ReplyFacts facts = reader_.facts();
  if (cached_at_side) facts.cached_tokens = cached_at_side;
  return facts;
}

void UpstreamRequest::on_lull() {
  if (reader_.broken() && accepted() && !opaque_) {
    conclude(std::nullopt);
    owner_.on_done(*this);
  } else if (flowing_) {
    owner_.on_progress(*this);
  } else if (accepted() && !has_content_ && !compressed_) {
    owner_.on_keepalive(*this);
  }
}

void UpstreamRequest::on_end(const Arrival& arrival) {
  heard_at_ = arrival.at;
  if (!opaque_) reader_.read_end();
  conclude(std::nullopt);
  owner_.on_done(*this);
}

void UpstreamRequest::on_fault(net::Fault fault, const std::string& message) {
  conclude(llm::Cut{llm::status_of(fault, status != 0), message});
  owner_.on_done(*this);
}

void UpstreamRequest::cut(llm::Cut why) {
  if (!done_) conclude(std::move(why));
}

void UpstreamRequest::conclude(const std::optional<llm::Cut>& cut) {
  done_ = true;
  exchange_->cancel();
  fill_record(cut);
  if (status == 0) {
    problem = problem_of(record);
  } else if (accepted()) {
    finish_reply(cut.has_value());
  } else {
    finish_refusal();
  }
}

void UpstreamRequest::fill_record(const std::optional<llm::Cut>& cut) {
  const Instant start = context_.request.at;
  record.target = upstream_.target.name;
  record.region = upstream_.target.region;
  llm::fill_connection(record, exchange_->send_times());
  if (!opaque_) {
    std::vector<std::string> secrets;
    if (outbound_.key) secrets = outbound_.key->secrets;
    if (outbound_.client_credential && (!accepted() || reports_error())) {
      // Removing a placeholder such as "none" would garble ordinary words.
      const std::string_view credential = credential_in(context_.request.head.headers);
      if (credential.size() >= shortest_real_key) secrets.emplace_back(credential);
    }
    if (!secrets.empty()) std::ranges::copy(upstream_.target.secrets, std::back_inserter(secrets));
    retry_after =
        reader_
            .fill(record, {.start = start,
                           .cut = cut,
                           .secrets = secrets.empty() ? upstream_.target.secrets : secrets})
            .retry_after;
    record.read_lag_ms.reset();
    if (cached_at_side) {
      record.cached_tokens = cached_at_side;
      record.cache = cache_state(record.input_tokens, record.cached_tokens);
    }
    // Audio or a picture is an answer, although it holds no token that can be timed.
    const bool answered =
        context_.generates() &&
        record.output_tokens.value_or(0) > record.reasoning_tokens.value_or(0) + 1 &&
        (record.finish_reason == "stop" || record.finish_reason == "completed");
    if (record.status != Status::empty || !answered) return;
    record.status = Status::ok;
    record.error.reset();
    time_as_a_whole();
    return;
  }
  if (status != 0) record.http_status = status;
  if (cut) {
    if (flowing_) record.untimed = true;
    record.status = cut->status;
    record.error = printable(without_secrets(cut->message));
    return;
  }
  const JsonObject reply = scan_object(held_);
  time_as_a_whole();
  if (outbound_.stream) record.untimed = true;
  record.input_tokens = reply["usage"]["prompt_tokens"].count();
  if (reply["id"].is_string()) record.response_id = printable(reply["id"].text(), 200);
}

void UpstreamRequest::time_as_a_whole() {
  record.total_ms = to_ms(heard_at_ - context_.request.at);
  if (!outbound_.stream) record.ttft_ms = record.ttfo_ms = record.total_ms;
}

void UpstreamRequest::finish_refusal() {
  if (status == 401 && outbound_.key) upstream_.target.key_command->note_refused(*outbound_.key);
  error_cause = cause_of_error(status, held_, context_.request.body);
  if (error_cause == ErrorCause::request) record.quota.reset();
  if (!translator_ && !compressed_) {
    output = without_secrets(held_);
    return;
  }
  if (!translator_) lines += "Content-Type: application/json\r\n";
  output = llm::error_body(
      context_.api, {status, "upstream_error",
                     compressed_ ? fmt::format("HTTP {}", status) : record.error.value_or("")});
}

void UpstreamRequest::finish_translation() {
  const std::size_t from = output.size();
  if (!translator_->failure(reader_.facts()))
    translator_->end(facts_to_tell(),
                     {tokens_in(context_.survey.bytes), reader_.clock().estimated_tokens()},
                     output);
  if (array_) array_->reframe(output, from);
  mask_output(0);
  if (const auto failure = translator_->failure(reader_.facts())) {
    record.status = Status::stream_error;
    record.error = without_secrets(*failure);
    record.safe_error = "the reply could not be translated as a success";
    problem = problem_of(record);
    return;
  }
  if (array_) array_->close(output);
  if (outbound_.on_translated_end) outbound_.on_translated_end(output);
}

void UpstreamRequest::finish_reply(bool was_cut) {
  const llm::ReplyFacts& facts = reader_.facts();
  if (facts.prompt_blocked && !has_token()) error_cause = ErrorCause::declined;
  const bool whole =
      record.status == Status::ok ||
      (record.status == Status::empty && (facts.end_marker || !facts.finish_reason.empty()));
  if (translator_ && whole) {
    finish_translation();
  } else if (translator_ ||
             (!whole && (in_events() ? !facts.error : was_cut || reader_.broken()))) {
    problem = problem_of(record);
    // A client would retry a 502, and be blocked again.
    if (error_cause == ErrorCause::declined) problem = {400, "content_filter", problem->message};
  } else {
    pass(held_);
  }
  std::string().swap(held_);
}

}  // namespace tokenpace::gateway
