#pragma once
// Sends one simulated reply, token by token and on time. A chunk of speech counts as a token.

#include <cstdint>
#include <string>

#include "base/random.h"
#include "net/server.h"
#include "sim/backend.h"
#include "sim/wire.h"

namespace tokenpace::sim {

// One reply, from the queue to its last token. Its times follow from the request's arrival, not
// from when the simulator got round to it, so lateness does not add up from token to token.
class Generation : public net::Session {
 public:
  Generation(Backend& backend, net::Responder& responder, Job job, Instant received_at,
             std::uint64_t seed);
  ~Generation() override;

  // False where the queue is full.
  bool join_queue();
  // The events that end the reply at once. The caller sends them, and then destroys it.
  std::string interrupt(std::string_view reason);

  [[nodiscard]] const Job& job() const { return job_; }

 private:
  void admitted(Instant at);
  void step();
  void begin_reply();
  bool send_due_events();  // false after the last
  void log_sent(std::int64_t count, Instant at);
  void finish();
  void plan_next_event();
  Instant transmit(std::string_view bytes, bool stamped = false);
  [[nodiscard]] bool next_is_hidden() const;
  [[nodiscard]] std::int64_t tokens_in_next_event() const;
  [[nodiscard]] bool holds_back() const { return !job_.stream || job_.faults.has(Fault::buffer); }

  Backend& backend_;
  const Settings& settings_;
  net::Responder& responder_;
  Job job_;
  ReplyTimings timings_;
  std::unique_ptr<Wire> wire_;
  Random random_;
  Engine::Request engine_request_;
  net::Timer timer_;
  Sent sent_;
  std::string held_;
  Instant due_;  // of the last token scheduled, on the server's side of the network
  Instant first_due_;
  double pace_ = 1;
  std::int64_t next_token_ = 0;
  std::int64_t held_tokens_ = 0;
  std::int64_t last_token_ = 0;  // one past it: a fault may end the reply early
  bool stalls_ = false;
  bool begun_ = false;
};

}  // namespace tokenpace::sim
