#include "net/pool.h"

#include <algorithm>
#include <utility>

namespace tokenpace::net {
namespace {

constexpr std::size_t most_dials_at_once = 128;
// A close this soon is the server's habit, not its idle timeout.
constexpr Duration prompt_close = 1s;
constexpr Duration pause_after_refusal = 1s;

}  // namespace

struct Pool::Idle : Stream::Listener {
  Idle(Pool& owner, Lease held) : pool(owner), lease(std::move(held)) {
    lease.stream->set_listener(*this);
    lease.stream->set_attention(Attention::idle);
  }

  // Bytes that nobody asked for, such as a 408, are a goodbye too.
  void on_bytes(std::string_view /*bytes*/, const Arrival& /*arrival*/) override {
    pool.lose(*this);
  }
  void on_closed(const std::string& /*error*/, const Arrival& /*arrival*/) override {
    pool.lose(*this);
  }

  Pool& pool;
  Lease lease;
  Instant since = now();
  std::list<std::unique_ptr<Idle>>::iterator place;
};

Pool::Pool(Loop& loop, Route route, std::size_t warm)
    : loop_(loop),
      route_(std::move(route)),
      resolver_(loop, route_.first_hop().host, route_.first_hop().port_or_default()),
      warm_(warm),
      top_up_timer_(loop, [this] { top_up(); }) {}

Pool::~Pool() = default;

void Pool::warm_up(std::function<void()> on_ready) {
  on_ready_ = std::move(on_ready);
  top_up_timer_.set(now());
}

Pool::Lease Pool::begin_use() {
  ++in_use_;
  Lease lease;
  if (!idle_.empty()) {
    lease = std::move(idle_.front()->lease);
    idle_.pop_front();
  }
  top_up_soon();
  return lease;
}

Pool::Lease Pool::take_unused() {
  const auto unused =
      std::ranges::find_if(idle_, [](const auto& idle) { return !idle->lease.used_before; });
  if (unused == idle_.end()) return {};
  Lease lease = std::move((*unused)->lease);
  idle_.erase(unused);
  top_up_soon();
  return lease;
}

void Pool::end_use(std::unique_ptr<Stream> reusable) {
  --in_use_;
  if (reusable && !server_closes()) {
    keep({.stream = std::move(reusable), .used_before = true});
  } else {
    Stream::discard(std::move(reusable));
  }
  top_up_soon();
}

Pool::Waiters::iterator Pool::wait(std::function<void(Dialed)> on_done) {
  const auto waiter = waiters_.insert(waiters_.end(), std::move(on_done));
  if (dialing_.size() < waiters_.size()) dial();
  return waiter;
}

void Pool::note(Sign sign) {
  if (sign == Sign::said_close || sign == Sign::closed_unannounced) {
    ++closes_in_a_row_;
    unannounced_ = sign == Sign::closed_unannounced;
  } else if (sign == Sign::served_again || !unannounced_) {
    closes_in_a_row_ = 0;
  }
}

std::size_t Pool::spares_wanted() const {
  return server_closes() ? warm_ : warm_ - std::min(warm_, in_use_);
}

bool Pool::short_of_spares() const {
  return idle_.size() + dialing_.size() < spares_wanted() + waiters_.size();
}

void Pool::dial() {
  if (warm_ == 0) resolver_.forget();
  const auto place = dialing_.emplace(dialing_.end());
  *place = std::make_unique<Dialer>(loop_, route_, resolver_, [this, place](Dialed dialed) {
    loop_.dispose(std::move(*place));
    dialing_.erase(place);
    opened(std::move(dialed));
    top_up();
  });
}

void Pool::opened(Dialed dialed) {
  if (!dialed.stream) dial_again_at_ = now() + pause_after_refusal;
  if (!waiters_.empty()) {
    const auto on_done = std::move(waiters_.front());
    waiters_.pop_front();
    on_done(std::move(dialed));
  } else if (dialed.stream) {
    keep({.stream = std::move(dialed.stream)});
  }
}

// Where there are too many, the newest goes: it is the last that the server would take up.
void Pool::keep(Lease lease) {
  if (lease.used_before && !idle_.empty() && idle_.size() >= spares_wanted()) {
    Stream::discard(std::move(idle_.back()->lease.stream));
    idle_.pop_back();
  } else if (idle_.size() >= spares_wanted()) {
    Stream::discard(std::move(lease.stream));
    return;
  }
  idle_.push_back(std::make_unique<Idle>(*this, std::move(lease)));
  idle_.back()->place = std::prev(idle_.end());
}

void Pool::lose(Idle& idle) {
  if (now() - idle.since < prompt_close) {
    if (idle.lease.used_before) {
      note(Sign::closed_unannounced);
    } else {
      dial_again_at_ = now() + pause_after_refusal;
    }
  }
  Stream::discard(std::move(idle.lease.stream));
  const auto place = idle.place;
  loop_.dispose(std::move(*place));
  idle_.erase(place);
  top_up_soon();
}

// From the loop, so that dialling never delays the request in hand.
void Pool::top_up_soon() {
  if (short_of_spares()) top_up_timer_.set(dial_again_at_);
}

void Pool::top_up() {
  const bool paused = now() < dial_again_at_;
  while (!paused && short_of_spares() && dialing_.size() < most_dials_at_once) dial();
  if (on_ready_ && (dialing_.empty() || paused)) std::exchange(on_ready_, nullptr)();
}

}  // namespace tokenpace::net
