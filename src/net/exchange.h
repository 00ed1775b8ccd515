#pragma once

// The HTTP client: sends a request over a pooled HTTP/1.1 or HTTP/2 connection, and times it.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "net/http_parser.h"
#include "net/pool.h"

namespace tokenpace::net {

// When and how a request was sent.
struct SendTimes {
  Instant at;              // handed to the network, or first waiting for a connection
  Duration at_slack{};     // the real send may be this much after `at`
  bool connected = false;  // the rest holds only once this does
  bool reused = false;
  bool redialed = false;
  bool http2 = false;
  SetupTimes setup;
  Duration upload{};  // for which the network could not take the rest of the request
  std::optional<Duration> round_trip;  // absent behind a proxy
};

enum class Fault : std::uint8_t { cannot_connect, closed, malformed };

// One HTTP request at a time over a pool. After on_end or on_fault it can be started again.
//
// A pooled connection that dies at once, before any byte of the reply, was closed by the server
// before the request reached it. The request then goes once more, on a new connection, and its
// clock keeps running. So does a request that an HTTP/2 server says it did not act on.
class Exchange : Stream::Listener, HttpParser::Listener, Http2Connection::Receiver {
 public:
  // It may cancel the exchange from any call, but not start or destroy it from on_head or on_body.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_head(const HttpHead& head, const Arrival& arrival) = 0;
    virtual void on_body(std::string_view bytes, const Arrival& arrival) = 0;
    virtual void on_lull() {}  // all that has come so far has been passed on
    virtual void list_hot_memory(PrefetchList& /*list*/) const {}  // as for a stream
    virtual void on_end(const Arrival& arrival) = 0;
    virtual void on_fault(Fault fault, const std::string& message) = 0;
  };

  Exchange(Pool& pool, Listener& listener);
  // NOLINTNEXTLINE(bugprone-exception-escape): shared_from_this() is of an object that is shared.
  ~Exchange() override { cancel(); }

  // `request` comes from render(). The reply is awaited urgently until relax().
  void start(std::string request);
  void relax();
  void pause(bool paused);  // applies backpressure; a little more may still come
  void cancel();

  [[nodiscard]] std::size_t held_bytes() const { return request_.size(); }
  [[nodiscard]] const SendTimes& send_times() const { return send_times_; }

 private:
  void wait_for_connection();
  void redial();
  Instant send(Pool::Lease lease);
  Instant write_on();
  void note_reply();
  [[nodiscard]] bool died_at_once(const Arrival& arrival) const;
  void report_closed(const std::string& error);
  void release(bool reusable);
  void fail(Fault fault, const std::string& message);

  void list_hot_memory(PrefetchList& list) const override;
  void on_bytes(std::string_view bytes, const Arrival& arrival) override;
  void on_closed(const std::string& error, const Arrival& arrival) override;
  void on_drained() override;
  void on_head(HttpHead& head) override;
  void on_body(std::string_view bytes) override;
  void on_stream_sent() override;
  void on_stream_head(const HttpHead& head, const Arrival& arrival) override;
  void on_stream_body(std::string_view bytes, const Arrival& arrival) override;
  void on_stream_end(Http2Connection::End end, const std::string& message,
                     const Arrival& arrival) override;

  Pool& pool_;
  Listener& listener_;
  HttpParser parser_;
  std::optional<Pool::Waiters::iterator> waiting_;
  std::unique_ptr<Stream> stream_;
  Http2Connection* shared_ = nullptr;
  Http2Connection::Opened opened_;
  int refusals_ = 0;
  std::string request_;  // kept until it has been sent and the reply has begun
  std::size_t written_ = 0;
  SendTimes send_times_;
  Arrival arrival_;
  bool active_ = false, replied_ = false;
  bool used_before_ = false;
};

}  // namespace tokenpace::net
