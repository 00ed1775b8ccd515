#include "net/server.h"

#include <fmt/format.h>

#include <cerrno>
#include <iterator>
#include <utility>

#include "core/error.h"
#include "net/resolver.h"

namespace tokenpace::net {

class Server::Connection final : Stream::Listener, HttpParser::Listener, Responder {
 public:
  using Place = std::list<std::unique_ptr<Connection>>::iterator;

  Connection(Server& server, Socket socket, Place place)
      : server_(server),
        place_(place),
        parser_(HttpParser::Kind::request, *this),
        stream_(std::make_unique<Stream>(server.loop_, std::move(socket),
                                         *static_cast<Stream::Listener*>(this))) {
    if (server.tls_) stream_->start_tls(server.tls_, std::nullopt);
  }

 private:
  void on_bytes(std::string_view bytes, const Arrival& arrival) override {
    if (closing_) return;
    if (answering_) {
      hang_up();
      return;
    }
    const HttpParser::Progress progress = parser_.feed(bytes);
    if (progress == HttpParser::Progress::malformed || request_.body.size() > max_body_bytes) {
      keep_alive_ = false;
      respond(progress == HttpParser::Progress::malformed ? 400 : 413, {}, "");
    } else if (progress == HttpParser::Progress::complete) {
      answering_ = true;
      keep_alive_ = parser_.reusable();
      parser_.reset();
      request_.at = arrival.at;
      auto session = server_.handler_(std::exchange(request_, {}), *this);
      if (answering_) session_ = std::move(session);
    }
  }

  void on_closed(const std::string& /*error*/, const Arrival& /*arrival*/) override { hang_up(); }

  void on_drained() override {
    if (closing_) hang_up();
  }

  void on_head(const HttpHead& head) override {
    request_.head = head;
    if (equals_ignoring_case(find_header(head.headers, "expect"), "100-continue")) {
      stream_->write("HTTP/1.1 100 Continue\r\n\r\n");
    }
  }

  void on_body(std::string_view bytes) override { request_.body += bytes; }

  void write_head(int status, const Headers& headers, std::string_view framing) {
    fmt::format_to(std::back_inserter(out_), "HTTP/1.1 {} {}\r\n", status,
                   status == 200 ? "OK" : "Error");
    for (const Header& header : headers) out_ += header.name + ": " + header.value + "\r\n";
    if (!keep_alive_) out_ += "Connection: close\r\n";
    out_.append(framing).append("\r\n\r\n");
  }

  void head(int status, const Headers& headers) override {
    write_head(status, headers, "Transfer-Encoding: chunked");
  }

  void chunk(std::string_view bytes) override {
    if (bytes.empty()) return;
    fmt::format_to(std::back_inserter(out_), "{:x}\r\n", bytes.size());
    out_.append(bytes).append("\r\n");
  }

  Instant flush(bool stamped) override {
    const Instant at = stream_ ? stream_->write(out_, stamped) : now();
    out_.clear();
    if (stream_ && stream_->unsent_bytes() > max_unsent_bytes) hang_up();
    return at;
  }

  void end(bool then_close) override {
    out_ += "0\r\n\r\n";
    keep_alive_ = keep_alive_ && !then_close;
    complete();
  }

  void respond(int status, const Headers& headers, std::string_view body) override {
    write_head(status, headers, fmt::format("Content-Length: {}", body.size()));
    out_ += body;
    complete();
  }

  void complete() {
    flush(false);
    end_session();
    closing_ = !keep_alive_;
    if (closing_ && stream_ && stream_->unsent_bytes() == 0) hang_up();
  }

  void end_session() {
    answering_ = false;
    if (session_) server_.loop_.dispose(std::move(session_));
  }

  // The session may still write until the loop destroys it, which it does before this connection.
  void hang_up() override {
    if (!stream_) return;
    Stream::discard(std::move(stream_));
    end_session();
    server_.loop_.dispose(std::move(*place_));
    server_.connections_.erase(place_);
  }

  Server& server_;
  Place place_;
  HttpParser parser_;
  std::unique_ptr<Stream> stream_;
  ReceivedRequest request_;
  std::string out_;
  std::unique_ptr<Session> session_;
  bool answering_ = false;
  bool keep_alive_ = true;
  bool closing_ = false;
};

Server::Server(Loop& loop, const std::string& host, std::uint16_t port, TlsContext tls,
               Handler handler)
    : loop_(loop),
      tls_(std::move(tls)),
      handler_(std::move(handler)),
      retry_(loop, [this] { accept(); }) {
  const Resolution resolution = resolve(host == "localhost" ? "127.0.0.1" : host, port);
  const int error = resolution.error.empty() ? socket_.listen(resolution.addresses.front()) : 0;
  if (error != 0 || !resolution.error.empty()) {
    throw Error(fmt::format("cannot listen on {}:{}: {}.", host, port,
                            error != 0 ? errno_text(error) : resolution.error),
                "Choose another address with --listen; port 0 takes any that is free.");
  }
  watch_ = std::make_unique<Watch>(loop, socket_.descriptor(),
                                   Watch::Callbacks{.on_readable = [this](Instant) { accept(); }});
  watch_->await_readable();
}

Server::~Server() = default;

void Server::accept() {
  constexpr int most_at_once = 256;
  int error = 0;
  for (int accepted = 0; accepted < most_at_once && error == 0; ++accepted) {
    Socket socket;
    error = socket_.accept(socket);
    if (error != 0) continue;
    const auto place = connections_.emplace(connections_.end());
    *place = std::make_unique<Connection>(*this, std::move(socket), place);
  }
  if (error == EMFILE || error == ENFILE) {
    retry_.set(now() + 50ms);
  } else {
    watch_->await_readable();
  }
}

}  // namespace tokenpace::net
