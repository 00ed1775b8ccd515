#include "net/pool.h"

#include <algorithm>
#include <utility>

namespace tokenpace::net {
namespace {

constexpr std::size_t most_dials_at_once = 128;
// A close this soon means that the server closes after each reply. It is not an idle timeout.
constexpr Duration prompt_close = 1s;
constexpr Duration pause_after_refusal = 1s;

}  // namespace

struct Pool::Idle : Stream::Listener {
  Idle(Pool& owner, Lease held) : pool(owner), lease(std::move(held)) {
    lease.stream->set_listener(*this);
    lease.stream->set_attention(Attention::idle);
  }

  // Unsolicited bytes, such as a 408, also mean that the server is closing.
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

Pool::Pool(Loop& loop, Route route, PoolOptions pool_options)
    : loop_(loop),
      route_(std::move(route)),
      resolver_(loop, route_.first_hop().host, route_.first_hop().port_or_default()),
      pool_options_(pool_options),
      protocol_known_(route_.http == HttpVersion::one ||
                      (route_.http == HttpVersion::any && !route_.origin.tls())),
      top_up_timer_(loop, [this] { top_up(); }),
      retire_timer_(loop, [this] { retire_idle(); }) {
  if (pool_options.retire_after) retire_timer_.set(now() + *pool_options.retire_after);
}

Pool::~Pool() = default;

void Pool::warm_up(std::function<void()> on_ready) {
  on_ready_ = std::move(on_ready);
  top_up_timer_.set(now());
}

void Pool::keep_ready(std::size_t requests) {
  pool_options_.requests = requests;
  top_up_timer_.set(now());
}

Pool::Lease Pool::begin_use() {
  ++in_use_;
  if (idle_.empty()) return take_unused();
  Lease lease = std::move(idle_.front()->lease);
  idle_.pop_front();
  top_up_soon();
  return lease;
}

Pool::Lease Pool::take_unused() {
  top_up_timer_.set(dial_again_at_);
  for (const Shared& each : shared_) {
    if (pool_options_.requests > 0 && each.connection->room() > 0)
      return {.shared = each.connection.get()};
  }
  const auto unused =
      std::ranges::find_if(idle_, [](const auto& idle) { return !idle->lease.used_before; });
  if (unused == idle_.end()) return {};
  Lease lease = std::move((*unused)->lease);
  idle_.erase(unused);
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

Pool::Waiters::iterator Pool::wait(std::function<void(Lease)> on_done) {
  const auto waiter = waiters_.insert(waiters_.end(), std::move(on_done));
  if (room_coming() < waiters_.size()) dial();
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
  const std::size_t warm = pool_options_.requests;
  return server_closes() || pool_options_.beyond_use ? warm : warm - std::min(warm, in_use_);
}

std::size_t Pool::room_coming() const {
  std::size_t room = dialing_.size() * requests_each_;
  if (pool_options_.requests == 0) return room;
  for (const Shared& each : shared_) {
    const Http2Connection& connection = *each.connection;
    const bool greeting = !connection.stream_limit() && !connection.finished();
    room += connection.room() + (greeting ? requests_each_ - 1 : 0);
  }
  return room;
}

bool Pool::short_of_spares() const {
  return idle_.size() + room_coming() < spares_wanted() + waiters_.size();
}

void Pool::dial() {
  if (pool_options_.requests == 0) resolver_.forget();
  const auto place = dialing_.emplace(dialing_.end());
  *place = std::make_unique<Dialer>(loop_, route_, resolver_, [this, place](Dialed dialed) {
    loop_.dispose(std::move(*place));
    dialing_.erase(place);
    opened(std::move(dialed));
    top_up();
  });
}

void Pool::opened(Dialed dialed) {
  if (dialed.http2) {
    share(std::move(dialed));
  } else if (dialed.stream) {
    protocol_known_ = true;
    requests_each_ = 1;
    if (waiters_.empty()) {
      keep({.stream = std::move(dialed.stream)});
    } else {
      hand_out({.stream = std::move(dialed.stream), .times = dialed.times});
    }
  } else {
    dial_again_at_ = now() + pause_after_refusal;
    for (std::size_t left = std::min(requests_each_, waiters_.size()); left > 0; --left) {
      hand_out({.times = dialed.times, .error = dialed.error});
    }
  }
}

void Pool::hand_out(Lease lease) {
  const auto on_done = std::move(waiters_.front());
  waiters_.pop_front();
  on_done(std::move(lease));
}

void Pool::share(Dialed dialed) {
  const bool cold = pool_options_.requests == 0;
  if (cold && waiters_.empty()) {
    Stream::discard(std::move(dialed.stream));
    return;
  }
  if (!std::exchange(protocol_known_, true) && !cold)
    requests_each_ = Http2Connection::most_streams;
  const auto place = shared_.insert(shared_.end(), {.times = dialed.times});
  place->connection = std::make_unique<Http2Connection>(loop_, route_, std::move(dialed.stream),
                                                        cold, [this, place] { changed(place); });
  changed(place);
}

void Pool::changed(std::list<Shared>::iterator shared) {
  Http2Connection& connection = *shared->connection;
  shared->changed_at = now();
  if (connection.stream_limit() > 0 && pool_options_.requests > 0)
    requests_each_ = *connection.stream_limit();
  while (!waiters_.empty() && connection.room() > 0) {
    hand_out(
        {.shared = &connection, .times = connection.has_served() ? SetupTimes{} : shared->times});
  }
  if (connection.finished()) {
    if (!connection.has_served() && now() - shared->since < prompt_close) {
      dial_again_at_ = now() + pause_after_refusal;
    }
    // A server that allows no stream at all would otherwise be dialled without end.
    if (connection.stream_limit() == 0 && !waiters_.empty()) {
      hand_out({.error = "cannot connect: the server allows no HTTP/2 stream"});
    }
    loop_.dispose(std::move(shared->connection));
    shared_.erase(shared);
  }
  top_up();
}

// If there are too many, the newest is closed: it is the last that the server would accept.
void Pool::keep(Lease lease) {
  const bool too_many = !pool_options_.beyond_use && idle_.size() >= spares_wanted();
  if (too_many && lease.used_before && !idle_.empty()) {
    Stream::discard(std::move(idle_.back()->lease.stream));
    idle_.pop_back();
  } else if (too_many) {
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

void Pool::retire_idle() {
  const Instant cutoff = now() - *pool_options_.retire_after;
  while (!idle_.empty() && idle_.front()->since < cutoff) lose(*idle_.front());
  for (const Shared& each : shared_) {
    if (each.changed_at < cutoff) each.connection->retire_if_idle();
  }
  retire_timer_.set(now() + (*pool_options_.retire_after / 10));
}

// From the loop, so that dialling never delays the request in hand.
void Pool::top_up_soon() {
  if (short_of_spares()) top_up_timer_.set(dial_again_at_);
}

// Until one connection has shown how many requests it carries, spares are opened one at a time.
void Pool::top_up() {
  while (room_coming() < waiters_.size()) dial();
  const bool paused = now() < dial_again_at_;
  const std::size_t most = protocol_known_ ? most_dials_at_once : 1;
  while (!paused && short_of_spares() && dialing_.size() < most) dial();
  if (!on_ready_) return;
  const bool greeted = std::ranges::all_of(
      shared_, [](const Shared& each) { return each.connection->stream_limit().has_value(); });
  if (paused || (dialing_.empty() && greeted)) std::exchange(on_ready_, nullptr)();
}

}  // namespace tokenpace::net
