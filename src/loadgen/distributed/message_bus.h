#pragma once
// Messaging between ranks, through Redis.

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "loadgen/distributed/launcher.h"
#include "loadgen/distributed/reliable_channel.h"
#include "net/redis/client.h"

namespace tokenpace::distributed {

// Carries messages between rank 0 and each other rank, on a thread of its own, which also sends
// this process's heartbeats.
class MessageBus {
 public:
  MessageBus(const redis::ServerAddress& address, const Rank& rank);
  ~MessageBus();

  void send(std::int64_t rank, std::string message);
  struct Message {
    std::int64_t rank = 0;
    std::string text;
  };
  std::vector<Message> receive(Duration patience);  // waits for the first
  void flush(Duration patience);                    // waits until all that was sent has arrived

  // Until this is called, a new process can replace a rank that has gone silent.
  void close_membership();
  // Closes the channel to a rank. Returns the messages that may not have reached it.
  std::vector<std::string> disconnect(std::int64_t rank);
  std::optional<Duration> silence(std::int64_t rank);  // nothing until it has been heard

  struct State {
    std::optional<redis::SharedClock> clock;  // as first read
    std::optional<redis::Fault> fault;        // while Redis is down
    std::optional<std::int64_t> claimed_twice;
  };
  State state();

 private:
  struct Peer {
    ReliableChannel channel;
    std::int64_t number = 0;
    std::optional<Instant> heard_at, rival_since;
  };

  [[nodiscard]] std::string channel_of(std::int64_t rank) const;
  void came_up();
  bool accept_peer(std::int64_t rank, Peer& peer, const Packet& packet);
  void take(std::string_view text);
  void send_what_is_due(std::int64_t rank, Peer& peer);
  void tick();

  const redis::ServerAddress address_;
  const Rank rank_;
  const std::int64_t number_;

  std::mutex mutex_;  // guards the members below
  std::map<std::int64_t, Peer> peers_;
  std::vector<Message> inbox_;
  State state_;
  Instant ticked_at_ = now();
  bool membership_open_ = true;
  std::condition_variable changed_;

  net::Loop loop_;
  redis::Redis redis_;
  net::Timer ticker_;
  std::thread thread_;
};

}  // namespace tokenpace::distributed
