#include "gateway/cluster/replica.h"

#include <fmt/format.h>

#include <utility>

namespace tokenpace::gateway {
namespace {

constexpr Duration heartbeat = 1s, forgotten_after = 3'500ms, tick_interval = 25ms;
constexpr Duration least_between_messages = 1ms, least_patience = 100ms;

}  // namespace

Replica::Replica(const redis::ServerAddress& address, SharedState& shared_state,
                 ResourceStore& resource_store, std::shared_ptr<const ConfigSnapshot> snapshot,
                 std::string count_path)
    : shared_state_(shared_state),
      channel_(address.channel("gateway")),
      count_(std::move(count_path), forgotten_after),
      redis_(loop_, address, channel_,
             {.on_up = [this] { came_up(); },
              .on_down = [this](const redis::Fault& fault) { went_down(fault); },
              .on_message = [this](std::string_view text) { take(text); }}),
      resource_sync_(redis_, shared_state.resources,
                     [&resource_store](const ResourceChanges& changes) {
                       resource_store.save_later(changes);
                     }),
      publisher_(loop_, [this] { publish(); }),
      ticker_(loop_, [this] { tick(); }) {
  join_caches(*snapshot);
  adopt(std::move(snapshot));
  ticker_.set(now());
  auto outcome = started_.emplace().get_future();
  thread_ = std::thread([this] { loop_.run(); });
  const std::optional<redis::Fault> fault = outcome.get();
  if (fault && fault->lasting) {
    stop();
    throw redis::error_of(*fault);
  }
  // Gives the other replicas time to report how much of each quota is left.
  std::this_thread::sleep_for(patience_.load());
  shared_state.dispatcher.share([this] { loop_.post([this] { publish_soon(); }); });
}

void Replica::stop() {
  if (!thread_.joinable()) return;
  loop_.post([this] {
    publish();
    spend_sync_.send_queued();
    loop_.stop();
  });
  thread_.join();
}

void Replica::join_caches(const ConfigSnapshot& snapshot) {
  for (const auto& [name, route] : snapshot.routes) {
    if (const auto cache = cache::cache_of(route)) cache->peers = this;
  }
}

void Replica::follow(std::shared_ptr<const ConfigSnapshot> snapshot) {
  join_caches(*snapshot);
  loop_.post([this, snapshot = std::move(snapshot)] {
    adopt(snapshot);
    shared_state_.dispatcher.count_others(counted_, false, directory_);
    shared_state_.dispatcher.count_absent(absent_, directory_, now());
    next_.asks_for_levels = true;
    publish_soon();
  });
}

void Replica::adopt(std::shared_ptr<const ConfigSnapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  directory_ = {};
  caches_.clear();
  for (const Key& key : snapshot_->keys) directory_.tenants[key.tenant()] = key.settings.limits;
  for (const auto& [name, route] : snapshot_->routes) {
    directory_.add(route.policy);
    for (const auto& side : route.side_routes) directory_.add(side->policy);
    if (const auto cache = cache::cache_of(route)) caches_[cache->identity] = cache;
  }
}

void Replica::settle_start(const std::optional<redis::Fault>& fault) {
  if (started_) started_->set_value(fault);
  started_.reset();
}

void Replica::came_up() {
  in_touch_ = true;
  said_down_ = false;
  update_peers(true);
  shared_state_.log.event(telemetry::Log::Level::info, "cluster_up",
                          "State is shared through Redis.", {{"redis", redis_.address().name()}});
  next_ = {.asks_for_levels = true};
  owes_levels_ = true;
  publish();
  spend_sync_.reconcile(wall_now());
  resource_sync_.reconcile([this] { settle_start(std::nullopt); });
}

void Replica::went_down(const redis::Fault& fault) {
  in_touch_ = false;
  unechoed_.clear();
  others_.clear();
  if (started_) count_.recall();
  update_peers(true);
  if (!(started_ && fault.lasting) && !std::exchange(said_down_, true)) {
    shared_state_.log.event(
        telemetry::Log::Level::warning, "cluster_down",
        fmt::format("Redis cannot be used: {}. Until it is back, this replica goes on "
                    "with its own cache, and allows {}.",
                    fault.text,
                    absent_ > 0 ? fmt::format("1/{} of each limit", absent_ + 1)
                                : "each limit in full, since it knows of no other replica"),
        {{"redis", redis_.address().name()}});
  }
  settle_start(fault);
}

// Requests stop waiting for Redis while it is slow to echo this replica's own messages.
void Replica::update_peers(bool afresh) {
  const Instant at = now();
  std::erase_if(others_, [&](const auto& each) {
    if (at - each.second <= forgotten_after) return false;
    shared_state_.dispatcher.with_spend(
        [&](routing::SpendLedger& ledger) { ledger.forget_reservations(each.first); });
    return true;
  });
  Duration patience{};
  if (redis_.up()) patience = least_patience + (2 * redis_.clock().round_trip);
  if (!unechoed_.empty() && at - unechoed_.front() > patience) patience = {};
  patience_ = patience;
  replicas_ = std::ssize(others_) + 1;
  const std::int64_t others = patience > 0s ? std::ssize(others_) : 0;
  if (std::exchange(counted_, others) != others || afresh)
    shared_state_.dispatcher.count_others(others, afresh, directory_);
  const std::int64_t absent = count_.update(std::ssize(others_), patience > 0s, at);
  if (std::exchange(absent_, absent) != absent)
    shared_state_.dispatcher.count_absent(absent, directory_, at);
}

std::optional<Duration> Replica::patience() const {
  const Duration patience = patience_;
  return patience > 0s ? std::optional(patience) : std::nullopt;
}

void Replica::tick() {
  ticker_.set(now() + tick_interval);
  update_peers(false);
  if (redis_.up()) {
    spend_sync_.send_queued();
    for (const Resource& resource : resource_sync_.send_some_queued()) {
      next_.resources.push_back(resource);
      publish_soon();
    }
  }
  if (now() - published_at_ >= heartbeat) publish();
}

void Replica::publish_soon() {
  if (!std::exchange(publishing_, true)) publisher_.set(published_at_ + least_between_messages);
}

void Replica::publish() {
  publishing_ = false;
  published_at_ = now();
  SyncMessage sync_message = std::exchange(next_, {});
  sync_message.from = number_;
  if (std::exchange(owes_levels_, false))
    sync_message.levels = shared_state_.dispatcher.levels(directory_, published_at_);
  if (auto delta = shared_state_.dispatcher.take_delta()) sync_message.delta = std::move(*delta);
  if (!redis_.up()) return;
  spend_sync_.queue(sync_message.delta.spend);
  unechoed_.push_back(published_at_);
  redis_.publish(channel_, to_text(sync_message));
}

// Redis delivers messages to all replicas in the same order, so when a replica gets its own message
// back, it has seen every earlier one.
void Replica::take(std::string_view text) {
  const std::optional<SyncMessage> sync_message = sync_message_in(text);
  if (!sync_message) return;
  const Instant at = now();
  routing::Dispatcher& dispatcher = shared_state_.dispatcher;
  if (sync_message->from == number_) {
    if (!unechoed_.empty()) unechoed_.pop_front();
    dispatcher.confirm(sync_message->delta, directory_, at);
    return;
  }
  dispatcher.rise_to(sync_message->levels, directory_, at);
  dispatcher.learn(sync_message->delta, directory_, at);
  for (const CacheUpdate& update : sync_message->cache) take(update);
  resource_sync_.receive(sync_message->resources);
  if (sync_message->alerts) {
    const std::scoped_lock lock(alerts_mutex_);
    std::erase_if(alerts_,
                  [&](const auto& each) { return at - each.second.first > forgotten_after; });
    alerts_[sync_message->from] = {at, *sync_message->alerts};
  }
  if (others_.insert_or_assign(sync_message->from, at).second) update_peers(false);
  if (!sync_message->asks_for_levels) return;
  owes_levels_ = true;
  publish_soon();
}

// An answer is fetched only on a lookup, unless it replaces a local one or is in the semantic
// index.
void Replica::take(const CacheUpdate& update) {
  const auto found = caches_.find(update.cache);
  if (found == caches_.end()) return;
  const std::shared_ptr<RouteCache>& cache = found->second;
  if (update.retracts_meaning) {
    cache->answers.forget_meaning(update.key);
  } else if (update.meaning || cache->answers.erase(update.key)) {
    get(cache, update.key, [cache, update] {
      if (update.meaning) cache->answers.describe(update.key, *update.meaning);
    });
  }
}

void Replica::get(const std::shared_ptr<RouteCache>& cache, const std::string& key,
                  const std::function<void()>& then) {
  redis_.ask({"GET", redis_key_of(cache->identity, key)},
             [this, cache, key, then](const redis::Reply& reply) {
               auto answer = answer_in(reply.text, redis_.clock().epoch, now());
               const auto held = cache->answers.find(key, now());
               if (answer && (!held || held->made_at < answer->made_at))
                 cache->answers.put(key, std::make_shared<const cache::Answer>(std::move(*answer)));
               then();
             });
}

void Replica::fetch(std::shared_ptr<RouteCache> cache, std::string key,
                    std::function<void()> then) {
  loop_.post([this, cache = std::move(cache), key = std::move(key), then = std::move(then)] {
    get(cache, key, then);
  });
}

void Replica::store(const RouteCache& cache, std::string key,
                    std::shared_ptr<const cache::Answer> answer) {
  if (answer->body.size() > cache.answers.largest_answer()) return;
  const auto ms = std::max<std::int64_t>(cache.settings.ttl / 1ms, 1);
  loop_.post([this, identity = cache.identity, key, answer = std::move(answer), ms] {
    // So that a Redis with no room for the new answer does not go on serving the old.
    redis_.ask({"DEL", redis_key_of(identity, key)}, [](const redis::Reply& /*reply*/) {});
    redis_.ask({"SET", redis_key_of(identity, key), to_text(*answer, redis_.clock().epoch), "PX",
                std::to_string(ms)},
               [this](const redis::Reply& reply) {
                 if (reply.kind != redis::Reply::Kind::error || now() < complained_at_ + 1min)
                   return;
                 complained_at_ = now();
                 shared_state_.log.event(
                     telemetry::Log::Level::warning, "cluster_cache_refused",
                     // The rest of its error may repeat the command, and so the answer.
                     "Redis would not store an answer: " +
                         printable(reply.text.substr(0, reply.text.find(' ')), 20));
               });
  });
  tell({.cache = cache.identity, .key = std::move(key)});
}

void Replica::tell(CacheUpdate update) {
  loop_.post([this, update = std::move(update)] {
    next_.cache.push_back(update);
    publish_soon();
  });
}

void Replica::tell(telemetry::AlertState state) {
  loop_.post([this, state = std::move(state)] {
    next_.alerts = state;
    publish_soon();
  });
}

std::optional<std::vector<telemetry::AlertState>> Replica::others_alerts() const {
  if (!in_touch_) return std::nullopt;
  std::vector<telemetry::AlertState> states;
  const std::scoped_lock lock(alerts_mutex_);
  for (const auto& [number, heard] : alerts_) {
    if (now() - heard.first <= forgotten_after) states.push_back(heard.second);
  }
  return states;
}

void Replica::tell(ResourceChanges changes) {
  loop_.post([this, changes = std::move(changes)] {
    resource_sync_.send(changes);
    next_.resources.insert(next_.resources.end(), changes.added.begin(), changes.added.end());
    publish_soon();
  });
}

}  // namespace tokenpace::gateway
