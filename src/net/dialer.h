#pragma once

// Opens one connection: DNS, TCP, a proxy's tunnel, TLS.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/http_parser.h"
#include "net/resolver.h"
#include "net/route.h"
#include "net/stream.h"

namespace tokenpace::net {

// What opening a connection took. `connect` includes a proxy's tunnel.
struct SetupTimes {
  std::optional<Duration> dns, connect, tls;
};

struct Dialed {
  std::unique_ptr<Stream> stream;  // null on failure; the receiver must give it a listener
  SetupTimes times;
  std::string error;
  TlsFailure tls_failure = TlsFailure::none;
  bool http2 = false;
};

// Destroying it abandons the attempt. The callback comes once, from the loop, and may hand the
// dialer to Loop::dispose.
class Dialer : Stream::Listener, HttpParser::Listener {
 public:
  Dialer(Loop& loop, const Route& route, Resolver& resolver, std::function<void(Dialed)> on_done);
  ~Dialer() override;

 private:
  void resolved(const Resolution& resolution);
  void try_next_address(std::string last_error);
  void connected();
  void secure();
  void timed_out();
  void finish(std::string error);

  void on_bytes(std::string_view bytes, const Arrival& arrival) override;
  void on_closed(const std::string& error, const Arrival& arrival) override;
  void on_secured() override;
  void on_head(HttpHead& head) override { tunnel_status_ = head.status; }
  void on_body(std::string_view /*bytes*/) override {}

  Loop& loop_;
  const Route& route_;
  Resolver& resolver_;
  std::function<void(Dialed)> on_done_;
  std::shared_ptr<Dialer*> self_;  // the resolver holds it weakly
  Timer timer_;
  Instant deadline_;
  Instant step_started_;
  std::vector<SocketAddress> addresses_;
  std::size_t tried_ = 0;
  Socket socket_;
  std::optional<Watch> connecting_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<HttpParser> tunnel_;
  int tunnel_status_ = 0;
  SetupTimes times_;
};

}  // namespace tokenpace::net
