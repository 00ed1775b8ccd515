#include "gateway/proxy/worker.h"

#include "base/scheduling.h"
#include "gateway/cluster/replica.h"
#include "gateway/ownership/resource_store.h"
#include "gateway/proxy/request_context.h"
#include "gateway/server/request_router.h"

namespace tokenpace::gateway {
namespace {

// Most load balancers drop an idle connection after a minute.
constexpr net::PoolOptions warmth{.requests = 2, .beyond_use = true, .retire_after = 50s};

}  // namespace

void SharedState::note_created(RequestContext& order, int status, std::string_view bytes,
                               const Upstream& from) {
  if (!order.created || status / 100 != 2) return;
  const std::vector<Resource> created = order.created->read(bytes, from);
  if (created.empty()) return;
  ResourceChanges changes = resources.add(created);
  resource_store->save(changes);
  if (replica != nullptr) replica->tell(std::move(changes));
}

Worker::Worker(SharedState& commons, net::ServerSettings settings,
               const std::shared_ptr<const ConfigSnapshot>& plan)
    : commons_(commons),
      ticker_(loop_,
              [this] {
                ticking_ = false;
                if (commons_.dispatcher.tick(now())) keep_ticking();
              }),
      server_(loop_, std::move(settings), service_of(*this)) {
  follow(plan);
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
    while (!chores_.empty()) cancel(chores_.begin()->first, net::Session::Loss::shutting_down);
    loop_.stop();
  });
  thread_.join();
}

void Worker::follow(const std::shared_ptr<const ConfigSnapshot>& plan) {
  std::map<std::string, std::shared_ptr<net::Pool>> kept;
  for (std::size_t i = 0; posting_ && i < posting_->pools.size(); ++i)
    kept[posting_->plan->upstreams[i]->identity] = posting_->pools[i];
  WorkerConfig posting{.plan = plan};
  for (const auto& upstream : plan->upstreams) {
    std::shared_ptr<net::Pool>& pool = kept[upstream->identity];
    if (!pool) {
      pool = std::make_shared<net::Pool>(loop_, upstream->route, warmth);
      pool->warm_up(nullptr);
    }
    pool->keep_ready(upstream->warm_connections);
    posting.pools.push_back(pool);
  }
  posting_ = std::make_shared<const WorkerConfig>(std::move(posting));
  server_.use_tls(plan->tls);
}

void Worker::answer(std::uint64_t number, std::string text) {
  post([this, number, text = std::move(text)] {
    if (const auto waiting = expected_.extract(number)) waiting.mapped()(text);
  });
}

void Worker::let_go(std::uint64_t number) {
  if (auto chore = chores_.extract(number)) loop_.dispose(std::move(chore.mapped()));
}

void Worker::cancel(std::uint64_t number, net::Session::Loss why) {
  auto chore = chores_.extract(number);
  if (!chore) return;
  chore.mapped()->on_lost(why);
  loop_.dispose(std::move(chore.mapped()));
}

void Worker::keep_ticking() {
  if (!std::exchange(ticking_, true)) ticker_.set(now() + routing::Dispatcher::tick_interval);
}

}  // namespace tokenpace::gateway
