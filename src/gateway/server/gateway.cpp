#include "gateway/server/gateway.h"

#include <algorithm>
#include <latch>
#include <numeric>

#include "base/error.h"
#include "base/lists.h"
#include "base/periodic_task.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/server/gauges.h"
#include "gateway/server/seeding.h"
#include "gateway/techniques/batch/batch.h"
#include "gateway/techniques/trial/trial.h"
#include "model/key_command.h"

namespace tokenpace::gateway {
namespace {

net::ServerSettings share_of(const GatewaySettings& settings) {
  const auto body = static_cast<std::size_t>(settings.max_body_bytes);
  return {.timed = false,
          .max_body_bytes = body,
          .max_unsent_bytes = net::ServerSettings::unlimited,
          .max_connections = static_cast<std::size_t>(
              (settings.max_connections + settings.threads - 1) / settings.threads),
          .patience = settings.client_timeout};
}

void start_key_commands(const Setup& setup, telemetry::Log& log) {
  for (const TargetSetup& each : setup.targets) {
    if (!each.target.key_command) continue;
    each.target.key_command->start([&log](const std::string& failure) {
      log.event(telemetry::Log::Level::error, "key_command_failed",
                "The last key stays in use, because " + failure);
    });
  }
}

std::vector<telemetry::KeySpend> spend_of(const ConfigSnapshot& snapshot,
                                          routing::Dispatcher& dispatcher) {
  std::vector<telemetry::KeySpend> found;
  dispatcher.with_spend([&, at = wall_now()](const routing::SpendLedger& ledger) {
    for (const Key& key : snapshot.keys) {
      for (const SpendPeriod period : spend_periods) {
        if (const auto limit = key.settings.spend.of(period))
          found.push_back(
              {key.name, key.tenant(), period, ledger.spent(key.tenant(), period, at), *limit});
      }
    }
  });
  return found;
}

std::vector<results::Agreement> agreement_on(const Route& route) {
  std::vector<results::Agreement> all = route.checks->tallies();
  const auto cache = cache::cache_of(route);
  for (results::Agreement& each : all) {
    if (each.of == name_of(Technique::semantic_cache) && cache && !cache->audit.summary().serving)
      each.paused = "On the route " + route.name +
                    ", the semantic cache is paused: its checks no longer show fewer wrong hits "
                    "than max_error.";
  }
  return all;
}

}  // namespace

Gateway::Gateway(const GatewaySettings& settings, Setup setup, telemetry::Log& log)
    : database_path_(settings.telemetry.database_path),
      local_path_(store::local_path_of(database_path_, system_environment)),
      batch_store_path_(local_path_ + "-batches"),
      telemetry_(settings.telemetry, log),
      finding_sync_(database_path_, settings.telemetry.run.id, log),
      shared_state_{
          .host_policy = {.loopback = settings.on_loopback(), .hosts = settings.allowed_hosts},
          .log = log,
          .record = std::bind_front(&telemetry::Telemetry::add, &telemetry_),
          .save_resources =
              [this](ResourceChanges changes) {
                resource_store_->save(changes);
                if (replica_) replica_->tell(std::move(changes));
              },
          .in_cluster = settings.cluster.has_value(),
          .memory = net::MemoryBudget(static_cast<std::size_t>(settings.buffer_limit()))} {
  Url address{.scheme = setup.tls ? "https" : "http", .host = settings.host};
  start_key_commands(setup, log);
  adopt(make_snapshot(std::move(setup), nullptr));
  resource_store_.emplace(local_path_ + "-ids", shared_state_.resources, log);
  open_spend_store(*snapshot_);
  if (settings.cluster)
    services_.replica = &replica_.emplace(*settings.cluster, shared_state_, *resource_store_,
                                          snapshot_, local_path_ + "-replicas");
  services_.sockets = {static_cast<std::size_t>(settings.max_body_bytes), settings.client_timeout};
  for (std::int64_t i = 0; i < settings.threads; ++i) {
    threads_.push_back(
        std::make_unique<WorkerThread>(shared_state_, services_, share_of(settings)));
    threads_.back()->follow(snapshot_);
  }
  acceptor_.emplace(
      threads_.front()->loop, settings.host, settings.port, [this](net::Socket socket) {
        WorkerThread& thread = *threads_[accepted_++ % threads_.size()];
        if (&thread == threads_.front().get()) {
          thread.server.adopt(std::move(socket));
          return;
        }
        thread.loop.post([&thread, held = std::make_shared<net::Socket>(std::move(socket))] {
          thread.server.adopt(std::move(*held));
        });
      });
  address.port = acceptor_->port();
  url_ = address.scheme + "://" + address.host_and_port();

  console_.emplace(settings.telemetry, telemetry_, log,
                   console::Console::Sources{[this] { return status_with_silences(); },
                                             [this] { return others_alerts(); }, settings.explain});
  services_.page = std::bind_front(&console::Console::ask, &*console_);
  services_.metrics = [this](telemetry::TenantId viewer, Services::Answer answer) {
    const auto add_gauges = [this, viewer](results::Metrics& metrics,
                                           const telemetry::TrafficStats& traffic) {
      if (replica_) add_cluster_gauges(metrics, replica_->gateway_status());
      add_spend_gauges(metrics, spend_of(*snapshot(), shared_state_.dispatcher), viewer);
      if (viewer == telemetry::everyone)
        add_shared_gauges(metrics, traffic, gateway_status(), *snapshot(), shared_state_);
    };
    telemetry_.scrape({viewer, add_gauges, std::move(answer)});
  };
  services_.receiver = std::bind_front(&telemetry::Telemetry::receiver, &telemetry_);
  syncing_findings_ = periodic_task(
      2s, [this](const std::stop_token& /*stop*/) { finding_sync_.sync(*snapshot()); });
  warmer_.emplace(threads_.front()->worker);
  open_batch_api(*snapshot_);
  for (const auto& thread : threads_) thread->start();
  if (runner_) runner_->start();
}

std::shared_ptr<const ConfigSnapshot> Gateway::snapshot() {
  const std::scoped_lock lock(mutex_);
  return snapshot_;
}

void Gateway::open_spend_store(const ConfigSnapshot& snapshot) {
  if (!snapshot.keys.empty() && !spend_store_)
    spend_store_.emplace(local_path_ + "-spend", shared_state_.dispatcher, shared_state_.log);
}

void Gateway::open_batch_api(const ConfigSnapshot& snapshot) {
  if (!batch::takes_batches(snapshot) || batch_api_) return;
  auto runner = std::make_unique<batch::BatchRunner>(batch_store_path_, threads_.front()->worker,
                                                     [this] { return this->snapshot(); });
  batch_api_ = std::make_unique<batch::BatchApi>(batch_store_path_);
  runner_ = std::move(runner);
  services_.batches = batch_api_.get();
}

void Gateway::seed(const ConfigSnapshot& snapshot, const ConfigSnapshot* earlier) {
  const auto is_new = [&](const Upstream& upstream) {
    return earlier == nullptr || std::ranges::none_of(earlier->upstreams, [&](const auto& old) {
             return old->state == upstream.state;
           });
  };
  try {
    const auto database = store::Database::open_existing(database_path_);
    for (const auto& upstream : snapshot.upstreams) {
      if (database && is_new(*upstream)) seeds_ += seed_from(*database, *upstream, wall_now());
    }
  } catch (const Error& error) {
    shared_state_.log.event(telemetry::Log::Level::warning, "seeding_failed", error.what());
  }
}

void Gateway::adopt(const std::shared_ptr<const ConfigSnapshot>& snapshot) {
  seed(*snapshot, snapshot_.get());
  if (snapshot_) finding_sync_.sync(*snapshot_);
  finding_sync_.sync(*snapshot);
  shared_state_.dispatcher.exclusively([&] {
    for (const auto& upstream : snapshot->upstreams) {
      upstream->state->limits = upstream->limits;
      upstream->state->reserve = upstream->reserve;
    }
  });
  const std::scoped_lock lock(mutex_);
  snapshot_ = snapshot;
}

void Gateway::reload(Setup setup) {
  start_key_commands(setup, shared_state_.log);
  const std::shared_ptr<const ConfigSnapshot> next =
      make_snapshot(std::move(setup), snapshot_.get());
  open_spend_store(*next);
  open_batch_api(*next);
  // Whatever can fail belongs above this line.
  adopt(next);
  if (replica_) replica_->follow(snapshot_);
  const auto following = std::make_shared<std::latch>(std::ssize(threads_));
  for (const auto& thread : threads_) {
    thread->loop.post([&each = *thread, snapshot = snapshot_, following] {
      each.follow(snapshot);
      following->count_down();
    });
  }
  following->wait();
  threads_.front()->loop.post([this] { warmer_->follow(); });
  if (runner_) runner_->start();
}

void Gateway::log_health() {
  using Level = telemetry::Log::Level;
  for (const auto& target : gateway_status().targets) {
    const std::scoped_lock lock(mutex_);
    if (target.ejected && ejected_.emplace(target.name, wall_now()).second)
      shared_state_.log.event(Level::warning, "target_ejected",
                              "It keeps failing, and is left out where there is another.",
                              {{"target", target.name}, {"cause", std::string(target.cause)}});
    if (!target.ejected && ejected_.erase(target.name) > 0)
      shared_state_.log.event(Level::info, "target_recovered", "It answers again.",
                              {{"target", target.name}});
  }
}

void Gateway::begin_drain() {
  if (runner_) runner_->begin_drain();
  const auto on_empty = [this] {
    const std::scoped_lock lock(mutex_);
    --draining_;
    changed_.notify_all();
  };
  {
    const std::scoped_lock lock(mutex_);
    draining_ = threads_.size();
  }
  // Goes through the first worker, which accepts, so that each has been handed its last connection.
  threads_.front()->loop.post([this, on_empty] {
    acceptor_.reset();
    for (const auto& thread : threads_)
      thread->loop.post([&each = *thread, on_empty] { each.server.drain(on_empty); });
  });
}

bool Gateway::drained(Duration patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience,
                           [&] { return draining_ == 0 && (!runner_ || runner_->idle()); });
}

void Gateway::stop() {
  if (runner_) runner_->stop();
  threads_.front()->loop.post([this] { acceptor_.reset(); });
  for (const auto& thread : threads_) thread->stop();
  if (replica_) replica_->stop();
  spend_store_.reset();
  batch_api_.reset();
  console_.reset();
  telemetry_.close();
  syncing_findings_ = {};
}

telemetry::GatewayStatus Gateway::gateway_status() {
  const std::shared_ptr<const ConfigSnapshot> snapshot = this->snapshot();
  telemetry::GatewayStatus found;
  if (replica_) found.cluster = replica_->gateway_status();
  shared_state_.dispatcher.exclusively([&] {
    for (const auto& [name, route] : snapshot->routes) {
      const auto cache = cache::cache_of(route);
      const auto& queued = route.policy.retry_budget->queued;
      found.routes.push_back({name, route.settings.budget,
                              std::reduce(queued.begin(), queued.end()),
                              cache && !cache->audit.summary().serving});
    }
    for (const auto& upstream : snapshot->upstreams) {
      const routing::UpstreamState& state = *upstream->state;
      found.targets.push_back({upstream->target.name, state.in_flight, state.health.ejected(),
                               now() < state.cooling_until, name_of(state.health.cause())});
    }
  });
  for (const auto& [name, route] : snapshot->routes) {
    if (const trial::Trial* own = trial::trial_of(route)) found.trials.push_back(own->finding());
    append_all(found.agreement, agreement_on(route));
  }
  const std::scoped_lock lock(mutex_);
  for (auto& target : found.targets) {
    if (target.ejected && ejected_.contains(target.name)) target.ejected_at = ejected_[target.name];
  }
  return found;
}

telemetry::GatewayStatus Gateway::status_with_silences() {
  const std::shared_ptr<const ConfigSnapshot> snapshot = this->snapshot();
  std::map<std::uint64_t, const std::string*> names;
  for (const auto& [name, route] : snapshot->routes) names[route.policy.identity] = &name;
  telemetry::GatewayStatus found = gateway_status();
  found.spend = spend_of(*snapshot, shared_state_.dispatcher);
  const Instant at = now();
  for (const routing::Silence& each :
       shared_state_.dispatcher.silences(at - telemetry::SilentRequest::shortest)) {
    if (!names.contains(each.route)) continue;
    found.silent.push_back(
        {*names[each.route], each.tenant, each.stream, shared_state_.epoch.date(each.sent_at),
         shared_state_.epoch.date(each.since), to_ms(at - each.since), each.limit_ms});
  }
  return found;
}

void Gateway::share(telemetry::AlertState state) {
  if (replica_) replica_->tell(std::move(state));
}

std::optional<std::vector<telemetry::AlertState>> Gateway::others_alerts() const {
  return replica_ ? replica_->others_alerts() : std::vector<telemetry::AlertState>{};
}

}  // namespace tokenpace::gateway
