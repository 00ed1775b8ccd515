#pragma once

// Sends pings that keep models loaded and common prefixes in their upstreams' caches.

#include <map>
#include <string>

#include "gateway/proxy/route_technique.h"
#include "gateway/techniques/keep_warm/warm_list.h"

namespace tokenpace::gateway::keep_warm {

struct Settings {
  Duration every = 4min;
  std::int64_t connections = 2, prefixes = 4;
  bool models = true;
  double max_daily_cost = 1;
};

// Notes the prefixes that are sent to each target.
struct KeepWarm final : RouteTechnique {
  [[nodiscard]] std::string name() const override { return "keep_warm"; }
  void prepare(const RouteDraft& draft) override;
  void attach(Route& route, ConfigSnapshot& snapshot, const Route* earlier) override;
  void on_request(Worker& worker, RequestContext& context, ParsedPrompt& prompt) const override;
  void on_attempt(Worker& worker, const RequestContext& context, const Upstream& upstream,
                  Attempt& attempt) const override;

  Settings settings;
  std::shared_ptr<WarmList> list;  // a reload keeps it
};

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

// Sends the pings of every route that keeps warm. It lives on one worker's thread.
class Warmer {
 public:
  explicit Warmer(Worker& worker);

  void follow();  // adopts the worker's current configuration

 private:
  void send_due_pings(const Route& route, const KeepWarm& keep_warm, Instant at);
  void wake_model(const Route& route, const KeepWarm& keep_warm, const Upstream& upstream,
                  Instant at);
  void send(const Route& route, const KeepWarm& keep_warm, WarmList::Ping ping, Instant at);

  Worker& worker_;
  net::Timer timer_;
  Instant began_ = now();
  std::map<std::string, Instant> capped_at_;  // by route: when that was last logged
};

}  // namespace tokenpace::gateway::keep_warm
