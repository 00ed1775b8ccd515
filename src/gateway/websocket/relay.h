#pragma once

// What every relayed WebSocket has: its two sockets, the choice of a target and failover,
// backpressure, time limits and an ending. A subclass reads the messages, and makes the records.

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/proxy/worker.h"
#include "gateway/websocket/socket_failure.h"
#include "gateway/websocket/websocket.h"

namespace tokenpace::gateway {

class Relay : public net::Session {
 public:
  struct Client {
    Worker& worker;
    Api api;
    net::HttpHead head;
    const Key* key;
    net::Responder& responder;
    SocketLimits limits;
  };

  explicit Relay(Client client);
  virtual void start() { accept_client(); }

 protected:
  // What takes a slot at a target: a voice session, or one response.
  struct Call {
    std::unique_ptr<RequestContext> context;
    std::optional<routing::Lease> lease;
    std::optional<std::size_t> target;  // in its route: the one that has it, or failed last
    Duration queued{};
    std::vector<OtherAttempt> failed;
  };

  struct Ending {
    llm::Cut cut;                    // of any turn that is open
    std::optional<Problem> problem;  // for the client
    int code = net::close_code::normal;
    std::string reason;  // if there is no problem
    bool by_target = false;
  };

  using Message = net::WebSocket::Message;

  // None is passed on while a call is being placed, so they stay in order.
  virtual void from_client(const Message& message) = 0;
  virtual void from_target(const Message& message) = 0;  // before the client gets it
  // The target's socket is open. After a failover, this comes again.
  virtual void on_placed(Call& call) = 0;
  // It has been recorded, and holds no slot.
  virtual void on_turned_away(Call& call, const Problem& problem) = 0;
  virtual void on_ending(const Ending& ending) = 0;  // it must finish every call
  virtual void on_tick(Instant at) = 0;
  [[nodiscard]] virtual bool owes_a_reply() const = 0;
  virtual void on_key_changed() {}
  virtual void after_flush() {}  // all that has come so far has been passed on

  std::unique_ptr<RequestContext> new_context(std::string body, Instant at, Endpoint endpoint);
  void place(Call& call);  // which must not move meanwhile
  void turn_away(Call& call, const Problem& problem);
  void record(Call& call, Record&& made, Instant at);
  void finish(Call& call, const routing::Report& report);
  // Ends the session if a turn is past one of its route's time limits.
  void check_timeouts(const Route& route, Instant began, std::optional<Instant> last_output,
                      Instant at);

  void to_target(std::string_view message, bool binary) const;
  // Where the API has no error event, this ends the session.
  void reject(const Problem& problem, const JsonObject& answered);
  void end(const Ending& ending);
  void end_with(const Problem& problem, int code);
  void end_for_shutdown();

  [[nodiscard]] bool has_ended() const { return ended_; }
  [[nodiscard]] bool is_placing(const Call& call) const { return placing_ == &call; }
  // The last moment at which backpressure kept either socket from being read.
  [[nodiscard]] Instant held_back_at() const;

  Worker& worker_;
  routing::Dispatcher& dispatcher_;
  const Api api_;
  const net::HttpHead head_;
  const Key* key_;
  const Upstream* upstream_ = nullptr;  // while there is a socket to it
  TargetHandshake handshake_;
  net::Reservation memory_;

 private:
  // One of the two sockets.
  struct Side final : net::WebSocket::Listener {
    explicit Side(Relay& owner) : relay(owner) {}

    void on_open(const net::WebSocket::Opened& /*opened*/) override;
    void on_message(const Message& message) override;
    void on_lull() override { relay.flush(); }
    void on_drained() override { relay.flush(); }
    void on_closed(const net::WebSocket::Closed& closed) override;

    [[nodiscard]] std::size_t unsent_bytes() const { return socket ? socket->unsent_bytes() : 0; }
    [[nodiscard]] Duration unread_for(Instant at);

    Relay& relay;
    std::unique_ptr<net::WebSocket> socket;
    bool paused = false;
    std::size_t last_unsent = 0;
    Instant read_at;
  };

  struct Waiting {
    std::string data;
    Message message;
  };

  void accept_client();
  void client_sent(const Message& message);
  void target_sent(const Message& message);
  void client_closed(const net::WebSocket::Closed& closed);
  void target_closed(const net::WebSocket::Closed& closed);
  void take_waiting();
  void flush();
  void pause(Side& side, bool paused);
  bool follow_reload();
  void tick();

  void admit();
  void act(const routing::Decision& decision);
  void connect();
  [[nodiscard]] SocketAttempt attempt() const;
  void check_opening(Instant at);
  bool fails_over_on(const Message& first);
  void fail_over(SocketFailure failure);
  void give_up(const routing::Refusal& refusal);
  void dismiss(Call& call, const Problem& problem, Record&& made);
  void release(Call& call, const routing::Report& report);

  void on_lost(Loss why) override;

  net::Responder& responder_;
  SocketLimits limits_;
  std::shared_ptr<const WorkerConfig> key_config_, target_config_;  // they own those two pointers
  std::string owner_;
  Side client_{*this}, target_{*this};
  Inbox inbox_;
  net::Timer ticker_, admission_timer_;
  Call* placing_ = nullptr;  // until it has a slot, at a target that has answered something
  std::optional<Instant> queued_since_;
  std::optional<SocketFailure> last_failure_;
  std::optional<Duration> retry_after_;  // of the last refusal
  std::deque<Waiting> waiting_;
  std::size_t waiting_bytes_ = 0;
  Instant active_at_, pinged_at_, resumed_at_;
  bool target_opened_ = false, target_answered_ = false;
  bool has_called_ = false, has_timeouts_ = false, taking_ = false, ended_ = false;
};

}  // namespace tokenpace::gateway
