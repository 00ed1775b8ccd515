#pragma once

// A route's cache of answers, and what it shares with other replicas.

#include <atomic>
#include <functional>
#include <memory>

#include "gateway/proxy/route_technique.h"
#include "gateway/techniques/cache/answer_cache.h"
#include "gateway/techniques/cache/audit.h"
#include "gateway/techniques/cache/single_flight.h"

namespace tokenpace::gateway::cache {

struct CacheUpdate {
  std::uint64_t cache = 0;
  std::string key;                 // whose answer is new, unless it is a retraction
  std::optional<Meaning> meaning;  // for the semantic index
  bool retracts_meaning = false;
};

struct RouteCache;

// The other replicas of a cluster. Any thread may call it.
class Peers {
 public:
  virtual ~Peers() = default;
  // How long a request may wait for them. Nothing while they cannot be reached quickly.
  [[nodiscard]] virtual std::optional<Duration> patience() const = 0;
  // Brings an answer into the local cache. `then` runs on another thread, or never.
  virtual void fetch(std::shared_ptr<RouteCache> cache, std::string key,
                     std::function<void()> then) = 0;
  virtual void store(const RouteCache& cache, std::string key,
                     std::shared_ptr<const Answer> answer) = 0;
  virtual void tell(CacheUpdate update) = 0;
};

// A reload keeps it, if the route would answer alike.
struct RouteCache {
  RouteCache(Settings given, std::uint64_t of)
      : settings(std::move(given)),
        identity(of),
        answers(settings),
        single_flight(answers.most_bytes(), answers.largest_answer()),
        audit(settings.max_error) {}

  const Settings settings;
  const std::uint64_t identity;  // the same in every gateway whose route would answer alike
  AnswerCache answers;
  SingleFlight single_flight;
  Audit audit;
  std::atomic<Peers*> peers = nullptr;
  std::atomic<int> embedding = 0, checking = 0;  // calls under way
  std::atomic<int> late_in_a_row = 0;            // calls of the embedder
};

// It has no hooks: a lookup stands in front of the proxy.
struct Caching final : RouteTechnique {
  [[nodiscard]] std::string name() const override {
    return settings.embedder ? "semantic cache" : "cache";
  }
  void prepare(const RouteDraft& draft) override;
  void attach(Route& route, ConfigSnapshot& snapshot, const Route* earlier) override;

  Settings settings;
  const Route* embedder = nullptr;
  std::shared_ptr<RouteCache> cache;
};

std::shared_ptr<RouteCache> cache_of(const Route& route);  // null where it has none

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

}  // namespace tokenpace::gateway::cache
