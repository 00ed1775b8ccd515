#include "net/stream.h"

#include <array>
#include <cerrno>
#include <utility>

#include "base/text.h"

namespace tokenpace::net {
namespace {

constexpr Duration late_read = 5ms;

bool would_block(int error) { return error == EAGAIN || error == EINTR; }

// Shared by a thread's streams, which use it only for the length of one call.
std::string& cleared_wire_buffer() {
  thread_local std::string wire;
  wire.clear();
  return wire;
}

}  // namespace

Stream::Stream(Loop& loop, Socket socket, Listener& listener)
    : loop_(loop), socket_(std::move(socket)), listener_(&listener) {
  watch_.emplace(loop, socket_.descriptor(),
                 Watch::Callbacks{.on_readable = [this](Instant empty_at) { read(empty_at); },
                                  .on_writable = [this] { resume_sending(); },
                                  .state = std::as_bytes(std::span(this, 1))});
  watch_->await_readable();
}

void Stream::set_listener(Listener& listener) {
  listener_ = &listener;
  reads_ = 0;
  hot_memory_.clear();
}

void Stream::set_attention(Attention attention) {
  attention_ = attention;
  if (watch_ && timed_) watch_->set_attention(attention);
}

void Stream::stop_timing() {
  timed_ = false;
  socket_.stop_stamping();
}

void Stream::resume() {
  paused_ = false;
  if (std::exchange(read_put_off_, false) && watch_) watch_->await_readable(true);
}

void Stream::stop_sending() {
  if (unsent_bytes() == 0) socket_.stop_sending();
}

std::optional<Duration> Stream::begin_timing() {
  if (timed_ || !counted_) counted_ = socket_.state();
  return counted_ ? counted_->shortest_round_trip : std::nullopt;
}

void Stream::start_tls(const TlsContext& context, const std::optional<TlsClient>& client) {
  tls_ = std::make_unique<TlsSession>(context, client);
  if (client) deliver({}, Arrival::exactly(now()));
}

Instant Stream::write(std::string_view bytes, bool stamped) {
  if (tls_) {
    std::string& wire = cleared_wire_buffer();
    tls_->send(bytes, wire);
    bytes = wire;
  }
  const Instant at = now();
  return send(bytes, stamped).value_or(at);
}

std::optional<Instant> Stream::send(std::string_view wire, bool stamped) {
  if (!watch_ || wire.empty()) return std::nullopt;
  if (unsent_.empty()) {
    const Socket::Transfer sent = stamped ? socket_.send_stamped(wire) : socket_.send(wire);
    if (sent.bytes == wire.size() || (sent.error != 0 && !would_block(sent.error)))
      return sent.left_at;
    wire.remove_prefix(sent.bytes);
  }
  unsent_ += wire;
  watch_->await_writable();
  return std::nullopt;
}

void Stream::resume_sending() {
  const Socket::Transfer sent = socket_.send(std::string_view(unsent_).substr(sent_));
  sent_ += sent.bytes;
  sent_late_ += sent.bytes;
  if (watch_ && sent_ < unsent_.size() && (sent.error == 0 || would_block(sent.error))) {
    watch_->await_writable();
    return;
  }
  std::string().swap(unsent_);
  sent_ = 0;
  listener_->on_drained();
}

// A reply that comes whole needs no list. A long one's buffers move now and then.
void Stream::prefetch_for_listener() {
  if (++reads_ % 16 == 4) {
    hot_memory_.clear();
    listener_->list_hot_memory(hot_memory_);
  }
  hot_memory_.fetch();
}

void Stream::read(Instant empty_at) {
  thread_local std::array<char, 65'536> buffer;
  read_put_off_ = paused_;
  if (paused_) return;
  prefetch_for_listener();
  empty_at = unread_since_.value_or(empty_at);
  Socket::Transfer read =
      timed_ ? socket_.receive(buffer, empty_at) : socket_.receive_untimed(buffer);
  // Bytes that did not fit the buffer may have waited as long as those that did.
  unread_since_ = read.bytes == buffer.size() ? std::optional(empty_at) : std::nullopt;
  if (read.bytes > 0 && counted_ && timed_) {
    counted_->bytes_in += read.bytes;
    counted_->data_packets_in += unread_since_ ? 0 : 1;
    Arrival& arrival = read.arrival;
    const bool worth_asking =
        attention_ == Attention::urgent || arrival.at - arrival.earliest > late_read;
    if (worth_asking && read_one_packet() && arrival.stamped) arrival.earliest = arrival.at;
  }
  if (read.bytes > 0) {
    deliver({buffer.data(), read.bytes}, read.arrival);
  } else if (!would_block(read.error)) {
    fail(read.error == 0 ? "" : errno_text(read.error), read.arrival);
  }
  if (watch_) watch_->await_readable(unread_since_ || read.error == EINTR);
}

// However late it is, a read that took a single packet has the true time for all of its bytes.
bool Stream::read_one_packet() {
  const auto state = socket_.state();
  // Bytes that are still unread would be counted against the wrong read.
  if (!state || !counted_ || state->bytes_in != counted_->bytes_in) return false;
  return std::exchange(counted_->data_packets_in, state->data_packets_in) == state->data_packets_in;
}

void Stream::deliver(std::string_view bytes, const Arrival& arrival) {
  if (!tls_) {
    listener_->on_bytes(bytes, arrival);
    return;
  }
  thread_local std::string plain;
  plain.clear();
  std::string& answer = cleared_wire_buffer();
  const TlsSession::Outcome outcome = tls_->receive(bytes, plain, answer);
  send(answer);
  if (!secured_ && tls_->established()) {
    secured_ = true;
    listener_->on_secured();
  }
  if (watch_ && !plain.empty()) listener_->on_bytes(plain, arrival);
  if (watch_ && outcome != TlsSession::Outcome::open) fail(tls_->error(), arrival);
}

void Stream::fail(const std::string& error, const Arrival& arrival) {
  close();
  listener_->on_closed(error, arrival);
}

void Stream::close() {
  watch_.reset();
  socket_.close();
}

void Stream::discard(std::unique_ptr<Stream> stream) {
  if (!stream) return;
  if (stream->tls_) {
    std::string& goodbye = cleared_wire_buffer();
    stream->tls_->send_close_notify(goodbye);
    stream->send(goodbye);
  }
  stream->close();
  Loop& loop = stream->loop_;
  loop.dispose(std::move(stream));
}

}  // namespace tokenpace::net
