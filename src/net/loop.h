#pragma once

// The event loop, with its timers and socket watches.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "base/clock.h"

namespace tokenpace::net {

// One thread's event loop. Only post() may be called from another thread, and the loop must
// outlive its timers and watches.
class Loop {
 public:
  Loop();
  // A loop on a simulated clock, which moves only in run_until(). It polls no socket.
  explicit Loop(Instant start);
  ~Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  [[nodiscard]] Instant now() const { return simulated_now_ ? *simulated_now_ : base::now(); }

  void run();                     // until stop()
  void run_until(Instant until);  // on a simulated clock: all that falls due by then, in order
  void stop();
  void post(std::function<void()> task);

  void share_machine();  // with a server that it times

  // Destroys `object` once the running callback, which may be one of its own, has returned.
  void dispose(std::shared_ptr<void> object);

 private:
  friend class Timer;
  friend class Watch;
  struct State;
  std::unique_ptr<State> state_;
  std::optional<Instant> simulated_now_;
};

// May be set, cancelled or destroyed at any time, even by its own callback.
class Timer {
 public:
  Timer(Loop& loop, std::function<void()> on_due);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void set(Instant due);
  void cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// How closely a socket is watched. The loop wakes regularly while any socket is timed, so that it
// can say how long bytes may have waited, and serves urgent sockets before all other work.
enum class Attention : std::uint8_t { idle, timed, urgent };

// Reports when a descriptor, which it does not own, is ready. May be destroyed by its callbacks.
class Watch {
 public:
  struct Callbacks {
    // `empty_at` is the last time at which there was certainly nothing to read.
    std::function<void(Instant empty_at)> on_readable;
    std::function<void()> on_writable;
    std::span<const std::byte> state;  // what on_readable uses first, which is prefetched
  };

  Watch(Loop& loop, int descriptor, Callbacks callbacks);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // Each of these asks for one callback. Unless `some_left`, it comes only when more bytes arrive.
  void await_readable(bool some_left = false);
  void await_writable();
  void set_attention(Attention attention);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tokenpace::net
