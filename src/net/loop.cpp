#include "net/loop.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/prefetch.h"
#include "base/scheduling.h"
#include "net/poller.h"

// A poll only notes what is ready, so that the loop can choose the order and knows when it last saw
// each socket empty.
namespace tokenpace::net {
namespace {

constexpr Duration urgent_tick = 500us;
constexpr Duration timed_tick = 4ms;
constexpr Duration wake_latency = 250us;  // from a packet, to a sleeping thread being ready to run
constexpr int tasks_between_polls = 32;
constexpr int streams_worth_batching = 256;
constexpr Duration batch_interval = 400us;

struct Source : std::enable_shared_from_this<Source> {
  virtual ~Source() = default;
  virtual void notice(const Poller::Event& /*event*/) {}
  virtual void fall_due() {}
  virtual void fire(std::uint64_t token) = 0;
};

struct Ready {
  std::shared_ptr<Source> source;
  std::uint64_t token = 0;
};

using Timers = std::multimap<Instant, Source*>;

}  // namespace

struct Loop::State {
  Poller poller;
  Timers timers;
  std::vector<Poller::Event> events;
  Instant polled_at = base::now();
  std::array<int, 3> watching{};  // by Attention
  std::deque<Ready> urgent, ordinary;
  std::deque<std::shared_ptr<void>> disposed;
  bool stopped = false, shares_machine = false;
  bool quiet = false;  // nothing happened during the last tick

  std::mutex mutex;
  std::vector<std::function<void()>> posted;
  std::atomic<bool> any_posted = false;

  int& watchers(Attention attention) { return watching.at(static_cast<std::size_t>(attention)); }

  void notice_events() {
    constexpr std::size_t size_of_a_watch = 160;
    for (const Poller::Event& event : events) prefetch(event.owner, size_of_a_watch);
    for (const Poller::Event& event : events) static_cast<Source*>(event.owner)->notice(event);
  }

  void poll(Instant until) {
    events.clear();
    poller.poll(until, events);
    notice_events();
  }

  void wait(bool timing) {
    // The kernel keeps the times, so with many streams open there is no need to wake for each
    // token, which costs more than reading it.
    if (watchers(Attention::timed) >= streams_worth_batching) {
      std::this_thread::sleep_until(polled_at + batch_interval);
      return;
    }
    const Instant due = timers.empty() ? Instant::max() : timers.begin()->first;
    const Instant tick = polled_at + (watchers(Attention::urgent) > 0 ? urgent_tick : timed_tick);
    const bool ticks = timing && tick < due;
    if (!ticks || !quiet || !shares_machine || !sleep_until_woken(due)) {
      const Instant until = ticks ? tick : due;
      poll(until <= polled_at ? Instant{} : until);
    }
    quiet = ticks && events.empty();
  }

  // Ticks would slow a server on this machine. A sleeping thread is woken by the first packet, so
  // every socket was empty until then, and the system counts how long it then waited for a core.
  bool sleep_until_woken(Instant due) {
    const std::optional<Duration> delay_before = run_delay();
    if (!delay_before || base::now() - polled_at > wake_latency) return false;
    events.clear();
    poller.poll(due, events);
    const Instant woken_at = base::now();
    if (const std::optional<Duration> delay = run_delay(); delay && !events.empty())
      polled_at = std::max(polled_at, woken_at - (*delay - *delay_before) - wake_latency);
    notice_events();
    return true;
  }

  void collect() {
    const bool timing = watchers(Attention::urgent) + watchers(Attention::timed) > 0;
    const bool idle = urgent.empty() && ordinary.empty() && !any_posted;
    if (idle) wait(timing);
    // Only a non-blocking poll proves that a socket was empty just before it.
    const Instant before = base::now();
    if (timing || !idle) poll({});
    polled_at = before;
    while (!timers.empty() && timers.begin()->first <= before) timers.begin()->second->fall_due();
    if (any_posted) run_posted();
    destroy_disposed();
  }

  void run_posted() {
    std::vector<std::function<void()>> tasks;
    {
      const std::scoped_lock lock(mutex);
      tasks.swap(posted);
      any_posted = false;
    }
    for (const auto& task : tasks) {
      task();
      destroy_disposed();
    }
  }

  void fire_first(std::deque<Ready>& queue) {
    const Ready ready = std::move(queue.front());
    queue.pop_front();
    ready.source->fire(ready.token);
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

Loop::Loop(Instant start) : state_(std::make_unique<State>()), simulated_now_(start) {}

Loop::~Loop() { state_->destroy_disposed(); }

void Loop::share_machine() { state_->shares_machine = true; }

void Loop::run() {
  State& state = *state_;
  while (!state.stopped) {
    state.collect();
    // A socket that is still not empty after its turn waits for the next round.
    for (std::size_t left = state.urgent.size(); left > 0; --left) state.fire_first(state.urgent);
    for (int i = 0; i < tasks_between_polls && !state.ordinary.empty(); ++i) {
      state.fire_first(state.ordinary);
    }
  }
  state.stopped = false;
}

void Loop::run_until(Instant until) {
  State& state = *state_;
  while (true) {
    while (state.any_posted) state.run_posted();
    state.destroy_disposed();
    if (state.timers.empty() || state.timers.begin()->first > until) break;
    simulated_now_ = std::max(*simulated_now_, state.timers.begin()->first);
    state.timers.begin()->second->fall_due();
    state.fire_first(state.ordinary);
  }
  simulated_now_ = std::max(*simulated_now_, until);
}

void Loop::stop() { state_->stopped = true; }

void Loop::post(std::function<void()> task) {
  const std::scoped_lock lock(state_->mutex);
  state_->posted.push_back(std::move(task));
  if (!state_->any_posted.exchange(true)) state_->poller.wake();
}

void Loop::dispose(std::shared_ptr<void> object) { state_->disposed.push_back(std::move(object)); }

struct Timer::State : Source {
  State(Loop::State& owner, std::function<void()> callback)
      : loop(owner), on_due(std::move(callback)) {}

  void unlist() {
    if (place) loop.timers.erase(*std::exchange(place, std::nullopt));
  }

  void fall_due() override {
    unlist();
    loop.ordinary.push_back({shared_from_this(), setting});
  }

  void fire(std::uint64_t token) override {
    if (token == setting) on_due();
  }

  Loop::State& loop;
  std::function<void()> on_due;
  std::optional<Timers::iterator> place;
  std::uint64_t setting = 0;
};

Timer::Timer(Loop& loop, std::function<void()> on_due)
    : state_(std::make_shared<State>(*loop.state_, std::move(on_due))) {}

Timer::~Timer() { cancel(); }

void Timer::set(Instant due) {
  cancel();
  state_->place = state_->loop.timers.emplace(due, state_.get());
}

void Timer::cancel() {
  ++state_->setting;
  state_->unlist();
}

struct Watch::State : Source {
  enum Token : std::uint8_t { read, write };

  State(Loop::State& owner, int number, Callbacks to_call)
      : loop(owner), descriptor(number), callbacks(std::move(to_call)) {}

  void queue(Token token) {
    (attention == Attention::urgent ? loop.urgent : loop.ordinary)
        .push_back({shared_from_this(), token});
  }

  void mark_readable() {
    if (!unread_since) unread_since = loop.polled_at;
  }

  void offer_read() {
    if (unread_since && std::exchange(awaits_read, false)) queue(read);
  }

  void notice(const Poller::Event& event) override {
    hung_up = hung_up || event.hung_up;
    prefetch(callbacks.state.data(), callbacks.state.size());
    if (event.readable) mark_readable();
    offer_read();
    if (!event.writable || !std::exchange(awaits_write, false)) return;
    loop.poller.want_writable(descriptor, static_cast<Source*>(this), false);
    queue(write);
  }

  void fire(std::uint64_t token) override {
    if (closed) return;
    if (token == write) {
      callbacks.on_writable();
    } else if (unread_since) {
      callbacks.on_readable(*std::exchange(unread_since, std::nullopt));
    }
  }

  Loop::State& loop;
  int descriptor;
  Callbacks callbacks;
  Attention attention = Attention::idle;
  std::optional<Instant> unread_since;
  bool awaits_read = false, awaits_write = false;
  bool hung_up = false;  // reported once, perhaps along with bytes that come before it
  bool closed = false;
};

Watch::Watch(Loop& loop, int descriptor, Callbacks callbacks)
    : state_(std::make_shared<State>(*loop.state_, descriptor, std::move(callbacks))) {
  state_->loop.poller.add(descriptor, static_cast<Source*>(state_.get()));
}

Watch::~Watch() {
  set_attention(Attention::idle);
  state_->closed = true;
  state_->loop.poller.remove(state_->descriptor);
}

void Watch::await_readable(bool some_left) {
  State& state = *state_;
  if (some_left || state.hung_up) state.mark_readable();
  state.awaits_read = true;
  state.loop.poller.expect_more(state.descriptor);
  state.offer_read();
}

void Watch::await_writable() {
  if (std::exchange(state_->awaits_write, true)) return;
  state_->loop.poller.want_writable(state_->descriptor, static_cast<Source*>(state_.get()), true);
}

void Watch::set_attention(Attention attention) {
  --state_->loop.watchers(std::exchange(state_->attention, attention));
  ++state_->loop.watchers(attention);
}

}  // namespace tokenpace::net
