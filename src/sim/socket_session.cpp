#include "sim/socket_session.h"

#include <utility>

#include "base/text.h"
#include "sim/generation.h"

namespace tokenpace::sim {

// Takes a stream of JSON lines, and sends each line as a message.
class SocketSession::Reply final : public net::Responder {
 public:
  Reply(SocketSession& session, std::string lane) : session_(session), lane_(std::move(lane)) {}

  void begin(int /*status*/, std::string_view /*lines*/,
             std::optional<std::uint64_t> /*length*/) override {}

  void chunk(std::string_view bytes) override {
    if (!session_.socket_) return;
    session_.queue_what_is_due();
    partial_ += bytes;
    std::string_view rest = partial_;
    for (std::size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      const std::string_view line = trim(rest.substr(0, end));
      if (!line.empty()) session_.socket_->queue(line, session_.binary_frames_);
      rest.remove_prefix(end + 1);
    }
    partial_.erase(0, partial_.size() - rest.size());
  }

  Instant flush(bool stamped) override {
    return session_.socket_ ? session_.socket_->flush(stamped) : now();
  }

  void end(bool then_close) override {
    flush(false);
    session_.end_reply(lane_, then_close);
  }

  void hang_up() override { net::WebSocket::discard(std::move(session_.socket_)); }
  [[nodiscard]] std::size_t unsent_bytes() const override { return 0; }

  std::unique_ptr<Generation> generation;

 private:
  SocketSession& session_;
  std::string lane_, partial_;
};

SocketSession::SocketSession(const Upgrade& upgrade, bool binary_frames)
    : backend_(upgrade.backend),
      settings_(backend_.settings),
      id_(backend_.new_id()),
      arrival_(Arrival::exactly(upgrade.request.at)),
      head_(upgrade.request.head),
      responder_(upgrade.responder),
      binary_frames_(binary_frames),
      timer_(backend_.loop, [this] { socket_ ? send_what_is_due() : open(); }) {
  timer_.set(arrival_.at + settings_.round_trip);
}

SocketSession::~SocketSession() = default;

void SocketSession::open() {
  socket_ = std::make_unique<net::WebSocket>(backend_.loop, std::exchange(head_, {}), responder_,
                                             Headers{{"x-request-id", id_}},
                                             *static_cast<net::WebSocket::Listener*>(this));
  opened_at_ = now();
  opened();
}

void SocketSession::on_message(const net::WebSocket::Message& message) {
  if (closing_) return;
  arrival_ = message.arrival;
  if (arrival_.stamped && !message.more_followed) arrival_.earliest = arrival_.at;
  receive(message.data);
}

void SocketSession::say(std::string message) { post({.text = std::move(message)}); }

void SocketSession::close(int code, std::string reason) {
  closing_ = true;
  post({.text = std::move(reason), .close_code = code});
}

void SocketSession::post(Outgoing outgoing) {
  outgoing.due = arrival_.at + settings_.round_trip;
  if (outbox_.empty()) timer_.set(outgoing.due);
  outbox_.push_back(std::move(outgoing));
}

void SocketSession::queue_what_is_due() {
  for (; !outbox_.empty() && outbox_.front().due <= now(); outbox_.pop_front()) {
    const Outgoing& next = outbox_.front();
    if (next.close_code) {
      socket_->close(*next.close_code, next.text);
    } else {
      socket_->queue(next.text, binary_frames_);
    }
  }
}

void SocketSession::send_what_is_due() {
  queue_what_is_due();
  socket_->flush();
  if (!outbox_.empty()) timer_.set(outbox_.front().due);
}

std::optional<Refusal> SocketSession::start_reply(Job job, Instant received_at) {
  job.opened_at = opened_at_;
  const std::string lane = job.lane;
  auto reply = std::make_unique<Reply>(*this, lane);
  Headers unused;
  auto started = backend_.start(std::move(job), *reply, received_at, unused);
  if (const auto* refusal = std::get_if<Refusal>(&started)) return *refusal;
  reply->generation = std::move(std::get<0>(started));
  replies_[lane] = std::move(reply);
  return std::nullopt;
}

void SocketSession::interrupt_reply(std::string_view reason) {
  const auto reply = replies_.extract("");
  if (!reply) return;
  const std::string lines = reply.mapped()->generation->interrupt(reason);
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) say(std::string(line));
  }
}

void SocketSession::end_reply(const std::string& lane, bool then_close) {
  const std::shared_ptr<Reply> reply = std::move(replies_.extract(lane).mapped());
  backend_.loop.dispose(reply);
  const Job& job = reply->generation->job();
  // A socket has no body to end early, so it is the socket that ends.
  if (socket_ && (then_close || job.faults.has(Fault::truncate))) {
    socket_->close();
  } else {
    reply_ended(lane, job);
  }
}

}  // namespace tokenpace::sim
