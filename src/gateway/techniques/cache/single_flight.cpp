#include "gateway/techniques/cache/single_flight.h"

#include <algorithm>
#include <utility>

namespace tokenpace::gateway::cache {

SingleFlight::Participant SingleFlight::join(const std::string& key, Wake wake) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Flight>& flight = open_[key];
  if (flight) {
    flight->followers_[++followers_].wake = std::move(wake);
    return {flight, followers_};
  }
  flight = std::make_shared<Flight>();
  flight->key_ = key;
  return {flight};
}

void SingleFlight::wake_all(const Flight& flight) {
  for (const auto& [number, follower] : flight.followers_) follower.wake();
}

void SingleFlight::close(Flight& flight) {
  const auto found = open_.find(flight.key_);
  if (found != open_.end() && found->second.get() == &flight) open_.erase(found);
}

void SingleFlight::begin(Flight& flight, std::string_view target) {
  const std::scoped_lock lock(mutex_);
  flight.stage_ = Stage::flowing;
  flight.target_ = target;
}

void SingleFlight::stop_keeping(Flight& flight) {
  flight.kept_ = false;
  close(flight);
}

void SingleFlight::trim(Flight& flight) {
  if (flight.kept_) return;
  std::size_t done = flight.bytes_.size();
  for (const auto& [number, follower] : flight.followers_)
    done = std::min(done, follower.offset - flight.dropped_);
  // By halves, so that no byte is moved often.
  if (done * 2 < flight.bytes_.size()) return;
  flight.bytes_.erase(0, done);
  flight.bytes_.shrink_to_fit();
  flight.dropped_ += done;
  bytes_ -= done;
  if (flight.bytes_.size() < window_bytes && flight.on_caught_up_)
    std::exchange(flight.on_caught_up_, nullptr)();
}

bool SingleFlight::add(Flight& flight, std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  const bool full = bytes_ + bytes.size() > most_bytes_;
  if (full || flight.bytes_.size() + bytes.size() > largest_reply_) stop_keeping(flight);
  // Followers that have been sent nothing can still ask for themselves.
  if (full && flight.dropped_ + flight.bytes_.size() == 0) flight.stage_ = Stage::broken_off;
  if (flight.kept_ || (!flight.followers_.empty() && flight.stage_ != Stage::broken_off)) {
    flight.bytes_ += bytes;
    bytes_ += bytes.size();
  }
  trim(flight);
  wake_all(flight);
  return flight.kept_;
}

bool SingleFlight::is_ahead(Flight& flight, Wake then) {
  const std::scoped_lock lock(mutex_);
  if (flight.kept_ || flight.bytes_.size() < window_bytes) return false;
  flight.on_caught_up_ = std::move(then);
  return true;
}

void SingleFlight::end(Flight& flight, Stage stage) {
  const std::scoped_lock lock(mutex_);
  stop_keeping(flight);
  flight.stage_ = stage;
  flight.on_deserted_ = flight.on_caught_up_ = nullptr;
  trim(flight);
  wake_all(flight);
}

bool SingleFlight::is_followed(Flight& flight, Wake then) {
  const std::scoped_lock lock(mutex_);
  if (flight.followers_.empty()) {
    close(flight);
    return false;
  }
  flight.on_deserted_ = std::move(then);
  return true;
}

SingleFlight::Update SingleFlight::read(const Participant& participant) {
  constexpr std::size_t most = 65'536;
  const std::scoped_lock lock(mutex_);
  Flight& flight = *participant.flight;
  std::size_t& offset = flight.followers_.at(participant.follower).offset;
  Update update{flight.stage_, flight.bytes_.substr(offset - flight.dropped_, most),
                flight.target_};
  offset += update.bytes.size();
  update.more = offset < flight.dropped_ + flight.bytes_.size();
  trim(flight);
  return update;
}

void SingleFlight::leave(const Participant& participant) {
  const std::scoped_lock lock(mutex_);
  Flight& flight = *participant.flight;
  if (flight.followers_.erase(participant.follower) == 0) return;
  trim(flight);
  if (!flight.followers_.empty() || !flight.on_deserted_) return;
  close(flight);
  flight.on_deserted_();
}

}  // namespace tokenpace::gateway::cache
