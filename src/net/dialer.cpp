#include "net/dialer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/units.h"

namespace tokenpace::net {

Dialer::Dialer(Loop& loop, const Route& route, Resolver& resolver,
               std::function<void(Dialed)> on_done)
    : loop_(loop),
      route_(route),
      resolver_(resolver),
      on_done_(std::move(on_done)),
      self_(std::make_shared<Dialer*>(this)),
      timer_(loop, [this] { timed_out(); }),
      deadline_(now() + route.connect_timeout) {
  timer_.set(deadline_);
  resolver.lookup([weak = std::weak_ptr(self_)](const Resolution& resolution) {
    if (const auto self = weak.lock()) (*self)->resolved(resolution);
  });
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken event loop throws, which is fatal.
Dialer::~Dialer() { Stream::discard(std::move(stream_)); }

void Dialer::resolved(const Resolution& resolution) {
  times_.dns = resolution.took;
  addresses_ = resolution.addresses;
  step_started_ = now();
  try_next_address(resolution.error);
}

void Dialer::try_next_address(std::string last_error) {
  connecting_.reset();
  while (tried_ < addresses_.size()) {
    if (const int error = socket_.start_connect(addresses_[tried_++])) {
      // The error from IPv4 is more useful than that this machine lacks IPv6.
      if (last_error.empty()) last_error = errno_text(error);
      continue;
    }
    connecting_.emplace(loop_, socket_.descriptor(),
                        Watch::Callbacks{.on_writable = [this] { connected(); }});
    connecting_->await_writable();
    // An address that never answers must leave time for the others.
    const Duration share = tried_ < addresses_.size() ? (deadline_ - now()) / 2 : 0s;
    timer_.set(deadline_ - share);
    return;
  }
  finish(std::move(last_error));
}

void Dialer::connected() {
  if (const int error = socket_.connect_result()) {
    try_next_address(errno_text(error));
    return;
  }
  connecting_.reset();
  timer_.set(deadline_);
  resolver_.prefer(addresses_[tried_ - 1]);
  stream_ =
      std::make_unique<Stream>(loop_, std::move(socket_), *static_cast<Stream::Listener*>(this));
  if (!route_.timed) stream_->stop_timing();
  if (route_.tunnels()) {
    tunnel_ = std::make_unique<HttpParser>(HttpParser::Kind::response,
                                           *static_cast<HttpParser::Listener*>(this));
    stream_->write(render_tunnel_request(route_));
  } else {
    secure();
  }
}

void Dialer::secure() {
  times_.connect = now() - step_started_;
  step_started_ = now();
  if (route_.origin.tls()) {
    // Offer both protocols: a server without HTTP/2 may answer a lone "h2" with a TLS alert.
    stream_->start_tls(route_.tls, TlsClient{route_.origin.host, route_.http != HttpVersion::one});
  } else {
    finish("");
  }
}

void Dialer::on_bytes(std::string_view bytes, const Arrival& /*arrival*/) {
  if (!tunnel_) return;
  if (tunnel_->feed(bytes) == HttpParser::Progress::malformed) {
    finish("the proxy's answer is " + tunnel_->error());
  } else if (tunnel_status_ / 100 == 2) {
    tunnel_.reset();
    secure();
  } else if (tunnel_status_ != 0) {
    finish(fmt::format("the proxy refused the tunnel with HTTP {}", tunnel_status_));
  }
}

void Dialer::on_closed(const std::string& error, const Arrival& /*arrival*/) {
  if (stream_->tls_failure() != TlsFailure::none) {
    finish(error);
  } else {
    finish(tunnel_ ? "the proxy closed the connection" : "TLS failed: closed during the handshake");
  }
}

void Dialer::on_secured() {
  times_.tls = now() - step_started_;
  const bool declined = route_.http == HttpVersion::two && !stream_->agreed_on_http2();
  finish(declined ? "the server does not speak HTTP/2" : "");
}

void Dialer::timed_out() {
  const std::string waited = "no answer within " + format_duration(route_.connect_timeout);
  if (addresses_.empty()) {
    finish(fmt::format("cannot resolve {}: {}", route_.first_hop().host, waited));
  } else if (connecting_) {
    try_next_address(waited);
  } else {
    finish(times_.connect ? "TLS failed: " + waited : waited);
  }
}

void Dialer::finish(std::string error) {
  timer_.cancel();
  self_.reset();
  const TlsFailure tls_failure = stream_ ? stream_->tls_failure() : TlsFailure::none;
  if (!error.empty()) {
    Stream::discard(std::move(stream_));
    error = fmt::format(
        "cannot connect to {}{}: {}", route_.proxy && !times_.connect ? "the proxy " : "",
        (times_.connect ? route_.origin : route_.first_hop()).host_and_port(), error);
  }
  const bool http2 = stream_ && (route_.http == HttpVersion::two || stream_->agreed_on_http2());
  on_done_({.stream = std::move(stream_),
            .times = times_,
            .error = std::move(error),
            .tls_failure = tls_failure,
            .http2 = http2});
}

}  // namespace tokenpace::net
