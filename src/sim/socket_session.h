#pragma once
// One WebSocket of the simulator's: its round trip, and replies sent as messages.

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/websocket.h"
#include "sim/backend.h"

namespace tokenpace::sim {

// Each API that runs over a WebSocket derives from it. It has one reply at a time in each lane.
class SocketSession : public net::Session, net::WebSocket::Listener {
 public:
  struct Upgrade {
    Backend& backend;
    const net::ReceivedRequest& request;
    net::Responder& responder;
  };

  SocketSession(const Upgrade& upgrade, bool binary_frames);
  ~SocketSession() override;

 protected:
  virtual void opened() {}
  virtual void receive(std::string_view message) = 0;
  virtual void reply_ended(const std::string& /*lane*/, const Job& /*job*/) {}

  // These happen one round trip after the arrival of the last message.
  void say(std::string message);
  void close(int code, std::string reason);

  [[nodiscard]] std::optional<Refusal> start_reply(Job job, Instant received_at);
  [[nodiscard]] bool is_replying(const std::string& lane = {}) const {
    return replies_.contains(lane);
  }
  void interrupt_reply(std::string_view reason);

  Backend& backend_;
  const Settings& settings_;
  const std::string id_;
  // Of the last message. `earliest` differs only where that time is in doubt.
  Arrival arrival_;

 private:
  class Reply;
  struct Outgoing {
    Instant due;
    std::string text;
    std::optional<int> close_code;
  };

  void open();
  void post(Outgoing outgoing);
  void queue_what_is_due();
  void send_what_is_due();
  void end_reply(const std::string& lane, bool then_close);

  void on_message(const net::WebSocket::Message& message) override;
  void on_closed(const net::WebSocket::Closed& /*closed*/) override {}

  net::HttpHead head_;
  net::Responder& responder_;
  Instant opened_at_;
  bool binary_frames_;
  bool closing_ = false;
  net::Timer timer_;
  std::unique_ptr<net::WebSocket> socket_;
  std::deque<Outgoing> outbox_;
  std::map<std::string, std::unique_ptr<Reply>> replies_;
};

std::unique_ptr<net::Session> open_realtime(const SocketSession::Upgrade& upgrade);
std::unique_ptr<net::Session> open_gemini_live(const SocketSession::Upgrade& upgrade);
std::unique_ptr<net::Session> open_responses(const SocketSession::Upgrade& upgrade);

}  // namespace tokenpace::sim
