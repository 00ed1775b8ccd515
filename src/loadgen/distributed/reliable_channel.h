#pragma once
// Reliable, ordered delivery of messages over a link that loses packets.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace tokenpace::distributed {

struct Packet {
  std::int64_t rank = 0;              // of its sender
  std::int64_t from = 0, to = 0;      // a random number for each process; 0 for one not yet heard
  std::int64_t first = 0;             // the number of its first message
  std::int64_t received = 0;          // how many its sender has had
  std::vector<std::string> messages;  // none holds a line break

  bool operator==(const Packet&) const = default;
};

std::string to_text(const Packet& packet);
std::optional<Packet> packet_in(std::string_view text);

// One end of a channel between two processes. Each message arrives once and in order, even if
// packets are lost or repeated, so Redis need store nothing and may restart. It reads no clock.
class ReliableChannel {
 public:
  static constexpr Duration heartbeat = 100ms, resend_after = 1s;
  static constexpr std::size_t most_bytes_under_way = std::size_t{2} << 20U;

  void send(std::string message) { unconfirmed_.push_back(std::move(message)); }
  void resend();

  std::optional<Packet> next_packet(Instant at);
  std::vector<std::string> take(Packet packet, Instant at);  // the messages that are new

  [[nodiscard]] const std::deque<std::string>& unconfirmed() const { return unconfirmed_; }

 private:
  std::deque<std::string> unconfirmed_;
  std::size_t under_way_ = 0, bytes_under_way_ = 0;  // the first of those
  std::int64_t confirmed_ = 0, received_ = 0;
  Instant sent_at_, waiting_since_;
  bool owes_receipt_ = true;
};

}  // namespace tokenpace::distributed
