#include "gateway/proxy/worker.h"

#include "base/scheduling.h"
#include "gateway/cluster/replica.h"
#include "gateway/ownership/resource_store.h"
#include "gateway/proxy/request_context.h"
#include "gateway/server/request_router.h"

namespace tokenpace::gateway {
namespace {

// Most load balancers drop an idle connection after a minute.
constexpr net::PoolOptions pool_options{.requests = 2, .beyond_use = true, .retire_after = 50s};

}  // namespace

void SharedState::note_created(RequestContext& context, int status, std::string_view bytes,
                               const Upstream& from) {
  if (!context.created || status / 100 != 2) return;
  const std::vector<Resource> created = context.created->read(bytes, from);
  if (created.empty()) return;
  ResourceChanges changes = resources.add(created);
  resource_store->save(changes);
  if (replica != nullptr) replica->tell(std::move(changes));
}

Worker::Worker(SharedState& shared_state, net::ServerSettings settings,
               const std::shared_ptr<const ConfigSnapshot>& snapshot)
    : shared_state_(shared_state),
      ticker_(loop_,
              [this] {
                ticking_ = false;
                if (shared_state_.dispatcher.tick(now())) keep_ticking();
              }),
      server_(loop_, std::move(settings), service_of(*this)) {
  follow(snapshot);
}

Worker::~Worker() { stop(); }

void Worker::start() {
  thread_ = std::thread([this] {
    wake_promptly();
    loop_.run();
  });
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  post([this] {
    server_.abort();
    while (!detached_sessions_.empty())
      cancel(detached_sessions_.begin()->first, net::Session::Loss::shutting_down);
    loop_.stop();
  });
  thread_.join();
}

void Worker::follow(const std::shared_ptr<const ConfigSnapshot>& snapshot) {
  std::map<std::string, std::shared_ptr<net::Pool>> kept;
  for (std::size_t i = 0; worker_config_ && i < worker_config_->pools.size(); ++i)
    kept[worker_config_->snapshot->upstreams[i]->identity] = worker_config_->pools[i];
  WorkerConfig worker_config{.snapshot = snapshot};
  for (const auto& upstream : snapshot->upstreams) {
    std::shared_ptr<net::Pool>& pool = kept[upstream->identity];
    if (!pool) {
      pool = std::make_shared<net::Pool>(loop_, upstream->route, pool_options);
      pool->warm_up(nullptr);
    }
    pool->keep_ready(upstream->warm_connections);
    worker_config.pools.push_back(pool);
  }
  worker_config_ = std::make_shared<const WorkerConfig>(std::move(worker_config));
  server_.use_tls(snapshot->tls);
}

void Worker::answer(std::uint64_t number, std::string text) {
  post([this, number, text = std::move(text)] {
    if (const auto waiting = expected_.extract(number)) waiting.mapped()(text);
  });
}

void Worker::let_go(std::uint64_t number) {
  if (auto detached = detached_sessions_.extract(number))
    loop_.dispose(std::move(detached.mapped()));
}

void Worker::cancel(std::uint64_t number, net::Session::Loss why) {
  auto detached = detached_sessions_.extract(number);
  if (!detached) return;
  detached.mapped()->on_lost(why);
  loop_.dispose(std::move(detached.mapped()));
}

void Worker::keep_ticking() {
  if (!std::exchange(ticking_, true)) ticker_.set(now() + routing::Dispatcher::tick_interval);
}

}  // namespace tokenpace::gateway
