#include "net/websocket.h"

#include <fmt/format.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <utility>

#include "base/base64.h"
#include "base/units.h"

namespace tokenpace::net {
namespace {

constexpr std::size_t websocket_key_bytes = 16;

bool lists_token(const Headers& headers, std::string_view name, std::string_view token) {
  return std::ranges::any_of(headers, [&](const Header& header) {
    return equals_ignoring_case(header.name, name) &&
           std::ranges::any_of(split(header.value, ','), [&](std::string_view each) {
             return equals_ignoring_case(each, token);
           });
  });
}

std::string new_websocket_key() {
  std::string key(websocket_key_bytes, '\0');
  RAND_bytes(reinterpret_cast<unsigned char*>(key.data()), static_cast<int>(key.size()));
  return to_base64(key);
}

std::string accept_value(std::string_view key) {
  const std::string text = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return to_base64(digest);
}

}  // namespace

bool asks_for_websocket(const HttpHead& head) {
  return head.method == "GET" && lists_token(head.headers, "upgrade", "websocket");
}

std::optional<Response> check_websocket_request(const HttpHead& head) {
  if (!asks_for_websocket(head) || head.old_version ||
      !lists_token(head.headers, "connection", "upgrade")) {
    return Response{.status = 400,
                    .body =
                        "a WebSocket opens with an HTTP/1.1 GET that has Upgrade: websocket and "
                        "Connection: Upgrade"};
  }
  if (find_header(head.headers, "sec-websocket-version") != "13") {
    return Response{.status = 426,
                    .headers = {{.name = "Sec-WebSocket-Version", .value = "13"}},
                    .body = "Sec-WebSocket-Version must be 13"};
  }
  const auto key = from_base64(find_header(head.headers, "sec-websocket-key"));
  if (!key || key->size() != websocket_key_bytes)
    return Response{.status = 400, .body = "Sec-WebSocket-Key must be 16 bytes in base64"};
  return std::nullopt;
}

// What a client needs only until it is open.
struct WebSocket::Handshake final : HttpParser::Listener {
  void on_head(HttpHead& head) override {
    response.status = head.status;
    response.headers = std::move(head.headers);
  }
  void on_body(std::string_view bytes) override {
    response.body += bytes.substr(0, most_body_bytes - response.body.size());
  }

  static constexpr std::size_t most_body_bytes = 65'536;

  Route route;
  HttpRequest request;
  std::string key = new_websocket_key();
  std::unique_ptr<Dialer> dialer;
  HttpParser parser{HttpParser::Kind::upgrade_response, *this};
  Response response{.status = 0};
  Instant asked_at;
};

WebSocket::WebSocket(Loop& loop, const Route& route, Resolver& resolver, std::string path,
                     Headers headers, Listener& listener, WebSocketLimits limits)
    : loop_(loop),
      listener_(listener),
      limits_(limits),
      role_(Role::client),
      phase_(Phase::opening),
      decoder_(role_, limits.max_message_bytes),
      timer_(loop, [this] { timed_out(); }),
      handshake_(std::make_unique<Handshake>()),
      behind_proxy_(route.proxy.has_value()) {
  handshake_->route = route;
  handshake_->route.http = HttpVersion::one;
  handshake_->route.upgrades = true;
  set_header(headers, {.name = "Connection", .value = "Upgrade"});
  set_header(headers, {.name = "Upgrade", .value = "websocket"});
  set_header(headers, {.name = "Sec-WebSocket-Version", .value = "13"});
  set_header(headers, {.name = "Sec-WebSocket-Key", .value = handshake_->key});
  handshake_->request = {.method = "GET", .path = std::move(path), .headers = std::move(headers)};
  handshake_->dialer = std::make_unique<Dialer>(
      loop, handshake_->route, resolver, [this](Dialed result) { dialed(std::move(result)); });
}

WebSocket::WebSocket(Loop& loop, const HttpHead& request, Responder& responder,
                     const Headers& headers, Listener& listener, WebSocketLimits limits)
    : loop_(loop),
      listener_(listener),
      limits_(limits),
      role_(Role::server),
      phase_(Phase::open),
      decoder_(role_, limits.max_message_bytes),
      timer_(loop, [this] { timed_out(); }),
      responder_(&responder),
      stream_(responder.take_stream()) {
  if (!stream_) {
    begin_closing(Closed::Cause::lost, close_code::abnormal, "the client has left");
    return;
  }
  stream_->set_listener(*this);
  round_trip_ = stream_->begin_timing();
  out_ = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n";
  append_header(out_, "Sec-WebSocket-Accept",
                accept_value(find_header(request.headers, "sec-websocket-key")));
  const bool has_id = !request.request_id.empty();
  if (has_id) append_header(out_, request_id_header, request.request_id);
  for (const Header& header : headers) {
    if (!has_id || !equals_ignoring_case(header.name, request_id_header))
      append_header(out_, header.name, header.value);
  }
  out_ += "\r\n";
  flush();
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken event loop throws, which is fatal.
WebSocket::~WebSocket() { Stream::discard(std::move(stream_)); }

void WebSocket::dialed(Dialed dialed) {
  if (phase_ != Phase::opening) {
    Stream::discard(std::move(dialed.stream));
    return;
  }
  closed_.setup = dialed.times;
  if (!dialed.stream) {
    fail(Closed::Cause::cannot_connect, std::move(dialed.error), Arrival::exactly(now()));
    return;
  }
  stream_ = std::move(dialed.stream);
  stream_->set_listener(*this);
  set_attention(Attention::timed);
  handshake_->asked_at = stream_->write(render(handshake_->route, handshake_->request));
  timer_.set(loop_.now() + handshake_->route.connect_timeout);
}

void WebSocket::on_bytes(std::string_view bytes, const Arrival& arrival) {
  if (phase_ == Phase::opening) {
    read_handshake(bytes, arrival);
  } else {
    read_frames(bytes, arrival);
  }
}

void WebSocket::read_handshake(std::string_view bytes, const Arrival& arrival) {
  const HttpParser::Progress progress = handshake_->parser.feed(bytes);
  Response& response = handshake_->response;
  if (progress == HttpParser::Progress::incomplete &&
      response.body.size() < Handshake::most_body_bytes)
    return;
  if (response.status != 101) {
    fail(Closed::Cause::malformed, "the reply is unreadable: " + handshake_->parser.error(),
         arrival);
  } else if (find_header(response.headers, "sec-websocket-accept") !=
                 accept_value(handshake_->key) ||
             !lists_token(response.headers, "upgrade", "websocket")) {
    fail(Closed::Cause::malformed, "the server's upgrade is not to a WebSocket", arrival);
  } else if (!find_header(response.headers, "sec-websocket-extensions").empty()) {
    fail(Closed::Cause::malformed, "the server chose an extension that was not offered", arrival);
  } else {
    const std::unique_ptr<Handshake> done = std::move(handshake_);
    phase_ = Phase::open;
    timer_.cancel();
    listener_.on_open({.headers = std::move(response.headers),
                       .setup = closed_.setup,
                       .round_trip = round_trip_,
                       .asked_at = done->asked_at,
                       .arrival = arrival});
    if (!done->parser.rest().empty()) read_frames(done->parser.rest(), arrival);
  }
}

void WebSocket::read_frames(std::string_view bytes, const Arrival& arrival) {
  decoder_.feed(bytes);
  while (reading_) {
    const auto item = decoder_.next();
    if (!item) break;
    take(*item, arrival);
  }
  if (phase_ == Phase::open) listener_.on_lull();
}

void WebSocket::take(const FrameDecoder::Item& item, const Arrival& arrival) {
  if (item.opcode == Opcode::close) {
    reading_ = false;
    if (phase_ == Phase::open) {
      closed_.arrival = arrival;
      begin_closing(item.violation ? Closed::Cause::malformed : Closed::Cause::by_peer, item.code,
                    item.data);
    }
    // A peer that is still sending would never see why it was closed, were we to hang up.
    if (item.violation && stream_) {
      stream_->stop_sending();
    } else if (unsent_bytes() == 0) {
      finish(arrival);
    }
  } else if (phase_ != Phase::open) {
    return;
  } else if (item.opcode == Opcode::pong) {
    listener_.on_pong(item.data, arrival);
  } else if (item.opcode != Opcode::ping) {
    listener_.on_message({.data = item.data,
                          .binary = item.opcode == Opcode::binary,
                          .arrival = arrival,
                          .more_followed = decoder_.has_more()});
  } else if (stream_->unsent_bytes() > 0) {
    // Only the last ping needs an answer, so a peer that does not read cannot pile them up.
    owed_pong_ = item.data;
  } else {
    send_control(Opcode::pong, item.data);
  }
}

void WebSocket::queue(std::string_view data, bool binary) {
  if (is_open()) append_frame(out_, role_, binary ? Opcode::binary : Opcode::text, data);
}

Instant WebSocket::flush(bool stamped) {
  constexpr std::size_t worth_keeping = 32'768;
  if (!stream_ || out_.empty()) return now();
  const Instant at = stream_->write(out_, stamped);
  out_.clear();
  if (out_.capacity() > worth_keeping) std::string().swap(out_);
  if (stream_->unsent_bytes() > limits_.max_unsent_bytes && is_open()) {
    Stream::discard(std::move(stream_));
    begin_closing(Closed::Cause::lost, close_code::abnormal, "the peer has stopped reading");
  }
  return at;
}

void WebSocket::ping(std::string_view data) {
  if (is_open()) send_control(Opcode::ping, data);
}

void WebSocket::send_control(Opcode opcode, std::string_view data) {
  append_frame(out_, role_, opcode, data);
  flush();
}

void WebSocket::close(int code, std::string_view reason) {
  if (phase_ == Phase::opening) {
    Stream::discard(std::move(stream_));
  } else if (phase_ != Phase::open) {
    return;
  }
  begin_closing(Closed::Cause::by_us, code, reason);
}

void WebSocket::begin_closing(Closed::Cause cause, int code, std::string_view reason) {
  phase_ = Phase::closing;
  closed_.cause = cause;
  closed_.code = code;
  closed_.reason = reason;
  timer_.set(loop_.now() + (stream_ ? limits_.close_timeout : 0s));
  if (!stream_) return;
  stream_->resume();
  send_control(Opcode::close, close_data(code, cause == Closed::Cause::by_peer ? "" : reason));
}

void WebSocket::pause(bool paused) {
  if (!is_open()) return;
  if (paused) {
    stream_->pause();
  } else {
    stream_->resume();
  }
}

std::size_t WebSocket::unsent_bytes() const {
  return stream_ ? stream_->unsent_bytes() + out_.size() : 0;
}

std::size_t WebSocket::held_bytes() const { return unsent_bytes() + decoder_.held_bytes(); }

void WebSocket::set_attention(Attention attention) {
  if (!stream_) return;
  if (phase_ == Phase::opening || attention == Attention::urgent) {
    const auto shortest = stream_->begin_timing();
    if (!behind_proxy_) round_trip_ = shortest;
  }
  stream_->set_attention(attention);
}

void WebSocket::on_drained() {
  if (phase_ == Phase::closing && !reading_ && closed_.cause != Closed::Cause::malformed) {
    finish(Arrival::exactly(now()));
  } else if (is_open()) {
    if (const auto data = std::exchange(owed_pong_, {})) send_control(Opcode::pong, *data);
    if (is_open() && stream_->unsent_bytes() == 0) listener_.on_drained();
  }
}

void WebSocket::on_closed(const std::string& error, const Arrival& arrival) {
  if (phase_ == Phase::closing) {
    finish(arrival);
    return;
  }
  fail(Closed::Cause::lost,
       fmt::format(
           "the {} closed the connection without {}{}", role_ == Role::client ? "server" : "client",
           is_open() ? "a close frame" : "replying", error.empty() ? "" : " (" + error + ")"),
       arrival);
}

void WebSocket::timed_out() {
  const Arrival arrival = Arrival::exactly(now());
  if (phase_ == Phase::closing) {
    finish(arrival);
    return;
  }
  fail(Closed::Cause::cannot_connect,
       fmt::format("{} did not answer the request for a WebSocket within {}",
                   handshake_->route.origin.host_and_port(),
                   format_duration(handshake_->route.connect_timeout)),
       arrival);
}

void WebSocket::fail(Closed::Cause cause, std::string reason, const Arrival& arrival) {
  closed_.cause = cause;
  closed_.reason = std::move(reason);
  // A refusal's status is worth having, however its body ended.
  if (handshake_ && handshake_->response.status > 101) {
    closed_.cause = Closed::Cause::refused;
    closed_.refusal = std::move(handshake_->response);
    closed_.reason =
        fmt::format("the server answered HTTP {} in place of a WebSocket", closed_.refusal.status);
  }
  finish(arrival);
}

void WebSocket::finish(const Arrival& arrival) {
  if (closed_.arrival.at == Instant{}) closed_.arrival = arrival;
  Responder* const responder = std::exchange(responder_, nullptr);
  release();
  listener_.on_closed(closed_);
  if (responder != nullptr) responder->hang_up();
}

void WebSocket::release() {
  phase_ = Phase::closed;
  reading_ = false;
  timer_.cancel();
  Stream::discard(std::move(stream_));
  if (responder_ != nullptr) std::exchange(responder_, nullptr)->hang_up();
}

void WebSocket::discard(std::unique_ptr<WebSocket> socket) {
  if (!socket) return;
  socket->release();
  Loop& loop = socket->loop_;
  loop.dispose(std::move(socket));
}

}  // namespace tokenpace::net
