#pragma once

// A WebSocket (RFC 6455), as a client or a server, whose messages carry the time that they arrived.
// No extension is offered or accepted: compression would hold messages back.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/dialer.h"
#include "net/server.h"
#include "net/websocket_frames.h"

namespace tokenpace::net {

struct WebSocketLimits {
  // Of a message, and so of a frame. OpenAI takes 15 MiB of audio at once, which base64 makes 20.
  std::size_t max_message_bytes = std::size_t{32} << 20U;
  std::size_t max_unsent_bytes = std::size_t{64} << 20U;  // past it, the connection is dropped
  Duration close_timeout = 2s;                            // for the peer to answer a close
};

bool asks_for_websocket(const HttpHead& head);
// The response to a request that asks for a WebSocket in a way that cannot be accepted. Its body is
// the reason, in plain text.
std::optional<Response> check_websocket_request(const HttpHead& head);

// No listener is called from within a call of its owner's. A listener may call anything, but must
// leave destroying the socket to discard().
class WebSocket final : Stream::Listener {
 public:
  struct Opened {
    Headers headers;  // of the 101
    SetupTimes setup;
    std::optional<Duration> round_trip;  // absent behind a proxy
    Instant asked_at;                    // when the request was sent
    Arrival arrival;
  };

  struct Message {
    std::string_view data;  // valid during the call; UTF-8 unless binary
    bool binary = false;
    // Of the read that completed it. Where more followed in that read, `arrival.at` is the time of
    // those later bytes, and the message may have come as early as `arrival.earliest`.
    Arrival arrival;
    bool more_followed = false;
  };

  struct Closed {
    enum class Cause : std::uint8_t {
      cannot_connect,
      refused,    // an HTTP response in place of the upgrade
      by_peer,    // with a close frame
      by_us,      // after close(), whether or not the peer answered
      lost,       // without a close frame
      malformed,  // the peer broke the protocol or a limit
    };
    Cause cause = Cause::lost;
    int code = close_code::abnormal;  // of the first close frame, whoever sent it
    std::string reason;               // that frame's, or else what went wrong
    Response refusal{.status = 0};    // with at most 64 KiB of its body
    SetupTimes setup;
    Arrival arrival;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_open(const Opened& /*opened*/) {}  // only for a client
    virtual void on_message(const Message& message) = 0;
    virtual void on_lull() {}  // all that has come so far has been passed on
    virtual void on_pong(std::string_view /*data*/, const Arrival& /*arrival*/) {}
    virtual void on_drained() {}                       // after a send that had to wait
    virtual void on_closed(const Closed& closed) = 0;  // the last call
  };

  // A client. It speaks HTTP/1.1 whatever the route says, and through a proxy always by a tunnel.
  // The route's connect_timeout covers connecting, and then again the answer to the request.
  // `resolver` is for the route's first hop, such as Pool::resolver(), and must outlive the socket.
  WebSocket(Loop& loop, const Route& route, Resolver& resolver, std::string path, Headers headers,
            Listener& listener, WebSocketLimits limits = {});

  // A server: answers a request that passed check_websocket_request() with a 101 and `headers`, and
  // is open at once. The request's Session must own it. The server counts the connection, and keeps
  // the session, until on_closed or discard().
  WebSocket(Loop& loop, const HttpHead& request, Responder& responder, const Headers& headers,
            Listener& listener, WebSocketLimits limits = {});

  ~WebSocket() override;

  [[nodiscard]] bool is_open() const { return phase_ == Phase::open; }

  // What is queued goes out at the next flush(), so that the caller decides what shares a packet.
  // Unless the socket is open, it is dropped.
  void queue(std::string_view data, bool binary = false);
  Instant flush(bool stamped = false);  // as Stream::write
  Instant send(std::string_view text, bool stamped = false) {
    queue(text);
    return flush(stamped);
  }
  void ping(std::string_view data = {});  // the peer's pings are answered unasked

  // Sends what is queued and a close frame. No message comes after it, and on_closed follows.
  void close(int code = close_code::normal, std::string_view reason = {});

  void pause(bool paused);  // applies backpressure; the rest of the current read still comes
  [[nodiscard]] std::size_t unsent_bytes() const;
  [[nodiscard]] std::size_t held_bytes() const;  // those, and an incomplete message

  // Once open: call it with Attention::urgent before a message that is to be timed.
  void set_attention(Attention attention);
  [[nodiscard]] std::optional<Duration> round_trip() const { return round_trip_; }

  // Drops the connection now, calls the listener no more, and destroys it when that is safe.
  static void discard(std::unique_ptr<WebSocket> socket);

 private:
  enum class Phase : std::uint8_t { opening, open, closing, closed };
  struct Handshake;

  void dialed(Dialed dialed);
  void read_handshake(std::string_view bytes, const Arrival& arrival);
  void read_frames(std::string_view bytes, const Arrival& arrival);
  void take(const FrameDecoder::Item& item, const Arrival& arrival);
  void send_control(Opcode opcode, std::string_view data);
  void begin_closing(Closed::Cause cause, int code, std::string_view reason);
  void timed_out();
  void fail(Closed::Cause cause, std::string reason, const Arrival& arrival);
  void finish(const Arrival& arrival);
  void release();

  void on_bytes(std::string_view bytes, const Arrival& arrival) override;
  void on_closed(const std::string& error, const Arrival& arrival) override;
  void on_drained() override;

  Loop& loop_;
  Listener& listener_;
  WebSocketLimits limits_;
  Role role_;
  Phase phase_;
  FrameDecoder decoder_;
  Timer timer_;
  std::unique_ptr<Handshake> handshake_;
  Responder* responder_ = nullptr;
  std::unique_ptr<Stream> stream_;
  std::string out_;
  std::optional<std::string> owed_pong_;
  std::optional<Duration> round_trip_;
  Closed closed_;
  bool behind_proxy_ = false;
  bool reading_ = true;  // false once the peer has closed, or has broken the protocol
};

}  // namespace tokenpace::net
