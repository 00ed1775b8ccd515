#pragma once

// A connection pool that opens connections ahead of need, so that no request waits for a handshake.

#include <cstddef>
#include <functional>
#include <list>
#include <memory>

#include "net/dialer.h"
#include "net/http2.h"

namespace tokenpace::net {

// How many requests should find a connection ready. With none, no connection is used twice.
struct PoolOptions {
  std::size_t requests = 0;
  bool beyond_use = false;  // on top of those under way, for a load that can grow
  // An idle connection is replaced after this, before a server or a firewall drops it silently.
  std::optional<Duration> retire_after;
};

// One thread's connections to one server.
//
// Some servers close after every reply. While one does, the connections in use do not count towards
// PoolOptions::requests, so that each request finds a spare waiting.
//
// Connections go out in the order they were opened. A server with a thread for each takes them up
// in that order, so a spare never holds the thread that a request is waiting for.
class Pool {
 public:
  Pool(Loop& loop, Route route, PoolOptions pool_options);
  ~Pool();

  // Opens the warm connections, and calls back when all are open or one could not be.
  void warm_up(std::function<void()> on_ready);

  void keep_ready(std::size_t requests);  // replaces PoolOptions::requests

  // An exclusive connection, or room on a shared one that must be used at once.
  struct Lease {
    std::unique_ptr<Stream> stream;
    Http2Connection* shared = nullptr;
    bool used_before = false;
    SetupTimes times;   // of one that was waited for
    std::string error;  // why no connection could be opened

    explicit operator bool() const { return stream || shared != nullptr; }
  };
  Lease begin_use();    // empty where none is ready: wait for one
  Lease take_unused();  // in place of one that proved dead, within the same use
  void end_use(std::unique_ptr<Stream> reusable);

  // The callback gets the next connection to open, or the reason that it did not.
  using Waiters = std::list<std::function<void(Lease)>>;
  Waiters::iterator wait(std::function<void(Lease)> on_done);
  void stop_waiting(Waiters::iterator waiter) { waiters_.erase(waiter); }

  // What a use has shown about whether the server keeps connections open.
  enum class Sign : std::uint8_t { said_close, said_keep, closed_unannounced, served_again };
  void note(Sign sign);

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] const Route& route() const { return route_; }
  [[nodiscard]] Resolver& resolver() { return resolver_; }

 private:
  struct Idle;
  struct Shared {
    std::unique_ptr<Http2Connection> connection;
    SetupTimes times;
    Instant since = now();
    Instant changed_at = since;
  };

  [[nodiscard]] bool server_closes() const { return closes_in_a_row_ >= 2; }
  [[nodiscard]] std::size_t spares_wanted() const;
  [[nodiscard]] std::size_t room_coming() const;
  [[nodiscard]] bool short_of_spares() const;
  void dial();
  void opened(Dialed dialed);
  void share(Dialed dialed);
  void changed(std::list<Shared>::iterator shared);
  void hand_out(Lease lease);
  void keep(Lease lease);
  void lose(Idle& idle);
  void retire_idle();
  void top_up();
  void top_up_soon();

  Loop& loop_;
  Route route_;
  Resolver resolver_;
  PoolOptions pool_options_;
  std::size_t in_use_ = 0;
  std::size_t requests_each_ = 1;  // that the next connection is expected to carry
  bool protocol_known_;
  std::int64_t closes_in_a_row_ = 0;
  bool unannounced_ = false;
  Instant dial_again_at_;
  Timer top_up_timer_, retire_timer_;
  std::list<std::unique_ptr<Idle>> idle_;
  std::list<Shared> shared_;
  std::list<std::unique_ptr<Dialer>> dialing_;
  Waiters waiters_;
  std::function<void()> on_ready_;
};

}  // namespace tokenpace::net
