#include "llm/client/http_call.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "audio/clip.h"
#include "base/units.h"
#include "llm/dialect/parts.h"

namespace tokenpace::llm {
namespace {

// After its end marker, a reply gets this long to end cleanly and free its connection.
constexpr Duration closing_grace = 250ms;
constexpr std::size_t max_stored_error_bytes = 500;

std::optional<double> to_optional_ms(std::optional<Duration> duration) {
  return duration ? std::optional(to_ms(*duration)) : std::nullopt;
}

// A request is built ahead of time, with the key of that time.
void replace_header(std::string& request, const Header& header) {
  const std::string_view head = std::string_view(request).substr(0, request.find("\r\n\r\n"));
  const std::size_t line = head.find("\r\n" + header.name + ": ");
  if (line == std::string_view::npos) return;
  const std::size_t value = line + header.name.size() + 4;
  request.replace(value, request.find('\r', value) - value, header.value);
}

std::optional<std::size_t> items_in(const Chat* input, Api api) {
  if (input == nullptr) return std::nullopt;
  if (api == Api::rerank) return input->documents.size();
  if (api == Api::openai_embeddings) return std::max<std::size_t>(input->documents.size(), 1);
  return std::nullopt;
}

void fill_input(Record& record, const Chat& input, Api api) {
  if (api == Api::openai_speech) record.input_characters = count_characters(last_text(input));
  if (api == Api::openai_transcriptions && input.speech)
    record.input_audio_ms = to_ms(input.speech->duration());
}

}  // namespace

Status status_of(net::Fault fault, bool replied) {
  if (fault == net::Fault::malformed) return Status::protocol_error;
  return replied ? Status::truncated : Status::connect_error;
}

void fill_connection(Record& record, const net::SendTimes& sent) {
  if (sent.connected) {
    record.connection = sent.reused ? ConnectionUse::reused : ConnectionUse::opened;
    record.http_version = sent.http2 ? "2" : "1.1";
  }
  record.redialed = sent.redialed;
  record.dns_ms = to_optional_ms(sent.setup.dns);
  record.connect_ms = to_optional_ms(sent.setup.connect);
  record.tls_ms = to_optional_ms(sent.setup.tls);
  record.rtt_ms = to_optional_ms(sent.round_trip);
}

HttpCall::HttpCall(net::Pool& pool, const CallSettings& settings, Callback on_done)
    : Call(settings, std::move(on_done)),
      exchange_(pool, *this),
      timer_(pool.loop(), [this] { check_time(); }) {}

void HttpCall::start(std::string request, const Start& start) {
  reader_ = ReplyReader({.api = settings_.api,
                         .stream = settings_.stream,
                         .keep_text = start.keep_text || start.on_text,
                         .target = settings_.target,
                         .items = items_in(start.input.get(), settings_.api),
                         .playback = start.playback});
  start_ = start;
  request_bytes_ = request.size();
  passed_bytes_ = 0;
  active_ = true;
  replied_ = relaxed_ = concluded_ = false;
  if (settings_.key_command) key_ = settings_.key_command->key();
  if (key_) replace_header(request, key_->header);
  exchange_.start(std::move(request));
  heard_at_ = exchange_.send_times().at;
  if (active_) set_timer();
  report_progress();
}

Instant HttpCall::began() const { return start_.waiting_since.value_or(exchange_.send_times().at); }

void HttpCall::cancel() {
  if (active_) finish(Cut{Status::cancelled, "stopped before the reply ended"}, now());
}

CallProgress HttpCall::progress() const {
  const TokenClock& clock = reader_.clock();
  return {.sent_at = began(),
          .last_token_at = clock.any_token() ? std::optional(clock.last_token_at()) : std::nullopt,
          .any_output = reader_.any_output(),
          .over = !active_ || concluded_};
}

void HttpCall::report_progress() const {
  if (settings_.on_progress) settings_.on_progress(progress());
}

void HttpCall::pass_on_text(Instant at) {
  if (!start_.on_text || reader_.facts().error) return;
  if (start_.awaits_reasoning && !reader_.clock().saw_reasoning()) return;
  const std::string_view more = reader_.answer_from(passed_bytes_);
  passed_bytes_ += more.size();
  if (!more.empty()) start_.on_text(more, at);
}

// A server that is too busy to read also slows an upload, and that is part of the wait. So only as
// much is left out as the quickest upload shows to be the network's.
Duration HttpCall::upload_time() const {
  if (!settings_.quickest_upload || !replied_) return {};
  const auto took = static_cast<double>(exchange_.send_times().upload.count());
  const auto bytes = static_cast<double>(request_bytes_);
  std::atomic<double>& quickest = *settings_.quickest_upload;
  if (reader_.any_output() && took / bytes < quickest) quickest = took / bytes;
  constexpr double jitter = 1.25;
  return Duration(std::llround(std::min(took, jitter * quickest * bytes)));
}

void HttpCall::set_timer() {
  const Instant deadline = began() + settings_.timeout;
  const auto& silence = settings_.silence_timeout;
  timer_.set(silence ? std::min(deadline, heard_at_ + *silence) : deadline);
}

void HttpCall::check_time() {
  const Instant at = now();
  const auto& silence = settings_.silence_timeout;
  if (concluded_) {
    finish(std::nullopt, at);
  } else if (at >= began() + settings_.timeout) {
    const char* first =
        operation_of(settings_.api) == Operation::generation ? "no token" : "no reply";
    const std::string what = reader_.clock().any_token() ? "no end to the reply" : first;
    finish(Cut{Status::timeout, what + " within " + format_duration(settings_.timeout)}, at);
  } else if (silence && at >= heard_at_ + *silence) {
    finish(Cut{Status::timeout, "nothing from the server for " + format_duration(*silence)}, at);
  } else {
    set_timer();
  }
}

void HttpCall::list_hot_memory(PrefetchList& list) const {
  list.add_between(start_, concluded_);
  list.add(static_cast<const Call&>(*this));
  reader_.list_hot_memory(list);
}

void HttpCall::on_head(const net::HttpHead& head, const Arrival& arrival) {
  replied_ = true;
  replied_at_ = arrival.at;
  reader_.read_head(head.status, head.headers);
  reader_.read_body({}, arrival);
  if (reader_.broken()) finish(std::nullopt, arrival.at);
}

void HttpCall::on_body(std::string_view bytes, const Arrival& arrival) {
  heard_at_ = arrival.at;
  reader_.read_body(bytes, arrival);
  if (reader_.broken()) {
    finish(std::nullopt, arrival.at);
    return;
  }
  if (!relaxed_ && reader_.any_output()) {
    relaxed_ = true;
    exchange_.relax();
  }
  if (!concluded_ && reader_.concluded()) {
    concluded_ = true;
    timer_.set(now() + closing_grace);
  }
  report_progress();
  pass_on_text(arrival.at);
}

void HttpCall::on_end(const Arrival& arrival) {
  reader_.read_end();
  pass_on_text(arrival.at);
  if (active_) finish(std::nullopt, arrival.at);
}

void HttpCall::on_fault(net::Fault fault, const std::string& message) {
  finish(Cut{status_of(fault, replied_), message}, now());
}

void HttpCall::finish(std::optional<Cut> cut, Instant ended_at) {
  active_ = false;
  timer_.cancel();
  exchange_.cancel();
  report_progress();
  const net::SendTimes& sent = exchange_.send_times();
  ended_at = std::max(ended_at, sent.at);

  ReplyContent content = reader_.content();
  Outcome outcome{.replied_at = replied_ ? replied_at_ : ended_at,
                  .ended_at = ended_at,
                  .text = std::move(content.text),
                  .embedding = std::move(content.embedding),
                  .documents = std::move(content.documents),
                  .ranking = std::move(content.ranking)};
  Record& record = outcome.record;
  record.scheduled_at = settings_.epoch.date(start_.scheduled_at);
  record.started_at = settings_.epoch.date(began());
  record.duration_ms = to_ms(ended_at - began());
  record.send_lag_ms = to_ms(std::max(began() - start_.scheduled_at, Duration{}));
  if (start_.waiting_since) record.cap_wait_ms = to_ms(sent.at - began());
  fill_connection(record, sent);
  std::vector<std::string> with_key;
  if (key_) {
    with_key = key_->secrets;
    std::ranges::copy(settings_.secrets, std::back_inserter(with_key));
  }
  outcome.quota =
      reader_.fill(record, {.start = began() + upload_time(),
                            .start_slack = start_.waiting_since ? Duration{} : sent.at_slack,
                            .cut = std::move(cut),
                            .secrets = key_ ? with_key : settings_.secrets,
                            .max_message_bytes = max_stored_error_bytes});
  if (start_.input) fill_input(record, *start_.input, settings_.api);
  if (key_ && record.http_status == 401) settings_.key_command->note_refused(*key_);
  outcome.reasoned = reader_.clock().saw_reasoning() || reader_.facts().reasons_unseen ||
                     record.reasoning_tokens > 0;
  on_done_(std::move(outcome));
}

}  // namespace tokenpace::llm
