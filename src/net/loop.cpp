#include "net/loop.h"

#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <thread>
#include <utility>

// Asio runs handlers in the order they became ready. Here its handlers only note what is ready, so
// that the loop can choose the order and knows when it last saw each socket empty.
namespace tokenpace::net {
namespace {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

constexpr Duration urgent_tick = 500us;
constexpr Duration timed_tick = 4ms;
constexpr int tasks_between_polls = 32;
constexpr int streams_worth_batching = 256;
constexpr Duration batch_interval = 400us;

struct Source {
  virtual ~Source() = default;
  virtual void fire(std::uint64_t token, Instant empty_at) = 0;
};

struct Ready {
  std::shared_ptr<Source> source;
  std::uint64_t token = 0;
  Instant empty_at;
};

}  // namespace

struct Loop::State {
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
  asio::steady_timer tick{io};
  Instant tick_due = Instant::max();
  Instant polled_at = now();
  std::array<int, 3> watching{};  // by Attention
  std::deque<Ready> urgent, ordinary;
  std::deque<std::shared_ptr<void>> disposed;
  bool stopped = false;

  int& watchers(Attention attention) { return watching.at(static_cast<std::size_t>(attention)); }

  void keep_ticking() {
    const bool any_urgent = watchers(Attention::urgent) > 0;
    if (!any_urgent && watchers(Attention::timed) == 0) return;
    const Instant due = polled_at + (any_urgent ? urgent_tick : timed_tick);
    if (tick_due <= due) return;
    tick_due = due;
    tick.expires_at(due);
    tick.async_wait([this](const ErrorCode& error) {
      if (!error) tick_due = Instant::max();
    });
  }

  // The kernel keeps the times, so with many streams open there is no need to wake for each token,
  // which costs more than reading it.
  void wait() {
    if (watchers(Attention::timed) >= streams_worth_batching) {
      std::this_thread::sleep_until(polled_at + batch_interval);
    } else {
      keep_ticking();
      io.run_one();
    }
  }

  void collect() {
    if (urgent.empty() && ordinary.empty()) wait();
    const Instant before = now();
    io.poll();
    polled_at = before;
    destroy_disposed();
  }

  void fire_first(std::deque<Ready>& queue) {
    const Ready ready = std::move(queue.front());
    queue.pop_front();
    ready.source->fire(ready.token, ready.empty_at);
    destroy_disposed();
  }

  // In the order of disposal. A destructor may dispose of more.
  void destroy_disposed() {
    while (!disposed.empty()) {
      const std::shared_ptr<void> object = std::move(disposed.front());
      disposed.pop_front();
    }
  }
};

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() { state_->destroy_disposed(); }

void Loop::run() {
  State& state = *state_;
  while (!state.stopped) {
    state.collect();
    while (!state.urgent.empty()) state.fire_first(state.urgent);
    for (int i = 0; i < tasks_between_polls && !state.ordinary.empty(); ++i) {
      state.fire_first(state.ordinary);
    }
  }
  state.stopped = false;
}

void Loop::stop() { state_->stopped = true; }
void Loop::post(std::function<void()> task) { asio::post(state_->io, std::move(task)); }
void Loop::dispose(std::shared_ptr<void> object) { state_->disposed.push_back(std::move(object)); }

struct Timer::State : Source {
  State(Loop::State& owner, std::function<void()> callback)
      : loop(owner), timer(owner.io), on_due(std::move(callback)) {}

  void fire(std::uint64_t token, Instant /*empty_at*/) override {
    if (token == setting) on_due();
  }

  Loop::State& loop;
  asio::steady_timer timer;
  std::function<void()> on_due;
  std::uint64_t setting = 0;
};

Timer::Timer(Loop& loop, std::function<void()> on_due)
    : state_(std::make_shared<State>(*loop.state_, std::move(on_due))) {}

// NOLINTNEXTLINE(bugprone-exception-escape): Asio declares that it may throw, but it cannot fail.
Timer::~Timer() { cancel(); }

void Timer::set(Instant due) {
  state_->timer.expires_at(due);
  state_->timer.async_wait(
      [state = state_, setting = ++state_->setting](const ErrorCode& error) mutable {
        Loop::State& loop = state->loop;
        if (!error) loop.ordinary.push_back({.source = std::move(state), .token = setting});
      });
}

void Timer::cancel() {
  ++state_->setting;
  state_->timer.cancel();
}

struct Watch::State : Source {
  using Wait = asio::posix::descriptor_base::wait_type;

  State(Loop::State& owner, int number, Callbacks to_call)
      : loop(owner), descriptor(owner.io, number), callbacks(std::move(to_call)) {}

  static void await(const std::shared_ptr<State>& self, Wait wait) {
    if (std::exchange(self->waiting(wait), true)) return;
    self->descriptor.async_wait(wait, [state = self, wait](const ErrorCode& /*error*/) mutable {
      Loop::State& owner = state->loop;
      auto& queue = state->attention == Attention::urgent ? owner.urgent : owner.ordinary;
      queue.push_back({.source = std::move(state), .token = wait, .empty_at = owner.polled_at});
    });
  }

  void fire(std::uint64_t token, Instant empty_at) override {
    if (!descriptor.is_open()) return;
    const auto wait = static_cast<Wait>(token);
    waiting(wait) = false;
    if (wait == Wait::wait_read) {
      callbacks.on_readable(empty_at);
    } else {
      callbacks.on_writable();
    }
  }

  bool& waiting(Wait wait) { return wait == Wait::wait_read ? reading : writing; }

  Loop::State& loop;
  asio::posix::stream_descriptor descriptor;
  Callbacks callbacks;
  Attention attention = Attention::idle;
  bool reading = false;
  bool writing = false;
};

Watch::Watch(Loop& loop, int descriptor, Callbacks callbacks)
    : state_(std::make_shared<State>(*loop.state_, descriptor, std::move(callbacks))) {}

Watch::~Watch() {
  set_attention(Attention::idle);
  state_->descriptor.release();
}

void Watch::await_readable() { State::await(state_, State::Wait::wait_read); }
void Watch::await_writable() { State::await(state_, State::Wait::wait_write); }

void Watch::set_attention(Attention attention) {
  --state_->loop.watchers(std::exchange(state_->attention, attention));
  ++state_->loop.watchers(attention);
}

}  // namespace tokenpace::net
