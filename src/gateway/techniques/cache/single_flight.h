#pragma once

// Lets identical requests share one reply that is still arriving.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tokenpace::gateway::cache {

// Any thread may call it. Callbacks run under its lock, so they must only post.
class SingleFlight {
 public:
  enum class Stage : std::uint8_t { waiting, flowing, ended, broken_off };
  using Wake = std::function<void()>;

  // A reply that is not kept is held only until its followers have it, and this much at most.
  static constexpr std::size_t window_bytes = std::size_t{1} << 18U;

  class Flight {
    friend class SingleFlight;
    struct Follower {
      Wake wake;
      std::size_t offset = 0;  // of the next byte for it
    };
    std::string key_, bytes_, target_;
    std::size_t dropped_ = 0;  // bytes before those
    bool kept_ = true;
    Stage stage_ = Stage::waiting;
    std::map<std::uint64_t, Follower> followers_;
    Wake on_deserted_, on_caught_up_;
  };

  // Replies are kept whole while each is within `largest_reply`, and all within `most_bytes`.
  SingleFlight(std::size_t most_bytes, std::size_t largest_reply)
      : most_bytes_(most_bytes), largest_reply_(largest_reply) {}

  struct Participant {
    std::shared_ptr<Flight> flight;
    std::uint64_t follower = 0;  // 0 for the first to ask, who leads
  };
  Participant join(const std::string& key, Wake wake);

  // For the leader, who calls end() once, however it goes.
  void begin(Flight& flight, std::string_view target);
  // False once the reply is too large to keep. Then it takes no new followers.
  bool add(Flight& flight, std::string_view bytes);
  // Must the leader wait for its followers? If so, `then` is called when it need not.
  bool is_ahead(Flight& flight, Wake then);
  void end(Flight& flight, Stage stage);
  // The whole reply, if it is kept.
  [[nodiscard]] static const std::string& bytes_of(const Flight& flight) { return flight.bytes_; }
  // False where nobody follows, and then nobody will. Else `then` is called when the last has left.
  bool is_followed(Flight& flight, Wake then);

  // For a follower.
  struct Update {
    Stage stage = Stage::waiting;
    std::string bytes, target;
    bool more = false;  // more bytes can be read at once
  };
  Update read(const Participant& participant);
  void leave(const Participant& participant);

 private:
  void close(Flight& flight);
  void stop_keeping(Flight& flight);
  void trim(Flight& flight);
  static void wake_all(const Flight& flight);

  std::size_t most_bytes_, largest_reply_, bytes_ = 0;
  std::uint64_t followers_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Flight>> open_;
};

}  // namespace tokenpace::gateway::cache
