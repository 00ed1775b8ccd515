#include "net/exchange.h"

#include <utility>

namespace tokenpace::net {

Exchange::Exchange(Pool& pool, Listener& listener)
    : pool_(pool), listener_(listener), parser_(HttpParser::Kind::response, *this) {}

void Exchange::start(std::string request) {
  request_ = std::move(request);
  parser_.reset(request_.starts_with("HEAD "));
  active_ = true;
  replied_ = false;
  refusals_ = 0;
  Pool::Lease lease = pool_.begin_use();
  used_before_ = lease.used_before;
  send_times_ = {.at = now(), .reused = static_cast<bool>(lease)};
  if (lease) {
    send_times_.at = send(std::move(lease));
    send_times_.at_slack = now() - send_times_.at;
  } else {
    wait_for_connection();
  }
}

void Exchange::wait_for_connection() {
  waiting_ = pool_.wait([this](Pool::Lease lease) {
    waiting_.reset();
    send_times_.setup = lease.times;
    if (lease) {
      send(std::move(lease));
    } else {
      fail(Fault::cannot_connect, lease.error);
    }
  });
}

void Exchange::redial() {
  if (std::exchange(used_before_, false)) pool_.note(Pool::Sign::closed_unannounced);
  Stream::discard(std::move(stream_));
  Pool::Lease lease = pool_.take_unused();
  send_times_ = {.at = send_times_.at, .redialed = true};
  if (lease) {
    send(std::move(lease));
  } else {
    wait_for_connection();
  }
}

Instant Exchange::send(Pool::Lease lease) {
  send_times_.connected = true;
  opened_.at = {};
  send_times_.http2 = lease.shared != nullptr;
  stream_ = std::move(lease.stream);
  shared_ = lease.shared;
  if (shared_ != nullptr) {
    opened_ = shared_->open(request_, *this);
  } else {
    opened_.round_trip = stream_->begin_timing();
    stream_->set_listener(*this);
    stream_->set_attention(Attention::urgent);
    written_ = 0;
    opened_.at = write_on();
  }
  if (!pool_.route().proxy) send_times_.round_trip = opened_.round_trip;
  return opened_.at;
}

// In slices, so that the stream never keeps a second copy of a large request.
Instant Exchange::write_on() {
  constexpr std::size_t slice_bytes = std::size_t{1} << 18U;
  const auto write_slice = [&] {
    const std::string_view slice = std::string_view(request_).substr(written_, slice_bytes);
    written_ += slice.size();
    return stream_->write(slice);
  };
  const Instant at = write_slice();
  while (written_ < request_.size() && stream_->unsent_bytes() == 0) write_slice();
  return at;
}

void Exchange::on_drained() {
  if (stream_ && written_ < request_.size()) write_on();
  on_stream_sent();
}

void Exchange::on_stream_sent() {
  if (!replied_ && opened_.at != Instant{}) send_times_.upload = now() - opened_.at;
}

void Exchange::note_reply() {
  replied_ = true;
  if (shared_ != nullptr ? shared_->has_sent(opened_.id) : written_ == request_.size())
    std::string().swap(request_);
}

void Exchange::relax() {
  if (stream_) stream_->set_attention(Attention::timed);
  if (shared_ != nullptr) shared_->relax(opened_.id);
}

void Exchange::pause(bool paused) {
  if (shared_ != nullptr) shared_->pause(opened_.id, paused);
  if (!stream_) return;
  if (paused) {
    stream_->pause();
  } else {
    stream_->resume();
  }
}

void Exchange::cancel() {
  if (active_) release(false);
}

void Exchange::release(bool reusable) {
  active_ = false;
  if (waiting_) pool_.stop_waiting(*std::exchange(waiting_, std::nullopt));
  if (shared_ != nullptr) std::exchange(shared_, nullptr)->cancel(opened_.id);
  if (!reusable) Stream::discard(std::move(stream_));
  if (stream_) stream_->resume();
  std::string().swap(request_);
  pool_.end_use(std::move(stream_));
}

void Exchange::fail(Fault fault, const std::string& message) {
  release(false);
  listener_.on_fault(fault, message);
}

void Exchange::list_hot_memory(PrefetchList& list) const {
  list.add(*this);
  parser_.list_hot_memory(list);
  listener_.list_hot_memory(list);
}

void Exchange::on_bytes(std::string_view bytes, const Arrival& arrival) {
  if (!replied_) {
    note_reply();
    if (used_before_) pool_.note(Pool::Sign::served_again);
  }
  arrival_ = arrival;
  const HttpParser::Progress progress = parser_.feed(bytes);
  if (!active_) return;
  if (progress == HttpParser::Progress::malformed) {
    fail(Fault::malformed, "the reply is unreadable: " + parser_.error());
  } else if (progress == HttpParser::Progress::complete) {
    pool_.note(parser_.reusable() ? Pool::Sign::said_keep : Pool::Sign::said_close);
    release(parser_.reusable() && stream_->unsent_bytes() == 0 && written_ >= request_.size());
    listener_.on_end(arrival);
  } else {
    listener_.on_lull();
  }
}

void Exchange::on_closed(const std::string& error, const Arrival& arrival) {
  if (replied_ && error.empty() && parser_.finish() == HttpParser::Progress::complete) {
    pool_.note(Pool::Sign::said_close);
    release(false);
    listener_.on_end(arrival);
    return;
  }
  if (died_at_once(arrival)) {
    redial();
  } else {
    report_closed(error);
  }
}

// A server that held the request for longer than this, and then hung up, failed it.
bool Exchange::died_at_once(const Arrival& arrival) const {
  const Duration at_once =
      100ms + (pool_.route().proxy ? 900ms : 0ms) + (3 * send_times_.round_trip.value_or(100ms));
  return !replied_ && send_times_.reused && arrival.earliest - send_times_.at < at_once;
}

void Exchange::report_closed(const std::string& error) {
  fail(Fault::closed, std::string("the server closed the connection ") +
                          (replied_ ? "in the middle of its reply" : "without replying") +
                          (error.empty() ? "" : " (" + error + ")"));
}

void Exchange::on_stream_head(const HttpHead& head, const Arrival& arrival) {
  note_reply();
  listener_.on_head(head, arrival);
  if (active_) listener_.on_lull();
}

void Exchange::on_stream_body(std::string_view bytes, const Arrival& arrival) {
  listener_.on_body(bytes, arrival);
  if (active_) listener_.on_lull();
}

void Exchange::on_stream_end(Http2Connection::End end, const std::string& message,
                             const Arrival& arrival) {
  using End = Http2Connection::End;
  constexpr int most_refusals = 5;
  shared_ = nullptr;
  const bool never_begun =
      end == End::left_over || (end == End::refused && ++refusals_ <= most_refusals);
  if ((never_begun && !replied_) || (end == End::lost && opened_.alone && died_at_once(arrival))) {
    redial();
  } else if (end == End::complete) {
    release(false);
    listener_.on_end(arrival);
  } else if (end == End::lost) {
    report_closed(message);
  } else if (end == End::malformed) {
    fail(Fault::malformed, "the reply is unreadable: " + message);
  } else {
    fail(Fault::closed, "the server reset the HTTP/2 stream (" + message + ")");
  }
}

void Exchange::on_head(HttpHead& head) {
  if (active_) listener_.on_head(head, arrival_);
}

void Exchange::on_body(std::string_view bytes) {
  if (active_) listener_.on_body(bytes, arrival_);
}

}  // namespace tokenpace::net
