#include "gateway/proxy/worker.h"

#include <map>

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

void SharedState::note_created(RequestContext& context, int status, std::string_view bytes,
                               const Upstream& from) {
  if (!context.created || status / 100 != 2) return;
  const std::vector<Resource> created = context.created->read(bytes, from);
  if (!created.empty()) save_resources(resources.add(created));
}

void Worker::follow(const std::shared_ptr<const ConfigSnapshot>& snapshot) {
  std::map<std::string, std::shared_ptr<Transport>> kept;
  for (std::size_t i = 0; worker_config_ && i < worker_config_->transports.size(); ++i)
    kept[worker_config_->snapshot->upstreams[i]->identity] = worker_config_->transports[i];
  WorkerConfig worker_config{.snapshot = snapshot};
  for (const auto& upstream : snapshot->upstreams) {
    std::shared_ptr<Transport>& transport = kept[upstream->identity];
    if (!transport) transport = transport_for_(loop_, *upstream);
    transport->keep_ready(upstream->warm_connections);
    worker_config.transports.push_back(transport);
  }
  worker_config_ = std::make_shared<const WorkerConfig>(std::move(worker_config));
}

void Worker::release(std::uint64_t number) {
  if (auto detached = detached_sessions_.extract(number))
    loop_.dispose(std::move(detached.mapped()));
}

void Worker::cancel(std::uint64_t number, net::Session::Loss why) {
  auto detached = detached_sessions_.extract(number);
  if (!detached) return;
  detached.mapped()->on_lost(why);
  loop_.dispose(std::move(detached.mapped()));
}

void Worker::cancel_all() {
  stopping_ = true;
  while (!detached_sessions_.empty())
    cancel(detached_sessions_.begin()->first, net::Session::Loss::shutting_down);
}

void Worker::keep_ticking() {
  if (!std::exchange(ticking_, true)) ticker_.set(now() + routing::Dispatcher::tick_interval);
}

void Worker::tick() {
  ticking_ = false;
  if (shared_state_.dispatcher.tick(now())) keep_ticking();
}

void Inbox::Sender::operator()(std::string message) const {
  worker->post([to = *this, message = std::move(message)] {
    if (const auto awaited = to.worker->awaited_.extract(to.number)) awaited.mapped()(message);
  });
}

}  // namespace tokenpace::gateway
