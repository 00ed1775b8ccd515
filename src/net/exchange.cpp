#include "net/exchange.h"

#include <utility>

namespace tokenpace::net {

Exchange::Exchange(Pool& pool, Listener& listener)
    : pool_(pool), listener_(listener), parser_(HttpParser::Kind::response, *this) {}

void Exchange::start(std::string request) {
  request_ = std::move(request);
  parser_.reset();
  active_ = true;
  Pool::Lease lease = pool_.begin_use();
  stream_ = std::move(lease.stream);
  used_before_ = lease.used_before;
  departure_ = {.at = now(), .reused = stream_ != nullptr};
  if (stream_) {
    departure_.at = send();
    departure_.at_slack = now() - departure_.at;
  } else {
    wait_for_connection();
  }
}

void Exchange::wait_for_connection() {
  waiting_ = pool_.wait([this](Dialed dialed) {
    waiting_.reset();
    departure_.setup = dialed.times;
    stream_ = std::move(dialed.stream);
    if (stream_) {
      send();
    } else {
      fail(Fault::cannot_connect, dialed.error);
    }
  });
}

void Exchange::redial() {
  if (std::exchange(used_before_, false)) pool_.note(Pool::Sign::closed_unannounced);
  Stream::discard(std::exchange(stream_, pool_.take_unused().stream));
  departure_ = {.at = departure_.at, .redialed = true};
  if (stream_) {
    send();
  } else {
    wait_for_connection();
  }
}

Instant Exchange::send() {
  departure_.connected = true;
  const auto round_trip = stream_->begin_timing();
  if (!pool_.route().proxy) departure_.round_trip = round_trip;
  stream_->set_listener(*this);
  stream_->set_attention(Attention::urgent);
  return stream_->write(request_);
}

void Exchange::relax() {
  if (stream_) stream_->set_attention(Attention::timed);
}

void Exchange::cancel() {
  if (active_) release(false);
}

void Exchange::release(bool reusable) {
  active_ = false;
  if (waiting_) pool_.stop_waiting(*std::exchange(waiting_, std::nullopt));
  if (!reusable) Stream::discard(std::move(stream_));
  pool_.end_use(std::move(stream_));
}

void Exchange::fail(Fault fault, const std::string& message) {
  release(false);
  listener_.on_fault(fault, message);
}

void Exchange::on_bytes(std::string_view bytes, const Arrival& arrival) {
  if (!request_.empty()) {
    std::string().swap(request_);
    if (used_before_) pool_.note(Pool::Sign::served_again);
  }
  arrival_ = arrival;
  const HttpParser::Progress progress = parser_.feed(bytes);
  if (!active_) return;
  if (progress == HttpParser::Progress::malformed) {
    fail(Fault::malformed, "the reply is unreadable: " + parser_.error());
  } else if (progress == HttpParser::Progress::complete) {
    pool_.note(parser_.reusable() ? Pool::Sign::said_keep : Pool::Sign::said_close);
    release(parser_.reusable() && stream_->unsent_bytes() == 0);
    listener_.on_end(arrival);
  }
}

void Exchange::on_closed(const std::string& error, const Arrival& arrival) {
  const bool replied = request_.empty();
  if (replied && error.empty() && parser_.finish() == HttpParser::Progress::complete) {
    pool_.note(Pool::Sign::said_close);
    release(false);
    listener_.on_end(arrival);
    return;
  }
  // A server that held the request for longer than this, and then hung up, failed it.
  const Duration at_once =
      100ms + (pool_.route().proxy ? 900ms : 0ms) + (3 * departure_.round_trip.value_or(100ms));
  if (!replied && departure_.reused && arrival.earliest - departure_.at < at_once) {
    redial();
    return;
  }
  fail(Fault::closed, std::string("the server closed the connection ") +
                          (replied ? "in the middle of its reply" : "without replying") +
                          (error.empty() ? "" : " (" + error + ")"));
}

void Exchange::on_head(const HttpHead& head) {
  if (active_) listener_.on_head(head, arrival_);
}

void Exchange::on_body(std::string_view bytes) {
  if (active_) listener_.on_body(bytes, arrival_);
}

}  // namespace tokenpace::net
