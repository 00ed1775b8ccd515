#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tokenpace::cache {

// The replies that are still arriving, so that identical requests can share one. Any thread may
// call it. Callbacks run under its lock, so they only post.
class Flights {
 public:
  enum class Stage : std::uint8_t { waiting, flowing, ended, broken_off };
  using Wake = std::function<void()>;

  class Flight {
    friend class Flights;
    std::string key_, bytes_, target_;
    Stage stage_ = Stage::waiting;
    std::map<std::uint64_t, Wake> followers_;
    Wake on_deserted_;
  };

  explicit Flights(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  struct Seat {
    std::shared_ptr<Flight> flight;
    std::uint64_t follower = 0;  // 0 for the first to ask, who leads
  };
  Seat join(const std::string& key, Wake wake);

  // For the leader, who calls end() once, however it goes.
  void begin(Flight& flight, std::string_view target);
  bool add(Flight& flight, std::string_view bytes);  // false where it is not worth its room
  void end(Flight& flight, Stage stage);
  [[nodiscard]] static const std::string& bytes_of(const Flight& flight) { return flight.bytes_; }
  // False where nobody follows, and then nobody will. Else `then` is called when the last has left.
  bool is_followed(Flight& flight, Wake then);

  // For a follower.
  struct News {
    Stage stage = Stage::waiting;
    std::string bytes, target;
  };
  News since(const Flight& flight, std::size_t offset);
  void leave(const Seat& seat);

 private:
  void close(Flight& flight);
  static void wake_all(const Flight& flight);

  std::size_t most_bytes_, bytes_ = 0;
  std::uint64_t followers_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Flight>> open_;
};

}  // namespace tokenpace::cache
