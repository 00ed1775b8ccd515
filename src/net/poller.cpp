#include "net/poller.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <span>
#include <system_error>

#ifdef __linux__
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#else
#include <poll.h>
#endif

namespace tokenpace::net {
namespace {

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "the event loop");
  return result;
}

struct Owned {
  explicit Owned(int opened) : descriptor(checked(opened)) {}
  ~Owned() { ::close(descriptor); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  int descriptor;
};

}  // namespace

Poller::~Poller() = default;

#ifdef __linux__

struct Poller::State {
  Owned epoll{::epoll_create1(EPOLL_CLOEXEC)};
  Owned bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  Owned alarm{::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)};
  Instant alarm_at = Instant::max();
  std::array<epoll_event, 256> ready{};

  void control(int operation, int descriptor, void* owner, std::uint32_t more) const {
    epoll_event event{.events = EPOLLIN | EPOLLRDHUP | EPOLLET | more, .data = {.ptr = owner}};
    checked(::epoll_ctl(epoll.descriptor, operation, descriptor, &event));
  }

  // A timer that fires early costs one turn of the loop. Moving it would cost every request.
  void ring_by(Instant at) {
    if (at >= alarm_at) return;
    alarm_at = at;
    const std::int64_t ns = at.time_since_epoch().count();
    const itimerspec time{
        .it_value = {.tv_sec = ns / 1'000'000'000, .tv_nsec = ns % 1'000'000'000}};
    ::timerfd_settime(alarm.descriptor, TFD_TIMER_ABSTIME, &time, nullptr);
  }
};

Poller::Poller() : state_(std::make_unique<State>()) {
  for (Owned* own : {&state_->bell, &state_->alarm}) add(own->descriptor, own);
}

void Poller::add(int descriptor, void* owner) {
  state_->control(EPOLL_CTL_ADD, descriptor, owner, 0);
}

void Poller::remove(int descriptor) {
  ::epoll_ctl(state_->epoll.descriptor, EPOLL_CTL_DEL, descriptor, nullptr);
}

void Poller::expect_more(int /*descriptor*/) {}

void Poller::want_writable(int descriptor, void* owner, bool wanted) {
  state_->control(EPOLL_CTL_MOD, descriptor, owner, wanted ? std::uint32_t{EPOLLOUT} : 0);
}

void Poller::poll(Instant until, std::vector<Event>& events) {
  State& state = *state_;
  const int most = static_cast<int>(state.ready.size());
  bool waits = until != Instant{};
  if (waits) state.ring_by(until);
  for (int count = most; count == most; waits = false) {
    count = ::epoll_wait(state.epoll.descriptor, state.ready.data(), most, waits ? -1 : 0);
    for (const epoll_event& event : std::span(state.ready).first(std::max(count, 0))) {
      void* owner = event.data.ptr;
      if (owner == &state.alarm) state.alarm_at = Instant::max();
      if (owner == &state.alarm || owner == &state.bell) continue;
      const auto has = [&](std::uint32_t bits) { return (event.events & bits) != 0; };
      events.push_back({.owner = owner,
                        .readable = has(EPOLLIN | EPOLLRDHUP | EPOLLHUP | EPOLLERR),
                        .writable = has(EPOLLOUT | EPOLLHUP | EPOLLERR),
                        .hung_up = has(EPOLLRDHUP | EPOLLHUP)});
    }
  }
}

void Poller::wake() { ::eventfd_write(state_->bell.descriptor, 1); }

#else

struct Poller::State {
  struct Wanted {
    void* owner = nullptr;
    bool read = true, write = false;
  };

  static std::array<int, 2> open_pipe() {
    std::array<int, 2> ends{};
    checked(::pipe(ends.data()));
    for (const int end : ends) {
      ::fcntl(end, F_SETFD, FD_CLOEXEC);
      ::fcntl(end, F_SETFL, O_NONBLOCK);
    }
    return ends;
  }

  std::array<int, 2> pipe = open_pipe();
  Owned bell{pipe[0]}, rope{pipe[1]};
  std::map<int, Wanted> wanted;
};

Poller::Poller() : state_(std::make_unique<State>()) {}

void Poller::add(int descriptor, void* owner) { state_->wanted[descriptor] = {.owner = owner}; }

void Poller::remove(int descriptor) { state_->wanted.erase(descriptor); }

void Poller::expect_more(int descriptor) { state_->wanted.at(descriptor).read = true; }

void Poller::want_writable(int descriptor, void* /*owner*/, bool wanted) {
  state_->wanted.at(descriptor).write = wanted;
}

void Poller::poll(Instant until, std::vector<Event>& events) {
  std::vector<pollfd> asked{{.fd = state_->bell.descriptor, .events = POLLIN}};
  for (const auto& [descriptor, wanted] : state_->wanted) {
    const auto bits = static_cast<short>((wanted.read ? POLLIN : 0) | (wanted.write ? POLLOUT : 0));
    if (bits != 0) asked.push_back({.fd = descriptor, .events = bits});
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
      std::clamp<Duration>(until - now(), Duration{}, 1h));
  if (::poll(asked.data(), static_cast<nfds_t>(asked.size()), static_cast<int>(wait.count())) <= 0)
    return;
  for (std::array<char, 256> rings{}; ::read(asked[0].fd, rings.data(), rings.size()) > 0;) {
  }
  for (const pollfd& answer : std::span(asked).subspan(1)) {
    if (answer.revents == 0) continue;
    State::Wanted& wanted = state_->wanted.at(answer.fd);
    const Event event{.owner = wanted.owner,
                      .readable = (answer.revents & ~POLLOUT) != 0,
                      .writable = (answer.revents & ~POLLIN) != 0};
    wanted.read = wanted.read && !event.readable;
    events.push_back(event);
  }
}

void Poller::wake() {
  [[maybe_unused]] const auto written = ::write(state_->rope.descriptor, "", 1);
}

#endif

}  // namespace tokenpace::net
