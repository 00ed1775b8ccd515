#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "net/dialer.h"

namespace tokenpace::net {

// One thread's connections to one server.
//
// It keeps `warm` connections open ahead of need, counting those in use. Some servers close after
// every reply; while one does, those in use stop counting, so that each request finds a spare
// waiting. With `warm` at zero, no connection is used twice.
//
// Connections go out in the order they were opened. A server with a thread for each takes them up
// in that order, so a spare never holds the thread that a request is waiting for.
class Pool {
 public:
  Pool(Loop& loop, Route route, std::size_t warm);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // Opens the warm connections, and calls back when all are open or one could not be.
  void warm_up(std::function<void()> on_ready);

  struct Lease {
    std::unique_ptr<Stream> stream;  // null where none is ready: wait for one
    bool used_before = false;
  };
  Lease begin_use();
  Lease take_unused();  // in place of one that proved dead, within the same use
  void end_use(std::unique_ptr<Stream> reusable);

  // The callback gets the next connection to open, or the reason that it did not.
  using Waiters = std::list<std::function<void(Dialed)>>;
  Waiters::iterator wait(std::function<void(Dialed)> on_done);
  void stop_waiting(Waiters::iterator waiter) { waiters_.erase(waiter); }

  // What a use has shown about whether the server keeps connections open.
  enum class Sign : std::uint8_t { said_close, said_keep, closed_unannounced, served_again };
  void note(Sign sign);

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] const Route& route() const { return route_; }

 private:
  struct Idle;

  [[nodiscard]] bool server_closes() const { return closes_in_a_row_ >= 2; }
  [[nodiscard]] std::size_t spares_wanted() const;
  [[nodiscard]] bool short_of_spares() const;
  void dial();
  void opened(Dialed dialed);
  void keep(Lease lease);
  void lose(Idle& idle);
  void top_up();
  void top_up_soon();

  Loop& loop_;
  Route route_;
  Resolver resolver_;
  std::size_t warm_;
  std::size_t in_use_ = 0;
  std::int64_t closes_in_a_row_ = 0;
  bool unannounced_ = false;
  Instant dial_again_at_;
  Timer top_up_timer_;
  std::list<std::unique_ptr<Idle>> idle_;
  std::list<std::unique_ptr<Dialer>> dialing_;
  Waiters waiters_;
  std::function<void()> on_ready_;
};

}  // namespace tokenpace::net
