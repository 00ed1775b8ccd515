#pragma once

// The HTTP/1.1 server that the gateway, the simulator and the pages run on.

#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/headers.h"
#include "net/acceptor.h"
#include "net/http_parser.h"
#include "net/loop.h"
#include "net/memory_budget.h"
#include "net/socket.h"
#include "net/stream.h"
#include "net/tls.h"

namespace tokenpace::net {

struct ReceivedRequest {
  HttpHead head;
  std::string body;
  Instant at;  // when its last byte arrived
  Reservation memory;
};

// The memory for a request with a body of that size, and for the copy that the gateway forwards.
std::size_t bytes_to_reserve(const HttpHead& head, std::size_t body_bytes);

// The answer to one request: head() or begin(), any number of chunk(), then end() or hang_up().
// What is written goes out at the next flush() or end(), so that the caller decides what shares a
// packet.
class Responder {
 public:
  virtual ~Responder() = default;

  // `lines` are headers, each ending in CRLF. Without a length, the body is chunked.
  virtual void begin(int status, std::string_view lines, std::optional<std::uint64_t> length) = 0;
  virtual void list_output_memory(PrefetchList& /*list*/) const {
  }  // what chunk() and flush() will use
  virtual void chunk(std::string_view bytes) = 0;
  virtual Instant flush(bool stamped) = 0;  // as Stream::write
  virtual void end(bool then_close) = 0;
  virtual void hang_up() = 0;
  [[nodiscard]] virtual std::size_t unsent_bytes() const = 0;
  virtual void count_unsent_in(Reservation /*memory*/) {}
  // For an upgrade, in place of a response. The connection still counts as one of the server's, and
  // its session is kept, until hang_up(). Null where there is no connection.
  virtual std::unique_ptr<Stream> take_stream() { return nullptr; }

  void head(int status, const Headers& headers);
  // A whole response in place of all that.
  void respond(int status, const Headers& headers, std::string_view body);
};

// Answers one request. It is destroyed after its response has ended, or its connection.
class Session {
 public:
  enum class Loss : std::uint8_t { client_left, client_not_reading, shutting_down };

  virtual ~Session() = default;

  virtual void on_drained() {}   // nothing is unsent any more
  virtual void on_draining() {}  // the server is waiting for this session to end
  // The connection is about to close. Only in a shutdown is anything that it writes still sent.
  virtual void on_lost(Loss /*why*/) {}
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;
};

struct ServerSettings {
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t slowest_bytes_per_s = 16'384;

  TlsContext tls;     // may be null
  bool timed = true;  // requests carry the kernel's times
  std::size_t max_body_bytes = std::size_t{64} << 20U;
  std::size_t max_unsent_bytes = std::size_t{64} << 20U;
  std::size_t max_connections = unlimited;
  // A request must arrive within this, plus its size at the slowest rate. A client may leave its
  // reply unread for twice as long, and be idle for four times.
  std::optional<Duration> patience;
};

// It runs on one loop. A client that sends a second request before the first is answered is
// disconnected.
class Server {
 public:
  using Handler = std::function<std::unique_ptr<Session>(ReceivedRequest&, Responder&)>;

  struct Service {
    Handler answer;
    // May reject a request by its headers, before any of its body is kept.
    std::function<std::optional<Response>(const HttpHead&)> screen;
    // Builds the response when the server itself rejects a request. The head may be empty.
    std::function<Response(const HttpHead&, int status, const std::string& reason)> refuse;
    // An empty reservation in the name of a request's tenant.
    std::function<Reservation(const HttpHead&)> reservation_for;
    // Each response gets it in `request_id_header`, unless it has that header, so spelt.
    std::string (*request_id_for)(const HttpHead&) = nullptr;
  };

  // For connections that are accepted elsewhere.
  Server(Loop& loop, ServerSettings settings, Service service);
  // Port 0 takes a free one. `tls` may be null. Throws Error.
  Server(Loop& loop, const std::string& host, std::uint16_t port, TlsContext tls, Handler handler);
  ~Server();

  [[nodiscard]] std::uint16_t port() const { return acceptor_->port(); }

  void adopt(Socket socket);
  void use_tls(TlsContext tls) { settings_.tls = std::move(tls); }  // for new connections
  // Closes each connection when it has no request under way, and calls back when none is left.
  void drain(std::function<void()> on_empty);
  void abort();  // closes them all now

 private:
  class Connection;

  void sweep();
  void forget(std::list<std::unique_ptr<Connection>>::iterator place);

  Loop& loop_;
  ServerSettings settings_;
  Service service_;
  std::optional<Acceptor> acceptor_;
  Timer sweeper_;
  bool draining_ = false;
  std::function<void()> on_empty_;
  std::list<std::unique_ptr<Connection>> connections_;
};

}  // namespace tokenpace::net
