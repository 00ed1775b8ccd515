#pragma once

// Waits for descriptors to be ready: with epoll on Linux, and poll() elsewhere.

#include <memory>
#include <vector>

#include "base/clock.h"

namespace tokenpace::net {

// Only wake() may be called from another thread.
//
// A descriptor is reported when more has come to be read, and not again for bytes left unread.
class Poller {
 public:
  struct Event {
    void* owner = nullptr;
    bool readable = false, writable = false, hung_up = false;
  };

  Poller();  // Throws std::system_error.
  ~Poller();

  void add(int descriptor, void* owner);
  void remove(int descriptor);
  void expect_more(int descriptor);  // all that was reported has been read
  void want_writable(int descriptor, void* owner, bool wanted);

  // Appends what is ready. It waits until `until` at the latest, and not at all for Instant{}.
  void poll(Instant until, std::vector<Event>& events);
  void wake();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tokenpace::net
