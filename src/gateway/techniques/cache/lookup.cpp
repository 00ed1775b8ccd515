#include "gateway/techniques/cache/lookup.h"

#include "gateway/proxy/client_stream.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/techniques/cache/fill.h"
#include "gateway/techniques/cache/replay.h"
#include "gateway/techniques/cascade/cascade.h"

namespace tokenpace::gateway::cache {
namespace {

using Stage = SingleFlight::Stage;

class CacheLookup final : public net::Session {
 public:
  CacheLookup(Worker& worker, std::unique_ptr<RequestContext> context, net::Responder& responder)
      : worker_(worker),
        responder_(responder),
        context_(std::move(context)),
        cache_(cache_of(*context_->route)),
        use_(cache_use_of(*context_)),
        inbox_(worker),
        fetched_(worker) {
    context_->techniques.cache = use_.reads ? "miss" : "bypass";
    if (const auto refusal = worker.shared_state().dispatcher.enter(context_->ticket)) {
      context_->techniques.cache = "bypass";
      refuse(worker, *context_, responder, problem_of(*refusal, *context_), refusal->retry_after);
    } else if (!use_.writes) {
      send_on();
    } else {
      key_ = exact_key_of(*context_);
      if (!use_.reads || !play(cache_->answers.find(key_, now()), Technique::exact_cache))
        ask_the_others();
    }
  }
  ~CacheLookup() override { stop_waiting(); }

 private:
  void on_drained() override {
    if (fill_) fill_->on_drained();
    if (next_) next_->on_drained();
    if (participant_.flight) catch_up();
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
    if (!replay_) {
      give_up_unsent(worker_, *context_, responder_, why);
      return;
    }
    if (why == Loss::shutting_down) break_off(responder_, *context_, shut_down());
    replay_->end(cut_for(why, *context_, true, now()));
  }

  void stop_waiting() {
    timer_.reset();
    if (pending_entry_) pending_entry_->stop_waiting();
    fetched_.cancel();
    if (!participant_.flight) return;
    inbox_.cancel();
    cache_->single_flight.leave(std::exchange(participant_, {}));
  }

  bool play(const std::shared_ptr<const Answer>& answer, Technique technique) {
    if (!answer || now() - answer->made_at > use_.max_age ||
        answer->made_at < context_->techniques.cached_since)
      return false;
    // A hit is buffered whole, and a client may be slow to read it. A miss has backpressure.
    net::Reservation memory = context_->request.memory.another();
    if (!memory.try_resize(2 * answer->body.size(), net::MemoryBudget::Use::reply)) return false;
    const auto other_form =
        has_the_form(*answer, *context_) ? std::nullopt : converted_body(*answer, *context_);
    if (!other_form && !has_the_form(*answer, *context_)) return false;
    done_ = true;
    memory.resize(0);
    CacheReplay(worker_, *context_, responder_, technique)
        .play(*answer, other_form ? *other_form : answer->body);
    return true;
  }

  void ask_the_others() {
    Peers* peers = cache_->peers;
    const auto patience = peers != nullptr && use_.reads ? peers->patience() : std::nullopt;
    if (!patience) {
      ask_by_meaning();
      return;
    }
    fetched_.await([this] { after_fetching(); });
    peers->fetch(cache_, key_, fetched_.sender());
    timer_.emplace(worker_.loop(), [this] { after_fetching(); });
    timer_->set(now() + *patience);
  }

  void after_fetching() {
    stop_waiting();
    if (!play(cache_->answers.find(key_, now()), Technique::exact_cache)) ask_by_meaning();
  }

  void ask_by_meaning() {
    pending_entry_ = std::make_shared<PendingCacheEntry>(worker_, *context_, key_);
    if (!pending_entry_->embed(*context_, use_.reads, [this] { after_embedding(); })) {
      miss(use_.reads);
      return;
    }
    timer_.emplace(worker_.loop(), [this] { after_embedding(); });
    timer_->set(now() + cache_->settings.deadline);
  }

  void after_embedding() {
    stop_waiting();
    if (play(cache_->answers.find(key_, now()), Technique::exact_cache)) return;
    if (play(pending_entry_->find_similar(), Technique::semantic_cache)) {
      pending_entry_->check_now_and_then(*context_);
      return;
    }
    pending_entry_->check_by(*context_);
    context_->techniques.effects.push_back(
        {Technique::semantic_cache, false, -to_ms(now() - context_->request.at)});
    miss(true);
  }

  void miss(bool may_follow) {
    // Nor does a request wait behind one of a lower class.
    const std::string flight = key_ + static_cast<char>(context_->stream) +
                               static_cast<char>(context_->wants_usage()) +
                               static_cast<char>(context_->route_request.priority) +
                               (may_follow ? "" : std::to_string(fresh_seed()));
    auto participant = cache_->single_flight.join(flight, inbox_.sender());
    if (participant.follower == 0) {
      send_on(std::move(participant.flight));
      return;
    }
    participant_ = std::move(participant);
    catch_up();
  }

  void send_on(std::shared_ptr<SingleFlight::Flight> flight = nullptr) {
    run_request_hooks(worker_, *context_);
    if (cascade::will_cascade(*context_)) {
      // Only the strong model's answer is worth caching, and each client gets its own refinement
      // id.
      if (flight) cache_->single_flight.end(*flight, Stage::broken_off);
      next_ = cascade::cascade(worker_, std::move(context_), responder_,
                               [entry = pending_entry_](const SubrequestReply& reply) {
                                 if (entry) entry->keep(reply);
                               });
    } else if (flight) {
      fill_ = std::make_unique<CacheFill>(worker_, std::move(context_), responder_, pending_entry_,
                                          std::move(flight));
    } else {
      next_ = std::make_unique<ProxySession>(worker_, std::move(context_), responder_);
    }
  }

  void catch_up() {
    inbox_.await([this] { catch_up(); });
    if (responder_.unsent_bytes() > 0) return;
    const SingleFlight::Update update = cache_->single_flight.read(participant_);
    if (update.stage == Stage::broken_off && !replay_) {
      stop_waiting();
      miss(false);
      return;
    }
    if (!update.bytes.empty()) {
      if (!replay_)
        replay_.emplace(worker_, *context_, responder_, Technique::coalesced)
            .begin(update.target, std::nullopt, std::nullopt);
      replay_->send(update.bytes);
    }
    if (update.more) inbox_.sender()();
    if (update.more || update.stage < Stage::ended) return;
    stop_waiting();
    if (!replay_) {
      miss(false);
      return;
    }
    done_ = true;
    const llm::Cut cut{Status::truncated, "the reply that it shared broke off"};
    if (update.stage == Stage::broken_off)
      break_off(responder_, *context_, {502, "upstream_truncated", "The reply broke off."});
    replay_->end(update.stage == Stage::ended ? std::nullopt : std::optional(cut));
  }

  Worker& worker_;
  net::Responder& responder_;
  std::unique_ptr<RequestContext> context_;  // until it is sent on
  std::shared_ptr<RouteCache> cache_;
  CacheUse use_;
  Inbox inbox_, fetched_;  // two, so that a late answer from Redis wakes nothing else
  std::string key_;
  std::shared_ptr<PendingCacheEntry> pending_entry_;
  std::optional<net::Timer> timer_;
  SingleFlight::Participant participant_;  // while it follows another
  std::optional<CacheReplay> replay_;
  std::unique_ptr<CacheFill> fill_;
  std::unique_ptr<net::Session> next_;
  bool done_ = false;
};

}  // namespace

std::unique_ptr<net::Session> look_up(Worker& worker, std::unique_ptr<RequestContext> context,
                                      net::Responder& responder) {
  return std::make_unique<CacheLookup>(worker, std::move(context), responder);
}

}  // namespace tokenpace::gateway::cache
