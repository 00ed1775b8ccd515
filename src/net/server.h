#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "net/http_parser.h"
#include "net/stream.h"

namespace tokenpace::net {

struct ReceivedRequest {
  HttpHead head;
  std::string body;
  Instant at;  // when its last byte arrived
};

// The answer to one request: head(), any number of chunk(), then end() or hang_up(). What is
// written goes out at the next flush() or end(), so that the caller decides what shares a packet.
class Responder {
 public:
  virtual ~Responder() = default;
  virtual void head(int status, const Headers& headers) = 0;
  virtual void chunk(std::string_view bytes) = 0;
  virtual Instant flush(bool stamped) = 0;  // as Stream::write
  virtual void end(bool then_close) = 0;
  virtual void hang_up() = 0;
  // A whole response in place of all that.
  virtual void respond(int status, const Headers& headers, std::string_view body) = 0;
};

// Answers one request. It is destroyed after its response has ended, or when the client leaves.
class Session {
 public:
  virtual ~Session() = default;
};

// An HTTP/1.1 server on one loop. A client that sends a second request before the first is
// answered, or that lets too much pile up unread, is disconnected.
class Server {
 public:
  static constexpr std::size_t max_body_bytes = std::size_t{64} << 20U;
  static constexpr std::size_t max_unsent_bytes = std::size_t{64} << 20U;

  using Handler = std::function<std::unique_ptr<Session>(const ReceivedRequest&, Responder&)>;

  // Port 0 takes a free one. `tls` may be null. Throws Error.
  Server(Loop& loop, const std::string& host, std::uint16_t port, TlsContext tls, Handler handler);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  [[nodiscard]] std::uint16_t port() const { return socket_.local_port(); }

 private:
  class Connection;
  void accept();

  Loop& loop_;
  TlsContext tls_;
  Handler handler_;
  Socket socket_;
  std::unique_ptr<Watch> watch_;
  Timer retry_;
  std::list<std::unique_ptr<Connection>> connections_;
};

}  // namespace tokenpace::net
