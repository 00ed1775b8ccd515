#include "net/acceptor.h"

#include <fmt/format.h>

#include <cerrno>

#include "base/error.h"
#include "base/text.h"
#include "net/resolver.h"

namespace tokenpace::net {

Acceptor::Acceptor(Loop& loop, const std::string& host, std::uint16_t port,
                   std::function<void(Socket)> on_socket)
    : on_socket_(std::move(on_socket)), retry_(loop, [this] { accept(); }) {
  const Resolution resolution = resolve(host == "localhost" ? "127.0.0.1" : host, port);
  const int error = resolution.error.empty() ? socket_.listen(resolution.addresses.front()) : 0;
  if (error != 0 || !resolution.error.empty()) {
    throw Error(fmt::format("cannot listen on {}:{}: {}.", host, port,
                            error != 0 ? errno_text(error) : resolution.error),
                "Choose another address with --listen; port 0 takes any that is free.");
  }
  watch_.emplace(loop, socket_.descriptor(),
                 Watch::Callbacks{.on_readable = [this](Instant) { accept(); }});
  watch_->await_readable();
}

void Acceptor::accept() {
  constexpr int most_at_once = 256;
  int error = 0;
  for (int accepted = 0; accepted < most_at_once && error == 0; ++accepted) {
    Socket socket;
    error = socket_.accept(socket);
    if (error == 0) on_socket_(std::move(socket));
  }
  if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM) {
    retry_.set(now() + 50ms);
  } else {
    watch_->await_readable(error != EAGAIN);
  }
}

}  // namespace tokenpace::net
