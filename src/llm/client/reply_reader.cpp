#include "llm/client/reply_reader.h"

#include <fmt/format.h>

#include "base/text.h"
#include "llm/client/output_reader.h"
#include "llm/client/redaction.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/server_error.h"

namespace tokenpace::llm {
namespace {

constexpr std::size_t max_label_bytes = 200;
constexpr std::string_view think_closing = "</think>";

std::string too_large(std::string_view what, std::size_t limit) {
  return fmt::format("{} is over the limit of {} MiB", what, limit >> 20U);
}

// In milliseconds or dollars. Larger values are never real, and their sums would overflow.
std::optional<double> believable(std::optional<double> figure) {
  return figure <= 1e9 ? figure : std::nullopt;
}

}  // namespace

ReplyReader::ReplyReader() = default;
ReplyReader::ReplyReader(ReplyReader&& other) noexcept = default;
ReplyReader& ReplyReader::operator=(ReplyReader&& other) noexcept = default;
ReplyReader::~ReplyReader() = default;

ReplyReader::ReplyReader(Expected expected) : expected_(std::move(expected)) {
  if (dialect_of(expected_.api).read_whole == nullptr) return;
  output_ = std::make_unique<OutputReader>(
      expected_.api,
      Asked{expected_.target, expected_.items, expected_.keep_text, expected_.relayed},
      expected_.playback);
}

void ReplyReader::read_output_head(const Headers& headers) {
  const OutputReader::Body body = output_->read_head(headers, facts_);
  shape_ = body == OutputReader::Body::whole ? Shape::whole : Shape::events;
  if (body == OutputReader::Body::audio) shape_ = Shape::audio;
}

void ReplyReader::read_output(std::string_view bytes, const Arrival& arrival) {
  if (shape_ == Shape::audio) {
    output_->read_audio(bytes, arrival);
    broken_ = output_->problem();
    if (output_->began()) clock_.observe({.media = true}, arrival);
    return;
  }
  output_->hold(bytes, whole_);
  arrival_ = arrival;
  if (whole_.size() > max_event_bytes)
    broken_ = too_large("a reply that does not stream", max_event_bytes);
}

void ReplyReader::list_hot_memory(PrefetchList& list) const {
  list.add(*this);
  clock_.list_hot_memory(list);
}

void ReplyReader::read_head(int status, const Headers& headers) {
  http_status_ = status;
  if (expected_.with_quota || status / 100 != 2) quota_ = read_quota(headers, wall_now());
  const std::string_view location = find_header(headers, "location");
  location_ = location.substr(0, location.find('?'));
  const std::string encoding = lower(find_header(headers, "content-encoding"));
  if (status / 100 != 2) {
    shape_ = Shape::whole;
  } else if (!encoding.empty() && encoding != "identity") {
    encoding_ = encoding;
    broken_ = "the reply is compressed, although that was declined";
  } else if (output_) {
    read_output_head(headers);
  } else if (contains(lower(find_header(headers, "content-type")), "event-stream")) {
    shape_ = Shape::events;
  }
}

void ReplyReader::read_body(std::string_view bytes, const Arrival& arrival) {
  if (output_ && body_bytes_ == 0) arrival_ = arrival;  // a service's reply may have no body
  if (broken_ || bytes.empty()) return;
  body_bytes_ += bytes.size();
  if (shape_ == Shape::unknown) {
    const std::string_view start = trim(bytes);
    if (start.empty()) return;
    // Space that came in a read of its own is dropped too.
    bytes.remove_prefix(start.data() - bytes.data());
    shape_ = start[0] == '{' || start[0] == '[' || start[0] == '<' ? Shape::whole : Shape::events;
    if (start[0] == '{' && expected_.stream && dialect_of(expected_.api).json_lines)
      shape_ = Shape::lines;
    if (start[0] == '[' && expected_.stream && !dialect_of(expected_.api).stream_query.empty())
      shape_ = Shape::array;
  }
  if (body_bytes_ > max_reply_bytes) {
    broken_ = too_large("the reply", max_reply_bytes);
  } else if (output_ && shape_ != Shape::events && http_status_ / 100 == 2) {
    read_output(bytes, arrival);
  } else if (shape_ != Shape::whole) {
    read_events(bytes, arrival);
  } else if (whole_.size() + bytes.size() <=
             (http_status_ / 100 == 2 ? max_event_bytes : max_error_bytes)) {
    whole_ += bytes;
    arrival_ = arrival;
  } else {
    broken_ = too_large("a reply that does not stream", max_event_bytes);
  }
}

sse::Step ReplyReader::next_event(std::string_view& bytes) {
  if (shape_ == Shape::events) return events_.next(bytes);
  return shape_ == Shape::lines ? lines_.next(bytes) : items_.next(bytes);
}

void ReplyReader::read_events(std::string_view bytes, const Arrival& arrival) {
  arrival_ = arrival;
  while (!facts_.end_marker && !broken_) {
    const sse::Step step = next_event(bytes);
    if (const auto* event = std::get_if<sse::Event>(&step)) {
      read_event(*event);
      continue;
    }
    if (std::holds_alternative<sse::TooLarge>(step))
      broken_ = too_large("an event", max_event_bytes);
    break;
  }
  if (events_.has_partial_event() || lines_.has_partial_event() || items_.has_partial_event())
    clock_.observe_remainder(arrival);
}

void ReplyReader::read_event(const sse::Event& event) {
  decode(expected_.api, event, facts_, delta_);
  if (facts_.error && error_event_.empty()) error_event_ = event.data;
  if (expected_.keep_text && text_.size() < max_event_bytes) text_ += delta_.text;
  if (output_) {
    output_->read_event(delta_, facts_, arrival_);
    broken_ = output_->problem();
    delta_.media = !delta_.audio.empty() || facts_.transcript ||
                   (expected_.relayed && !concluded() && output_->only_unknown_events());
  }
  clock_.observe(delta_, arrival_);
  if (!facts_.finish_reason.empty()) clock_.finish();
  if (expected_.on_event) expected_.on_event(event.data);
}

void ReplyReader::read_end() {
  if (broken_ || http_status_ / 100 != 2 || facts_.end_marker) return;
  if (shape_ == Shape::audio) {
    facts_.end_marker = true;
    return;
  }
  if (shape_ == Shape::whole && output_) {
    output_->read_whole(whole_, arrival_, facts_);
    if (facts_.error) error_event_ = whole_;
    if (output_->began()) clock_.observe({.media = true}, arrival_);
    return;
  }
  if (shape_ == Shape::whole) {
    read_event({.data = whole_});
    facts_.end_marker = true;
    return;
  }
  // Half an event means that the stream was truncated, not malformed.
  const std::int64_t malformed = facts_.malformed_events;
  const sse::Step last = shape_ == Shape::lines ? lines_.finish() : events_.finish();
  if (const auto* event = std::get_if<sse::Event>(&last)) read_event(*event);
  // Some servers end a stream with a bare JSON error.
  if (contains(events_.stray_text(), "\"error\"")) read_event({.data = events_.stray_text()});
  facts_.malformed_events = malformed;
  if (output_ && !facts_.finish_reason.empty()) output_->read_end(facts_);
}

bool ReplyReader::any_output() const {
  return output_ ? output_->any_output() : clock_.any_output();
}

std::optional<ReplyReader::Failure> ReplyReader::output_failure() const {
  if (const ReplyProblem& problem = output_->problem())
    return Failure{Status::protocol_error, *problem};
  // There is no telling which of an unknown API's events is its last.
  const bool may_be_whole = output_->only_unknown_events() && !mid_event();
  if (!facts_.end_marker && facts_.finish_reason.empty() && !may_be_whole)
    return Failure{Status::truncated, "the stream ended before its last event"};
  if (output_->lack().empty()) return std::nullopt;
  return Failure{Status::empty, std::string(output_->lack())};
}

std::optional<ReplyReader::Failure> ReplyReader::failure(const std::optional<Cut>& cut) const {
  if (http_status_ != 0 && http_status_ / 100 != 2) {
    const std::string said = location_.empty() ? error_message(whole_) : "moved to " + location_;
    const std::string status = fmt::format("HTTP {}", http_status_);
    return Failure{http_status_ == 429 ? Status::rate_limited : Status::http_error,
                   said.empty() ? status : status + ": " + said,
                   status + safe_details(whole_, said)};
  }
  if (!encoding_.empty()) {
    return Failure{Status::protocol_error,
                   "the reply is compressed (" + encoding_ + "), although that was declined",
                   broken_};
  }
  if (broken_) return Failure{Status::protocol_error, *broken_};
  if (facts_.error == "")
    return Failure{Status::stream_error, "the server sent an error with no text"};
  if (facts_.error) {
    return Failure{Status::stream_error, *facts_.error,
                   "the server sent an error" + safe_details(error_event_, *facts_.error)};
  }
  if (cut && !facts_.end_marker) return Failure{cut->status, cut->message};
  if (output_) return output_failure();
  if (shape_ == Shape::array && !items_.closed())
    return Failure{Status::truncated, "the stream ended before its array did"};
  if (clock_.any_token()) {
    if (facts_.end_marker || !facts_.finish_reason.empty()) return std::nullopt;
    return Failure{Status::truncated, "the stream ended with no finish reason or end marker"};
  }
  const std::string not_the_api =
      fmt::format("the reply is not one of the {} API", name_of(expected_.api));
  if (shape_ == Shape::whole && facts_.finish_reason.empty() && !facts_.output_tokens) {
    const std::string said = error_message(whole_);
    return Failure{Status::protocol_error, not_the_api + ": " + said,
                   not_the_api + safe_details(whole_, said)};
  }
  if (facts_.malformed_events > 0 || (!events_.stray_text().empty() && !facts_.end_marker)) {
    return Failure{Status::protocol_error, not_the_api + ": it holds no JSON events"};
  }
  return Failure{Status::empty, "the reply held no token"};
}

std::string ReplyReader::text() const {
  if (output_) return output_->content().text;
  const std::size_t at = text_.find(think_closing);
  return at == std::string::npos ? text_
                                 : std::string(trim(text_.substr(at + think_closing.size())));
}

std::string_view ReplyReader::answer_from(std::size_t from) const {
  if (!any_output()) return {};
  std::string_view answer = output_ ? output_->content().text : text_;
  if (const std::size_t at =
          clock_.saw_reasoning() ? answer.find(think_closing) : std::string::npos;
      at != std::string::npos)
    answer.remove_prefix(at + think_closing.size());
  return answer.substr(std::min(from, answer.size()));
}

ReplyContent ReplyReader::content() const {
  return output_ ? output_->content() : ReplyContent{.text = text()};
}

QuotaReport ReplyReader::fill(Record& record, const Context& context) const {
  const auto safe = [&](std::string_view text, std::size_t limit) -> std::optional<std::string> {
    if (text.empty()) return std::nullopt;
    return printable(redact(text, context.secrets), limit);
  };
  if (const auto failed = failure(context.cut)) {
    record.status = failed->status;
    record.error = safe(failed->message, context.max_message_bytes);
    record.safe_error = safe(failed->safe_message.value_or(""), context.max_message_bytes);
  }
  if (http_status_ != 0) record.http_status = http_status_;
  record.response_id =
      safe(output_ && facts_.id.empty() ? output_->request_id() : facts_.id, max_label_bytes);
  record.finish_reason = safe(facts_.finish_reason, max_label_bytes);
  record.model = safe(facts_.model, max_label_bytes);
  record.malformed_events = facts_.malformed_events;
  record.server_queue_ms = believable(facts_.queue_ms);
  record.server_prefill_ms = believable(facts_.prefill_ms);
  record.server_load_ms = believable(facts_.load_ms);
  record.server_decode_ms = believable(facts_.decode_ms);
  record.cost_usd = believable(facts_.cost_usd);
  record.billing = facts_.billing;
  if (output_) {
    output_->fill(record, facts_, context.start, context.start_slack);
  } else {
    clock_.fill(record, facts_, context.start, context.start_slack);
  }
  QuotaReport quota = quota_;
  if (http_status_ / 100 == 4) record.quota = read_refusal(http_status_, whole_, quota);
  return quota;
}

std::string text_of(Api api, std::string_view reply, bool stream) {
  if (contains_any(reply, {"\"tool_use\"", "\"arguments\"", "\"functionCall\""})) return {};
  ReplyReader reader({.api = api, .stream = stream, .keep_text = true, .with_quota = false});
  reader.read_head(200, {});
  reader.read_body(reply, Arrival::exactly(now()));
  reader.read_end();
  return reader.text();
}

}  // namespace tokenpace::llm
