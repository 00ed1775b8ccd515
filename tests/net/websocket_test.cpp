#include "net/websocket.h"

#include <fmt/format.h>

#include "support/expect.h"

namespace tokenpace::net {
namespace {

using Cause = WebSocket::Closed::Cause;

// One end of a socket, which notes what happens to it.
struct SocketEnd : WebSocket::Listener {
  void on_open(const WebSocket::Opened& given) override { opened = given; }
  void on_message(const WebSocket::Message& message) override {
    messages.emplace_back(message.data);
    more_followed.push_back(message.more_followed);
  }
  void on_pong(std::string_view data, const Arrival& /*arrival*/) override { pong = data; }
  void on_drained() override { drained = true; }
  void on_closed(const WebSocket::Closed& given) override { closed = given; }

  std::optional<WebSocket::Opened> opened;
  std::vector<std::string> messages;
  std::vector<bool> more_followed;
  std::string pong;
  bool drained = false, draining = false;
  std::optional<WebSocket::Closed> closed;
};

struct SocketSession : Session {
  explicit SocketSession(SocketEnd& given) : end(given) {}
  void on_draining() override { end.draining = true; }

  SocketEnd& end;
  std::unique_ptr<WebSocket> socket;
};

class WebSockets : public testing::Test {
 protected:
  void connect(const std::string& path, WebSocketLimits limits = {}) {
    const Route route{.origin = *parse_url(fmt::format("http://127.0.0.1:{}", server.port()))};
    client = std::make_unique<WebSocket>(loop, route, resolver, path, Headers{}, near, limits);
    run_until([&] { return near.opened || near.closed; });
  }

  void run_until(const std::function<bool()>& done) {
    const Instant give_up = now() + 60s;
    Timer tick(loop, [&] { loop.stop(); });
    while (!done() && now() < give_up) {
      tick.set(now() + 1ms);
      loop.run();
    }
    ASSERT_TRUE(done());
  }

  std::unique_ptr<Session> answer(const ReceivedRequest& request, Responder& responder) {
    EXPECT_FALSE(check_websocket_request(request.head));
    if (request.head.target == "/refuse") {
      responder.respond(429, {{.name = "Retry-After", .value = "3"}}, "slow down");
      return nullptr;
    }
    auto session = std::make_unique<SocketSession>(far);
    session->socket = std::make_unique<WebSocket>(loop, request.head, responder,
                                                  Headers{{.name = "A", .value = "b"}}, far,
                                                  WebSocketLimits{.max_message_bytes = 1U << 20U});
    served = session->socket.get();
    served->queue("one");
    served->send("two");
    return session;
  }

  Loop loop;
  SocketEnd near, far;
  Server server{loop, "127.0.0.1", 0, nullptr,
                [this](ReceivedRequest& request, Responder& responder) {
                  return answer(request, responder);
                }};
  Resolver resolver{loop, "127.0.0.1", server.port()};
  std::unique_ptr<WebSocket> client;
  WebSocket* served = nullptr;
};

TEST_F(WebSockets, MessagesPingsAndACloseGoBothWays) {
  connect("/");
  ASSERT_TRUE(near.opened);
  EXPECT_EQ(find_header(near.opened->headers, "a"), "b");
  EXPECT_TRUE(near.opened->setup.connect);
  client->send("three");
  client->ping("there?");
  run_until([&] { return !near.pong.empty(); });
  EXPECT_EQ(near.pong, "there?");
  EXPECT_EQ(near.messages, (std::vector<std::string>{"one", "two"}));
  EXPECT_EQ(near.more_followed, (std::vector{true, false}));
  EXPECT_EQ(far.messages, std::vector<std::string>{"three"});

  client->close(4001, "done");
  run_until([&] { return near.closed && far.closed; });
  EXPECT_EQ(near.closed->cause, Cause::by_us);
  EXPECT_EQ(far.closed->cause, Cause::by_peer);
  EXPECT_EQ(far.closed->code, 4001);
  EXPECT_EQ(far.closed->reason, "done");
}

TEST_F(WebSockets, ARefusalHasItsStatusHeadersAndBody) {
  connect("/refuse");
  ASSERT_TRUE(near.closed);
  EXPECT_EQ(near.closed->cause, Cause::refused);
  EXPECT_EQ(near.closed->refusal.status, 429);
  EXPECT_EQ(find_header(near.closed->refusal.headers, "retry-after"), "3");
  EXPECT_EQ(near.closed->refusal.body, "slow down");
}

TEST_F(WebSockets, ADrainWaitsForAnOpenSocketAndADroppedOneNeverLooksClosed) {
  connect("/");
  bool empty = false;
  server.drain([&] { empty = true; });
  EXPECT_TRUE(far.draining);
  EXPECT_FALSE(empty);
  WebSocket::discard(std::move(client));
  run_until([&] { return empty; });
  ASSERT_TRUE(far.closed);
  EXPECT_EQ(far.closed->cause, Cause::lost);
  EXPECT_FALSE(near.closed);
}

TEST_F(WebSockets, TheSenderOfAMessageOverTheLimitIsToldSo) {
  connect("/");
  client->send(std::string(2U << 20U, 'x'));
  run_until([&] { return near.closed && far.closed; });
  EXPECT_EQ(near.closed->code, close_code::too_big);
  EXPECT_EQ(near.closed->reason, "a message is over the limit of 1,048,576 bytes");
  EXPECT_EQ(far.closed->cause, Cause::malformed);
}

TEST_F(WebSockets, APausedReaderHoldsBackItsPeerAndLosesNothing) {
  connect("/");
  served->pause(true);
  std::size_t sent = 0;
  for (; client->unsent_bytes() == 0; ++sent) client->send(std::string(100'000, 'x'));
  served->pause(false);
  run_until([&] { return near.drained && far.messages.size() == sent; });
}

TEST_F(WebSockets, APeerThatReadsNothingIsDroppedAtTheLimit) {
  connect("/", {.max_unsent_bytes = 200'000});
  while (client->is_open()) client->send(std::string(100'000, 'x'));
  EXPECT_FALSE(near.closed);
  run_until([&] { return near.closed.has_value(); });
  EXPECT_EQ(near.closed->reason, "the peer has stopped reading");
}

TEST(WebSocketRequest, NeedsTheVersionAndAKey) {
  HttpHead head{.method = "GET",
                .headers = {{.name = "Upgrade", .value = "WebSocket"},
                            {.name = "Connection", .value = "keep-alive, Upgrade"}}};
  EXPECT_EQ(check_websocket_request(head).value_or(Response{}).status, 426);
  head.headers.push_back({.name = "Sec-WebSocket-Version", .value = "13"});
  EXPECT_EQ(check_websocket_request(head).value_or(Response{}).status, 400);
  head.headers.push_back({.name = "Sec-WebSocket-Key", .value = "dGhlIHNhbXBsZSBub25jZQ=="});
  EXPECT_FALSE(check_websocket_request(head));
}

}  // namespace
}  // namespace tokenpace::net
