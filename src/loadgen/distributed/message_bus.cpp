#include "loadgen/distributed/message_bus.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/random.h"

namespace tokenpace::distributed {

namespace {

constexpr Duration stalled_after = 1s;

}  // namespace

MessageBus::MessageBus(const redis::ServerAddress& address, const Rank& rank)
    : address_(address),
      rank_(rank),
      number_(static_cast<std::int64_t>((fresh_seed() >> 1U) | 1U)),
      redis_(loop_, address, channel_of(rank.index),
             {.on_up = [this] { came_up(); },
              .on_down =
                  [this](const redis::Fault& fault) {
                    const std::scoped_lock lock(mutex_);
                    state_.fault = fault;
                  },
              .on_message = [this](std::string_view text) { take(text); }}),
      ticker_(loop_, [this] { tick(); }) {
  if (rank.index != 0) peers_[0];
  for (std::int64_t other = 1; rank.index == 0 && other < rank.count; ++other) peers_[other];
  ticker_.set(now());
  thread_ = std::thread([this] { loop_.run(); });
}

MessageBus::~MessageBus() {
  loop_.post([this] { loop_.stop(); });
  thread_.join();
}

std::string MessageBus::channel_of(std::int64_t rank) const {
  return address_.channel(fmt::format("run:{}:{}", rank_.job, rank));
}

void MessageBus::came_up() {
  const std::scoped_lock lock(mutex_);
  if (!state_.clock) state_.clock = redis_.clock();
  state_.fault.reset();
  for (auto& [rank, peer] : peers_) peer.channel.resend();
}

void MessageBus::send_what_is_due(std::int64_t rank, Peer& peer) {
  // The other ranks send first, so that rank 0 only ever answers a process that exists.
  if (!redis_.up() || (rank_.index == 0 && !peer.heard_at)) return;
  if (std::optional<Packet> packet = peer.channel.next_packet(now())) {
    packet->rank = rank_.index;
    packet->from = number_;
    packet->to = peer.number;
    redis_.publish(channel_of(rank), to_text(*packet));
  }
}

void MessageBus::tick() {
  ticker_.set(now() + (ReliableChannel::heartbeat / 2));
  const std::scoped_lock lock(mutex_);
  const Instant before = std::exchange(ticked_at_, now());
  for (auto& [rank, peer] : peers_) {
    // Time in which this process was stalled does not count as the others' silence.
    if (peer.heard_at && ticked_at_ - before > stalled_after) peer.heard_at = ticked_at_;
    send_what_is_due(rank, peer);
  }
}

// For a process that it has not been talking to.
bool MessageBus::accept_peer(std::int64_t rank, Peer& peer, const Packet& packet) {
  if (peer.heard_at) {
    if (rank_.index != 0 || !membership_open_ || packet.to != 0) return false;
    if (!peer.rival_since) peer.rival_since = now();
    if (*peer.heard_at - *peer.rival_since > stalled_after) state_.claimed_twice = rank;
    if (now() - *peer.heard_at < stalled_after) return false;
    peer = {};
  }
  peer.number = packet.from;
  peer.channel.resend();
  return true;
}

void MessageBus::close_membership() {
  const std::scoped_lock lock(mutex_);
  membership_open_ = false;
}

void MessageBus::take(std::string_view text) {
  std::optional<Packet> packet = packet_in(text);
  if (!packet || (packet->to != number_ && (packet->to != 0 || rank_.index != 0))) return;
  const std::scoped_lock lock(mutex_);
  const auto found = peers_.find(packet->rank);
  if (found == peers_.end()) return;
  auto& [rank, peer] = *found;
  if (peer.number != packet->from && !accept_peer(rank, peer, *packet)) return;
  peer.heard_at = now();
  for (std::string& message : peer.channel.take(std::move(*packet), now()))
    inbox_.push_back({rank, std::move(message)});
  send_what_is_due(rank, peer);
  changed_.notify_all();
}

void MessageBus::send(std::int64_t rank, std::string message) {
  const std::scoped_lock lock(mutex_);
  if (!peers_.contains(rank)) return;
  peers_[rank].channel.send(std::move(message));
  loop_.post([this, rank] {
    const std::scoped_lock later(mutex_);
    if (peers_.contains(rank)) send_what_is_due(rank, peers_[rank]);
  });
}

std::vector<MessageBus::Message> MessageBus::receive(Duration patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return !inbox_.empty(); });
  return std::exchange(inbox_, {});
}

void MessageBus::flush(Duration patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] {
    return std::ranges::all_of(peers_, [](const auto& each) {
      return !each.second.heard_at || each.second.channel.unconfirmed().empty();
    });
  });
}

std::vector<std::string> MessageBus::disconnect(std::int64_t rank) {
  const std::scoped_lock lock(mutex_);
  const auto peer = peers_.extract(rank);
  if (!peer) return {};
  const auto& left = peer.mapped().channel.unconfirmed();
  return {left.begin(), left.end()};
}

std::optional<Duration> MessageBus::silence(std::int64_t rank) {
  const std::scoped_lock lock(mutex_);
  const auto found = peers_.find(rank);
  if (found == peers_.end() || !found->second.heard_at) return std::nullopt;
  return std::max(ticked_at_ - *found->second.heard_at, Duration{});
}

MessageBus::State MessageBus::state() {
  const std::scoped_lock lock(mutex_);
  return state_;
}

}  // namespace tokenpace::distributed
