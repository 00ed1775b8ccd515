#include "net/redis/connection.h"

#include <fmt/format.h>

#include <utility>

namespace tokenpace::redis {

Connection::Connection(net::Loop& loop, const ServerAddress& address, net::Resolver& resolver,
                       Events events)
    : loop_(loop),
      address_(address),
      events_(std::move(events)),
      dialer_(std::make_unique<net::Dialer>(loop, address.route, resolver,
                                            [this](net::Dialed end) { dialed(std::move(end)); })) {
  if (!address.user.empty()) {
    insist({"AUTH", address.user, address.password});
  } else if (!address.password.empty()) {
    insist({"AUTH", address.password});
  }
  if (address.database != 0) insist({"SELECT", std::to_string(address.database)});
}

void Connection::dialed(net::Dialed dialed) {
  loop_.dispose(std::move(dialer_));
  if (!dialed.stream) {
    fail({dialed.error, dialed.tls_failure == net::TlsFailure::certificate});
    return;
  }
  stream_ = std::move(dialed.stream);
  stream_->set_listener(*this);
  heard_at_ = now();
  stream_->write(std::exchange(early_, {}));
}

void Connection::ask(Words command, Callback then) {
  if (closed_) return;
  if (waiting_.empty()) heard_at_ = now();
  waiting_.push_back(std::move(then));
  if (stream_) {
    stream_->write(encode(command));
  } else {
    early_ += encode(command);
  }
}

void Connection::insist(Words command, Callback then) {
  ask(command,
      [this, verb = std::string(*command.begin()), then = std::move(then)](const Reply& reply) {
        if (reply.kind != Reply::Kind::error) {
          if (then) then(reply);
          return;
        }
        const bool passing = contains_any(reply.text, {"LOADING", "BUSY", "DOWN", "max number of"});
        // The error for an unknown command repeats its arguments.
        const std::vector secrets(address_.password.empty() ? 0 : 1, address_.password);
        fail({fmt::format("{} refused {}: {}", address_.name(), verb,
                          without_full_stop(printable(redact(reply.text, secrets), 200))),
              !passing});
      });
}

void Connection::on_bytes(std::string_view bytes, const Arrival& /*arrival*/) {
  heard_at_ = now();
  decoder_.feed(bytes);
  while (!closed_) {
    const std::optional<Reply> reply = decoder_.next();
    if (!reply) break;
    answered_ = true;
    if (events_.on_message && reply->items.size() == 3 && reply->items[0] == "message") {
      events_.on_message(reply->items[2]);
    } else if (!waiting_.empty()) {
      const Callback then = std::move(waiting_.front());
      waiting_.pop_front();
      then(*reply);
    }
  }
  if (decoder_.broken()) fail({address_.name() + " does not speak Redis's protocol", !answered_});
}

void Connection::on_closed(const std::string& error, const Arrival& /*arrival*/) {
  const bool may_want_tls = !answered_ && !address_.route.origin.tls();
  fail({fmt::format("{} closed the connection{}{}", address_.name(),
                    error.empty() ? "" : ": " + error,
                    may_want_tls ? " (for TLS, write rediss://)" : "")});
}

void Connection::fail(const Fault& fault) {
  if (closed_) return;
  close();
  events_.on_fault(fault);
}

void Connection::close() {
  closed_ = true;
  dialer_.reset();
  net::Stream::discard(std::move(stream_));
  waiting_.clear();
}

std::optional<Instant> Connection::waiting_since() const {
  return stream_ && !waiting_.empty() ? std::optional(heard_at_) : std::nullopt;
}

std::size_t Connection::unsent_bytes() const {
  return stream_ ? stream_->unsent_bytes() : early_.size();
}

}  // namespace tokenpace::redis
