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

std::unique_ptr<Dialer> Pool::dial(std::function<void(Dialed)> on_done) {
  if (warm_ == 0) resolver_.forget();
  return std::make_unique<Dialer>(loop_, route_, resolver_, std::move(on_done));
}

void Pool::end_use(std::unique_ptr<Stream> reusable) {
  --in_use_;
  if (reusable && idle_.size() < spares_wanted()) {
    keep(std::move(reusable), true);
  } else {
    Stream::discard(std::move(reusable));
    top_up_soon();
  }
}

std::size_t Pool::spares_wanted() const {
  // Beside its spare, the connection just used gets a place, to show whether the habit lasts.
  if (server_closes_ && warm_ > 0) return warm_ + 1;
  return warm_ - std::min(warm_, in_use_);
}

void Pool::keep(std::unique_ptr<Stream> stream, bool used_before) {
  idle_.push_back(std::make_unique<Idle>(
      *this, Lease{.stream = std::move(stream), .used_before = used_before}));
  idle_.back()->place = std::prev(idle_.end());
}

void Pool::lose(Idle& idle) {
  if (now() - idle.since < prompt_close) {
    if (idle.lease.used_before) {
      server_closes_ = true;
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
  if (idle_.size() + dialing_.size() < std::min(warm_, spares_wanted())) {
    top_up_timer_.set(dial_again_at_);
  }
}

void Pool::top_up() {
  while (idle_.size() + dialing_.size() < std::min(warm_, spares_wanted()) &&
         dialing_.size() < most_dials_at_once && now() >= dial_again_at_) {
    const auto place = dialing_.emplace(dialing_.end());
    *place = dial([this, place](Dialed dialed) {
      loop_.dispose(std::move(*place));
      dialing_.erase(place);
      if (dialed.stream) {
        keep(std::move(dialed.stream), false);
      } else {
        dial_again_at_ = now() + pause_after_refusal;
      }
      top_up();
    });
  }
  if (dialing_.empty() || now() < dial_again_at_) report_ready();
}

void Pool::report_ready() {
  if (on_ready_) std::exchange(on_ready_, nullptr)();
}

}  // namespace tokenpace::net
