#include "loadgen/distributed/reliable_channel.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::distributed {

std::string to_text(const Packet& packet) {
  std::string text = fmt::format("{} {} {} {} {}", packet.rank, packet.from, packet.to,
                                 packet.first, packet.received);
  for (const std::string& message : packet.messages) text.append("\n").append(message);
  return text;
}

std::optional<Packet> packet_in(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::vector<std::string_view> words = split(lines.front(), ' ');
  Packet packet{.messages = {lines.begin() + 1, lines.end()}};
  const std::array numbers{&packet.rank, &packet.from, &packet.to, &packet.first, &packet.received};
  if (words.size() != numbers.size()) return std::nullopt;
  for (std::size_t i = 0; std::int64_t* number : numbers) {
    *number = parse_as<std::int64_t>(words[i++]).value_or(-1);
    if (*number < 0) return std::nullopt;
  }
  return packet;
}

void ReliableChannel::resend() { under_way_ = bytes_under_way_ = 0; }

std::optional<Packet> ReliableChannel::next_packet(Instant at) {
  if (at - waiting_since_ >= resend_after) resend();
  if (under_way_ == 0) waiting_since_ = at;
  Packet packet{.first = confirmed_ + static_cast<std::int64_t>(under_way_), .received = received_};
  while (under_way_ < unconfirmed_.size() && bytes_under_way_ < most_bytes_under_way)
    bytes_under_way_ += packet.messages.emplace_back(unconfirmed_[under_way_++]).size();
  if (packet.messages.empty() && !owes_receipt_ && at - sent_at_ < heartbeat) return std::nullopt;
  owes_receipt_ = false;
  sent_at_ = at;
  return packet;
}

std::vector<std::string> ReliableChannel::take(Packet packet, Instant at) {
  for (; confirmed_ < packet.received && !unconfirmed_.empty(); ++confirmed_) {
    if (under_way_ > 0) {
      --under_way_;
      bytes_under_way_ -= unconfirmed_.front().size();
    }
    unconfirmed_.pop_front();
    waiting_since_ = at;
  }
  const std::int64_t known = received_ - packet.first;
  owes_receipt_ = owes_receipt_ || !packet.messages.empty();
  if (known < 0 || known >= std::ssize(packet.messages)) return {};
  packet.messages.erase(packet.messages.begin(), packet.messages.begin() + known);
  received_ += std::ssize(packet.messages);
  return std::move(packet.messages);
}

}  // namespace tokenpace::distributed
