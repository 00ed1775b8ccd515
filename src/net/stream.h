#pragma once

// A connected socket, with or without TLS, whose reads carry the time that their bytes arrived.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/prefetch.h"
#include "net/loop.h"
#include "net/socket.h"
#include "net/tls.h"

namespace tokenpace::net {

constexpr std::size_t usual_event_bytes = 256;  // of one token, in a stream

// A listener may close it at any time, but must leave destroying it to discard().
class Stream {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_bytes(std::string_view bytes, const Arrival& arrival) = 0;
    // The last call. `error` is empty where the peer closed cleanly.
    virtual void on_closed(const std::string& error, const Arrival& arrival) = 0;
    virtual void on_secured() {}
    virtual void on_drained() {}  // after a write that had to wait
    // What on_bytes() uses. With many streams, that has left the processor's cache since the last
    // token, and it is fetched while the kernel reads the next.
    virtual void list_hot_memory(PrefetchList& /*list*/) const {}
  };

  Stream(Loop& loop, Socket socket, Listener& listener);

  void set_listener(Listener& listener);
  void set_attention(Attention attention);
  // Reads then carry the time of the read, not the kernel's. This is for the gateway, whose own
  // delay is part of its client's wait.
  void stop_timing();
  void pause() { paused_ = true; }  // reads nothing until resume()
  void resume();
  void start_tls(const TlsContext& context, const std::optional<TlsClient>& client);
  [[nodiscard]] bool agreed_on_http2() const { return tls_ && tls_->agreed_on_http2(); }
  [[nodiscard]] TlsFailure tls_failure() const { return tls_ ? tls_->failure() : TlsFailure::none; }

  // Returns the moment at which the bytes went to the kernel, or began to wait for it. A failure
  // shows as on_closed, later. `stamped` costs three more system calls, and returns the moment at
  // which they really left wherever the kernel tells it at once.
  Instant write(std::string_view bytes, bool stamped = false);
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_.size() - sent_; }
  // Counts only the bytes that had to wait.
  [[nodiscard]] std::uint64_t sent_bytes() const { return sent_late_; }
  void list_output_memory(PrefetchList& list) const { list.add_between(socket_, unsent_); }
  void stop_sending();  // the peer sees the end, unless something is still unsent

  // Call it before a reply that is to be timed. Returns the connection's shortest round trip.
  std::optional<Duration> begin_timing();

  // Closes the stream now, dropping unsent bytes, and destroys it when that is safe.
  static void discard(std::unique_ptr<Stream> stream);

 private:
  void read(Instant empty_at);
  void prefetch_for_listener();
  bool read_one_packet();
  void deliver(std::string_view bytes, const Arrival& arrival);
  std::optional<Instant> send(std::string_view wire, bool stamped = false);
  void resume_sending();
  void close();
  void fail(const std::string& error, const Arrival& arrival);

  Loop& loop_;
  Socket socket_;
  std::optional<Watch> watch_;  // absent once closed
  Listener* listener_;
  std::unique_ptr<TlsSession> tls_;
  std::string unsent_;
  std::size_t sent_ = 0;
  std::uint64_t sent_late_ = 0;
  std::optional<Instant> unread_since_;
  Attention attention_ = Attention::idle;
  std::optional<TcpState> counted_;  // the kernel's counts, had each read since taken one packet
  bool secured_ = false;
  bool timed_ = true;
  bool paused_ = false;
  bool read_put_off_ = false;
  std::uint8_t reads_ = 0;  // for this listener
  PrefetchList hot_memory_;
};

}  // namespace tokenpace::net
