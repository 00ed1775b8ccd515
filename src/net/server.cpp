#include "net/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "net/route.h"

namespace tokenpace::net {
namespace {

// A connection over the limit is told so, unless this many are already being told.
constexpr std::size_t most_surplus_connections = 64;

std::string lines_of(const Headers& headers) {
  std::string lines;
  for (const Header& header : headers) append_header(lines, header.name, header.value);
  return lines;
}

void append_number(std::string& out, std::uint64_t number, int base = 10) {
  std::array<char, 20> digits{};
  out.append(digits.data(),
             std::to_chars(digits.data(), digits.data() + digits.size(), number, base).ptr);
}

// Could another parser find a different end or host for this request (request smuggling)?
bool is_ambiguous(const HttpHead& head) {
  int framings = 0;
  int hosts = 0;
  for (const auto& [name, value] : head.headers) {
    if (equals_ignoring_case(name, "content-length")) {
      if (!std::ranges::all_of(value, is_digit)) return true;
      ++framings;
    } else if (equals_ignoring_case(name, "transfer-encoding")) {
      if (head.old_version || !equals_ignoring_case(value, "chunked")) return true;
      ++framings;
    } else if (equals_ignoring_case(name, "host")) {
      ++hosts;
    }
  }
  return framings > 1 || hosts > 1;
}

}  // namespace

std::size_t bytes_to_reserve(const HttpHead& head, std::size_t body_bytes) {
  std::size_t bytes = head.target.size() + body_bytes;
  for (const auto& [name, value] : head.headers) bytes += name.size() + value.size();
  return (2 * bytes) + (head.headers.capacity() * sizeof(Header));
}

void Responder::head(int status, const Headers& headers) {
  begin(status, lines_of(headers), std::nullopt);
}

void Responder::respond(int status, const Headers& headers, std::string_view body) {
  begin(status, lines_of(headers), body.size());
  chunk(body);
  end(false);
}

class Server::Connection final : Stream::Listener, HttpParser::Listener, Responder {
 public:
  using Place = std::list<std::unique_ptr<Connection>>::iterator;

  Connection(Server& server, Socket socket, Place place)
      : server_(server),
        place_(place),
        parser_(HttpParser::Kind::request, *this),
        stream_(std::make_unique<Stream>(server.loop_, std::move(socket),
                                         *static_cast<Stream::Listener*>(this))),
        surplus_(server.connections_.size() > server.settings_.max_connections) {
    if (!server.settings_.timed) stream_->stop_timing();
    if (server.settings_.tls) stream_->start_tls(server.settings_.tls, std::nullopt);
  }

  void check_time(Instant at, Duration patience) {
    if (phase_ == Phase::upgraded) return;
    if (stream_->unsent_bytes() == 0 ||
        std::exchange(sent_, stream_->sent_bytes()) != stream_->sent_bytes())
      read_at_ = at;
    const Duration allowed =
        patience + std::chrono::seconds(request_.body.size() / ServerSettings::slowest_bytes_per_s);
    if (at - read_at_ > 2 * patience) {
      lose(Session::Loss::client_not_reading);
    } else if (phase_ == Phase::receiving && (at - since_ > allowed || at - heard_at_ > patience)) {
      refuse(408, "the request took too long to arrive");
      send_refusal();
    } else if ((phase_ == Phase::lingering && at - since_ > patience) ||
               (phase_ == Phase::idle && stream_->unsent_bytes() == 0 &&
                at - since_ > idle_limit(patience))) {
      hang_up();
    }
  }

  // A new connection is not idle: its first request is on the way.
  void close_if_idle() {
    if (session_) session_->on_draining();
    if (phase_ != Phase::lingering && (phase_ != Phase::idle || !used_)) return;
    phase_ = Phase::closing;
    if (stream_->unsent_bytes() == 0) hang_up();
  }

  void lose(Session::Loss why) {
    if (session_) session_->on_lost(why);
    hang_up();
  }

 private:
  enum class Phase : std::uint8_t {
    idle,
    receiving,
    answering,
    upgraded,   // the session has the stream
    closing,    // once all is sent
    lingering,  // a client that is still sending would never see its refusal, were we to close
  };
  enum class Framing : std::uint8_t { chunked, plain, no_body };

  [[nodiscard]] Duration idle_limit(Duration patience) const {
    if (server_.draining_) return 250ms;
    return used_ ? 4 * patience : patience;
  }

  void list_output_memory(PrefetchList& list) const override {
    list.add(*this);
    if (stream_) stream_->list_output_memory(list);
    list.add(out_.data(), std::min(out_.capacity(), usual_event_bytes));
  }

  void on_bytes(std::string_view bytes, const Arrival& arrival) override {
    if (phase_ == Phase::closing || phase_ == Phase::lingering) return;
    if (phase_ == Phase::answering || (phase_ == Phase::idle && unsent_bytes() > 0)) {
      lose(Session::Loss::client_left);
      return;
    }
    if (std::exchange(phase_, Phase::receiving) == Phase::idle) since_ = arrival.at;
    heard_at_ = arrival.at;
    const HttpParser::Progress progress = parser_.feed(bytes);
    if (progress == HttpParser::Progress::malformed)
      refuse(parser_.head_too_large() ? 431 : 400, "the request is unreadable: " + parser_.error());
    if (refusal_) {
      send_refusal();
    } else if (progress == HttpParser::Progress::complete) {
      answer(arrival.at);
    }
  }

  void answer(Instant at) {
    phase_ = Phase::answering;
    used_ = true;
    keep_alive_ = parser_.reusable() && !old_version_;
    parser_.reset();
    ReceivedRequest request = take_request();
    request.at = at;
    auto session = server_.service_.answer(request, *this);
    if ((phase_ == Phase::answering && stream_) || phase_ == Phase::upgraded)
      session_ = std::move(session);
    if (server_.draining_ && session_) session_->on_draining();
  }

  ReceivedRequest take_request() {
    reserved_body_bytes_ = 0;
    has_reservation_ = false;
    return std::exchange(request_, {});
  }

  void on_closed(const std::string& /*error*/, const Arrival& /*arrival*/) override {
    lose(Session::Loss::client_left);
  }

  void on_drained() override {
    unsent_memory_.resize(0);
    if (phase_ == Phase::closing) {
      hang_up();
    } else if (session_) {
      session_->on_drained();
    }
  }

  void on_head(HttpHead& head) override {
    request_.head = std::move(head);
    const HttpHead& kept = request_.head;
    if (const auto id_for = server_.service_.request_id_for)
      request_id_ = request_.head.request_id = id_for(kept);
    old_version_ = kept.old_version;
    head_only_ = kept.method == "HEAD";
    if (is_ambiguous(kept))
      refuse(400,
             "the request's framing is ambiguous: give one Host, and one Content-Length or "
             "Transfer-Encoding: chunked");
    if (surplus_) refuse(503, "there are too many connections");
    if (!refusal_ && server_.service_.screen) refusal_ = server_.service_.screen(kept);
    check_size(kept.content_length.value_or(0));
    if (!refusal_) reserve(kept.content_length.value_or(0));
    if (refusal_) return;
    if (equals_ignoring_case(find_header(kept.headers, "expect"), "100-continue")) {
      stream_->write("HTTP/1.1 100 Continue\r\n\r\n");
    }
  }

  void on_body(std::string_view bytes) override {
    check_size(request_.body.size() + bytes.size());
    const std::size_t size = request_.body.size() + bytes.size();
    if (!refusal_ && size > reserved_body_bytes_)
      reserve(std::min(size + (size / 4), server_.settings_.max_body_bytes));
    if (!refusal_) request_.body += bytes;
  }

  // A body of known length is admitted whole or not at all: bodies that grew side by side could
  // all be refused half way.
  void reserve(std::size_t body_bytes) {
    const std::size_t bytes = bytes_to_reserve(request_.head, body_bytes);
    const auto& reservation_for = server_.service_.reservation_for;
    if (bytes >= MemoryBudget::uncounted_bytes && reservation_for &&
        !std::exchange(has_reservation_, true))
      request_.memory = reservation_for(request_.head);
    if (!request_.memory.try_resize(bytes, MemoryBudget::Use::request)) {
      refuse(503, "too many large requests are waiting for an answer");
      return;
    }
    reserved_body_bytes_ = body_bytes;
    request_.body.reserve(body_bytes);
  }

  void check_size(std::uint64_t bytes) {
    const std::size_t most = server_.settings_.max_body_bytes;
    if (bytes > most)
      refuse(413, fmt::format("the body is over the limit of {} bytes",
                              format_count(static_cast<std::int64_t>(most))));
  }

  void refuse(int status, const std::string& reason) {
    if (refusal_) return;
    const auto& word = server_.service_.refuse;
    refusal_ = word ? word(request_.head, status, reason) : Response{.status = status};
  }

  void send_refusal() {
    take_request();
    keep_alive_ = false;
    begin(refusal_->status, lines_of(refusal_->headers), refusal_->body.size());
    chunk(refusal_->body);
    flush(false);
    phase_ = Phase::lingering;
    since_ = now();
    if (server_.draining_) {
      hang_up();
    } else if (stream_) {
      stream_->stop_sending();
    }
  }

  void begin(int status, std::string_view lines, std::optional<std::uint64_t> length) override {
    keep_alive_ = keep_alive_ && !server_.draining_;
    out_ += "HTTP/1.1 ";
    append_number(out_, status);
    out_.append(" ").append(reason_phrase(status)).append("\r\n").append(lines);
    if (server_.service_.request_id_for != nullptr) add_request_id(lines);
    if (!keep_alive_) out_ += "Connection: close\r\n";
    const bool never_a_body = status == 204 || status == 304;
    framing_ = length || old_version_ ? Framing::plain : Framing::chunked;
    if (head_only_ || never_a_body) framing_ = Framing::no_body;
    if (length && !never_a_body) {
      out_ += "Content-Length: ";
      append_number(out_, *length);
      out_ += "\r\n";
    } else if (framing_ == Framing::chunked) {
      out_ += "Transfer-Encoding: chunked\r\n";
    }
    out_ += "\r\n";
  }

  void add_request_id(std::string_view lines) {
    if (request_id_.empty()) request_id_ = server_.service_.request_id_for({});
    if (!lines.starts_with("x-request-id:") && !contains(lines, "\nx-request-id:"))
      append_header(out_, request_id_header, request_id_);
    request_id_.clear();
  }

  void chunk(std::string_view bytes) override {
    if (framing_ == Framing::plain) out_ += bytes;
    if (bytes.empty() || framing_ != Framing::chunked) return;
    append_number(out_, bytes.size(), 16);
    out_.append("\r\n").append(bytes).append("\r\n");
  }

  Instant flush(bool stamped) override {
    constexpr std::size_t worth_keeping = 2'048;
    const Instant at = stream_ ? stream_->write(out_, stamped) : now();
    out_.clear();
    if (out_.capacity() > worth_keeping) std::string().swap(out_);
    unsent_memory_.resize(unsent_bytes());
    if (unsent_bytes() > server_.settings_.max_unsent_bytes) hang_up();
    return at;
  }

  void count_unsent_in(Reservation memory) override { unsent_memory_ = std::move(memory); }

  std::unique_ptr<Stream> take_stream() override {
    if (stream_) phase_ = Phase::upgraded;
    return std::move(stream_);
  }

  // No session can hold back what it has already written.
  bool can_keep_the_rest() {
    constexpr std::size_t kept_anyway = std::size_t{1} << 19U;
    if (unsent_bytes() <= kept_anyway) return true;
    unsent_memory_.resize(0);
    return unsent_memory_.try_resize(unsent_bytes(), MemoryBudget::Use::finished_reply);
  }

  [[nodiscard]] std::size_t unsent_bytes() const override {
    return stream_ ? stream_->unsent_bytes() : 0;
  }

  void end(bool then_close) override {
    if (framing_ == Framing::chunked) out_ += "0\r\n\r\n";
    since_ = flush(false);
    end_session();
    phase_ = keep_alive_ && !then_close && !server_.draining_ ? Phase::idle : Phase::closing;
    if ((phase_ == Phase::closing && unsent_bytes() == 0) || !can_keep_the_rest()) hang_up();
  }

  void end_session() {
    if (session_) server_.loop_.dispose(std::move(session_));
  }

  // The session may still write until the loop destroys it, which it does before this connection.
  void hang_up() override {
    if (!stream_ && phase_ != Phase::upgraded) return;
    if (phase_ == Phase::upgraded) phase_ = Phase::closing;
    Stream::discard(std::move(stream_));
    take_request();
    end_session();
    server_.forget(place_);
  }

  Server& server_;
  Place place_;
  HttpParser parser_;
  std::unique_ptr<Stream> stream_;
  ReceivedRequest request_;
  std::optional<Response> refusal_;
  std::size_t reserved_body_bytes_ = 0;
  std::string out_, request_id_;
  Reservation unsent_memory_;
  std::unique_ptr<Session> session_;
  Instant since_ = now();  // the start of this phase
  Instant heard_at_ = since_, read_at_ = since_;
  std::uint64_t sent_ = 0;
  Phase phase_ = Phase::idle;
  Framing framing_ = Framing::chunked;
  bool surplus_, has_reservation_ = false;
  bool used_ = false, keep_alive_ = true, old_version_ = false, head_only_ = false;
};

Server::Server(Loop& loop, ServerSettings settings, Service service)
    : loop_(loop),
      settings_(std::move(settings)),
      service_(std::move(service)),
      sweeper_(loop, [this] { sweep(); }) {
  if (settings_.patience) sweeper_.set(now());
}

Server::Server(Loop& loop, const std::string& host, std::uint16_t port, TlsContext tls,
               Handler handler)
    : Server(loop, {.tls = std::move(tls)}, {.answer = std::move(handler)}) {
  acceptor_.emplace(loop, host, port, [this](Socket socket) { adopt(std::move(socket)); });
}

Server::~Server() = default;

void Server::adopt(Socket socket) {
  const std::size_t open = connections_.size();
  if (open > most_surplus_connections &&
      open - most_surplus_connections >= settings_.max_connections)
    return;
  const auto place = connections_.emplace(connections_.end());
  *place = std::make_unique<Connection>(*this, std::move(socket), place);
}

void Server::forget(std::list<std::unique_ptr<Connection>>::iterator place) {
  loop_.dispose(std::move(*place));
  connections_.erase(place);
  if (connections_.empty() && on_empty_) std::exchange(on_empty_, nullptr)();
}

void Server::sweep() {
  const Instant at = now();
  const Duration patience = *settings_.patience;
  for (auto each = connections_.begin(); each != connections_.end();)
    (*each++)->check_time(at, patience);
  sweeper_.set(at + std::min<Duration>(patience / 4, 1s));
}

void Server::drain(std::function<void()> on_empty) {
  draining_ = true;
  acceptor_.reset();
  for (auto each = connections_.begin(); each != connections_.end();) (*each++)->close_if_idle();
  if (connections_.empty()) {
    on_empty();
  } else {
    on_empty_ = std::move(on_empty);
  }
}

void Server::abort() {
  while (!connections_.empty()) connections_.front()->lose(Session::Loss::shutting_down);
}

}  // namespace tokenpace::net
