#pragma once

// A listening socket that passes each new connection to a callback.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "net/loop.h"
#include "net/socket.h"

namespace tokenpace::net {

class Acceptor {
 public:
  // Port 0 takes a free one. Throws Error.
  Acceptor(Loop& loop, const std::string& host, std::uint16_t port,
           std::function<void(Socket)> on_socket);

  [[nodiscard]] std::uint16_t port() const { return socket_.local_port(); }

 private:
  void accept();

  std::function<void(Socket)> on_socket_;
  Socket socket_;
  std::optional<Watch> watch_;
  Timer retry_;
};

}  // namespace tokenpace::net
