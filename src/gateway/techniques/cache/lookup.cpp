#include "gateway/techniques/cache/lookup.h"

#include "gateway/cluster/replica.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/phases.h"
#include "gateway/techniques/cache/fill.h"
#include "gateway/techniques/cache/replay.h"
#include "gateway/techniques/cascade/cascade.h"

namespace tokenpace::gateway::cache {
namespace {

using Stage = SingleFlight::Stage;

class CacheLookup final : public net::Session {
 public:
  CacheLookup(Worker& worker, std::unique_ptr<RequestContext> order, net::Responder& responder)
      : worker_(worker),
        responder_(responder),
        order_(std::move(order)),
        cache_(order_->route->memory.cache),
        use_(cache_use_of(*order_)),
        number_(worker.new_number()) {
    order_->treatment.cache = use_.reads ? "miss" : "bypass";
    if (const auto refusal = worker.commons().dispatcher.enter(order_->ticket)) {
      order_->treatment.cache = "bypass";
      refuse(worker, *order_, responder, problem_of(*refusal, *order_), refusal->retry_after);
    } else if (!use_.writes) {
      send_on();
    } else {
      key_ = exact_key_of(*order_);
      if (!use_.reads || !play(cache_->answers.find(key_, now()), Technique::exact_cache))
        ask_the_others();
    }
  }
  ~CacheLookup() override { stop_waiting(); }
  CacheLookup(const CacheLookup&) = delete;
  CacheLookup& operator=(const CacheLookup&) = delete;

 private:
  void on_drained() override {
    if (fill_) fill_->on_drained();
    if (next_) next_->on_drained();
    if (seat_.flight) catch_up();
  }

  void on_lost(Loss why) override {
    stop_waiting();
    if (fill_) {
      CacheFill::lose_client(fill_, why);
    } else if (next_) {
      next_->on_lost(why);
    } else if (!std::exchange(done_, true)) {
      give_up(why);
    }
  }

  void give_up(Loss why) {
    if (!playback_) {
      give_up_unsent(worker_, *order_, responder_, why);
      return;
    }
    if (why == Loss::shutting_down) break_off(shut_down());
    playback_->end(cut_for(why, *order_, true));
  }

  void stop_waiting() {
    timer_.reset();
    if (deposit_) deposit_->stop_waiting();
    worker_.forget(fetch_number_);
    if (!seat_.flight) return;
    worker_.forget(number_);
    cache_->flights.leave(std::exchange(seat_, {}));
  }

  bool play(const std::shared_ptr<const Answer>& answer, Technique technique) {
    if (!answer || now() - answer->made_at > use_.max_age) return false;
    // A hit is written at once, and a client may be slow to read it. A miss goes at its pace.
    net::Reservation memory = order_->request.memory.another();
    if (!memory.try_resize(2 * answer->body.size(), net::MemoryBudget::Use::reply)) return false;
    const auto other_form =
        has_the_form(*answer, *order_) ? std::nullopt : respelled(*answer, *order_);
    if (!other_form && !has_the_form(*answer, *order_)) return false;
    done_ = true;
    memory.resize(0);
    CacheReplay(worker_, *order_, responder_, technique)
        .play(*answer, other_form ? *other_form : answer->body);
    return true;
  }

  void ask_the_others() {
    Replica* replica = worker_.commons().replica;
    const auto patience = replica != nullptr && use_.reads ? replica->patience() : std::nullopt;
    if (!patience) {
      ask_by_meaning();
      return;
    }
    // A number of its own, so that a late answer wakes nothing else.
    fetch_number_ = worker_.new_number();
    worker_.expect(fetch_number_, [this](const std::string& /*nothing*/) { after_fetching(); });
    replica->fetch(cache_, key_,
                   [&worker = worker_, number = fetch_number_] { worker.answer(number, {}); });
    timer_.emplace(worker_.loop(), [this] { after_fetching(); });
    timer_->set(now() + *patience);
  }

  void after_fetching() {
    stop_waiting();
    if (!play(cache_->answers.find(key_, now()), Technique::exact_cache)) ask_by_meaning();
  }

  void ask_by_meaning() {
    deposit_ = std::make_shared<PendingCacheEntry>(worker_, *order_, key_);
    if (!deposit_->embed(*order_, use_.reads, [this] { after_embedding(); })) {
      miss(use_.reads);
      return;
    }
    timer_.emplace(worker_.loop(), [this] { after_embedding(); });
    timer_->set(now() + order_->route->settings.techniques.cache->deadline);
  }

  void after_embedding() {
    stop_waiting();
    if (play(cache_->answers.find(key_, now()), Technique::exact_cache)) return;
    if (play(deposit_->find_similar(), Technique::semantic_cache)) {
      deposit_->check_now_and_then(*order_);
      return;
    }
    order_->treatment.effects.push_back(
        {Technique::semantic_cache, false, -to_ms(now() - order_->request.at)});
    miss(true);
  }

  void miss(bool may_follow) {
    // Nor does a request wait behind one of a lower class.
    const std::string flight = key_ + static_cast<char>(order_->stream) +
                               static_cast<char>(order_->wants_usage()) +
                               static_cast<char>(order_->demand.priority) +
                               (may_follow ? "" : std::to_string(fresh_seed()));
    auto seat = cache_->flights.join(
        flight, [&worker = worker_, number = number_] { worker.answer(number, {}); });
    if (seat.follower == 0) {
      send_on(std::move(seat.flight));
      return;
    }
    seat_ = std::move(seat);
    catch_up();
  }

  void send_on(std::shared_ptr<SingleFlight::Flight> flight = nullptr) {
    shape(worker_, *order_);
    if (cascade::will_cascade(worker_, *order_)) {
      // It is the strong model's answer that is worth keeping, and each client gets its own id.
      if (flight) cache_->flights.end(*flight, Stage::broken_off);
      next_ = cascade::cascade(worker_, std::move(order_), responder_, deposit_);
    } else if (flight) {
      fill_ = std::make_unique<CacheFill>(worker_, std::move(order_), responder_, deposit_,
                                          std::move(flight));
    } else {
      next_ = std::make_unique<ProxySession>(worker_, std::move(order_), responder_);
    }
  }

  void catch_up() {
    worker_.expect(number_, [this](const std::string& /*nothing*/) { catch_up(); });
    if (responder_.unsent_bytes() > 0) return;
    const SingleFlight::News news = cache_->flights.read(seat_);
    if (news.stage == Stage::broken_off && !playback_) {
      stop_waiting();
      miss(false);
      return;
    }
    if (!news.bytes.empty()) {
      if (!playback_)
        playback_.emplace(worker_, *order_, responder_, Technique::coalesced)
            .begin(news.target, std::nullopt, std::nullopt);
      playback_->send(news.bytes);
    }
    if (news.more) worker_.answer(number_, {});
    if (news.more || news.stage < Stage::ended) return;
    stop_waiting();
    if (!playback_) {
      miss(false);
      return;
    }
    done_ = true;
    const llm::Cut cut{Status::truncated, "the reply that it shared broke off"};
    if (news.stage == Stage::broken_off)
      break_off({502, "upstream_truncated", "The reply broke off."});
    playback_->end(news.stage == Stage::ended ? std::nullopt : std::optional(cut));
  }

  void break_off(const Problem& problem) {
    if (!order_->stream) {
      responder_.hang_up();
      return;
    }
    responder_.chunk(translate::error_event(order_->api, problem));
    responder_.end(false);
  }

  Worker& worker_;
  net::Responder& responder_;
  std::unique_ptr<RequestContext> order_;  // until it is sent on
  std::shared_ptr<RouteCache> cache_;
  CacheUse use_;
  std::uint64_t number_, fetch_number_ = 0;
  std::string key_;
  std::shared_ptr<PendingCacheEntry> deposit_;
  std::optional<net::Timer> timer_;
  SingleFlight::Seat seat_;  // while it follows another
  std::optional<CacheReplay> playback_;
  std::unique_ptr<CacheFill> fill_;
  std::unique_ptr<net::Session> next_;
  bool done_ = false;
};

}  // namespace

std::unique_ptr<net::Session> look_up(Worker& worker, std::unique_ptr<RequestContext> order,
                                      net::Responder& responder) {
  return std::make_unique<CacheLookup>(worker, std::move(order), responder);
}

}  // namespace tokenpace::gateway::cache
