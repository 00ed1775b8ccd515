#pragma once

// The client side of HTTP/2, on nghttp2.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "net/http_parser.h"
#include "net/route.h"
#include "net/stream.h"

struct nghttp2_session;

namespace tokenpace::net {

// A connection that several requests share.
//
// It never queues a request behind the server's limit on streams, where the wait would look like
// the server's: it says how much room it has, and the pool opens another connection for the rest.
class Http2Connection : Stream::Listener {
 public:
  // Also where the server allows more: one lost packet stalls every stream of a connection.
  static constexpr std::size_t most_streams = 100;

  enum class End : std::uint8_t {
    complete,
    refused,    // the server guarantees that it did not act on the request
    left_over,  // the same, but only because it took others and then ended the connection
    reset,
    lost,  // with the whole connection
    malformed,
  };

  // It may cancel its request from any call.
  class Receiver {
   public:
    virtual ~Receiver() = default;
    virtual void on_stream_sent() {}  // the last of its body is on its way
    virtual void on_stream_head(const HttpHead& head, const Arrival& arrival) = 0;
    virtual void on_stream_body(std::string_view bytes, const Arrival& arrival) = 0;
    virtual void on_stream_end(End end, const std::string& message, const Arrival& arrival) = 0;
  };

  // `on_change` comes from the loop whenever room() or finished() may have changed.
  Http2Connection(Loop& loop, const Route& route, std::unique_ptr<Stream> stream, bool single_use,
                  std::function<void()> on_change);
  ~Http2Connection() override;

  // One until the server has said how many it takes.
  [[nodiscard]] std::size_t room() const;
  [[nodiscard]] std::optional<std::size_t> stream_limit() const { return limit_; }
  [[nodiscard]] bool finished() const { return requests_.empty() && (!stream_ || draining_); }
  [[nodiscard]] bool has_served() const { return served_; }

  struct Opened {
    std::int32_t id = 0;
    Instant at;  // when it went to the kernel
    std::optional<Duration> round_trip;
    bool alone = false;
  };
  // `request` comes from render(), which runs before it is known what the server speaks. It must
  // last until it has been sent, or has ended.
  Opened open(std::string_view request, Receiver& receiver);
  [[nodiscard]] bool has_sent(std::int32_t id);
  void relax(std::int32_t id);
  void pause(std::int32_t id, bool paused);
  void cancel(std::int32_t id);
  void retire_if_idle();

 private:
  struct Request {
    Receiver* receiver = nullptr;
    std::string_view body;  // what is still to be sent
    HttpHead head;
    std::size_t head_bytes = 0;
    bool replied = false;
    bool urgent = true;
    bool paused = false;
    std::size_t uncredited = 0;  // received, but not yet added back to the window
  };
  struct Callbacks;

  Request* find(std::int32_t id);
  void forget(std::int32_t id);
  void end(std::int32_t id, End how, const std::string& message);
  void close(End how, const std::string& message);
  void attend();
  Instant flush();

  void on_bytes(std::string_view bytes, const Arrival& arrival) override;
  void on_drained() override { flush(); }
  void on_closed(const std::string& error, const Arrival& arrival) override;

  const Route& route_;
  std::unique_ptr<Stream> stream_;
  nghttp2_session* session_ = nullptr;
  Timer changed_;
  Timer greeting_;
  std::unordered_map<std::int32_t, Request> requests_;
  std::size_t urgent_ = 0;
  std::optional<std::size_t> limit_;
  std::int32_t last_taken_ = 0;  // by a GOAWAY
  std::string_view reading_;
  Arrival arrival_;
  bool single_use_;
  bool in_library_ = false;
  bool draining_ = false;
  bool served_ = false;
};

}  // namespace tokenpace::net
