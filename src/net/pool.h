#pragma once
#include <cstddef>
#include <functional>
#include <list>
#include <memory>

#include "net/dialer.h"

namespace tokenpace::net {

// One thread's connections to one server.
//
// It keeps `warm` connections open ahead of need, counting those in use. Some servers close after
// every reply, whatever their headers say; while one does, those in use no longer count, so that
// each request finds a spare waiting. With `warm` at zero, no connection is used twice.
class Pool {
 public:
  Pool(Loop& loop, Route route, std::size_t warm);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // Opens the warm connections, and calls back when all are open or one could not be.
  void warm_up(std::function<void()> on_ready);

  // Begins a use, which end_use() must end. Null where no connection is ready: dial() one.
  struct Lease {
    std::unique_ptr<Stream> stream;
    bool used_before = false;
  };
  Lease begin_use();
  std::unique_ptr<Dialer> dial(std::function<void(Dialed)> on_done);
  void end_use(std::unique_ptr<Stream> reusable);

  // What a use has shown about whether the server keeps connections open.
  void note_server_closes(bool closes) { server_closes_ = closes; }

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] const Route& route() const { return route_; }

 private:
  struct Idle;

  [[nodiscard]] std::size_t spares_wanted() const;
  void keep(std::unique_ptr<Stream> stream, bool used_before);
  void lose(Idle& idle);
  void top_up();
  void top_up_soon();
  void report_ready();

  Loop& loop_;
  Route route_;
  Resolver resolver_;
  std::size_t warm_;
  std::size_t in_use_ = 0;
  bool server_closes_ = false;
  Instant dial_again_at_;
  Timer top_up_timer_;
  std::list<std::unique_ptr<Idle>> idle_;  // oldest first, the order in which a server serves them
  std::list<std::unique_ptr<Dialer>> dialing_;
  std::function<void()> on_ready_;
};

}  // namespace tokenpace::net
