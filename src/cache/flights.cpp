#include "cache/flights.h"

namespace tokenpace::cache {

Flights::Seat Flights::join(const std::string& key, Wake wake) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Flight>& flight = open_[key];
  if (flight) {
    flight->followers_[++followers_] = std::move(wake);
    return {flight, followers_};
  }
  flight = std::make_shared<Flight>();
  flight->key_ = key;
  return {flight};
}

void Flights::wake_all(const Flight& flight) {
  for (const auto& [number, wake] : flight.followers_) wake();
}

void Flights::close(Flight& flight) {
  const auto found = open_.find(flight.key_);
  if (found != open_.end() && found->second.get() == &flight) open_.erase(found);
}

void Flights::begin(Flight& flight, std::string_view target) {
  const std::scoped_lock lock(mutex_);
  flight.stage_ = Stage::flowing;
  flight.target_ = target;
}

bool Flights::add(Flight& flight, std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (flight.followers_.empty() && bytes_ + bytes.size() > most_bytes_) {
    close(flight);
    return false;
  }
  bytes_ += bytes.size();
  flight.bytes_ += bytes;
  wake_all(flight);
  return true;
}

void Flights::end(Flight& flight, Stage stage) {
  const std::scoped_lock lock(mutex_);
  close(flight);
  bytes_ -= flight.bytes_.size();
  flight.stage_ = stage;
  flight.on_deserted_ = nullptr;
  wake_all(flight);
}

bool Flights::is_followed(Flight& flight, Wake then) {
  const std::scoped_lock lock(mutex_);
  if (flight.followers_.empty()) {
    close(flight);
    return false;
  }
  flight.on_deserted_ = std::move(then);
  return true;
}

Flights::News Flights::since(const Flight& flight, std::size_t offset) {
  const std::scoped_lock lock(mutex_);
  return {flight.stage_, flight.bytes_.substr(offset), flight.target_};
}

void Flights::leave(const Seat& seat) {
  const std::scoped_lock lock(mutex_);
  Flight& flight = *seat.flight;
  if (flight.followers_.erase(seat.follower) == 0 || !flight.followers_.empty() ||
      !flight.on_deserted_)
    return;
  close(flight);
  flight.on_deserted_();
}

}  // namespace tokenpace::cache
