#include "gateway/server/worker_thread.h"

#include "base/scheduling.h"

namespace tokenpace::gateway {

void WorkerThread::follow(const std::shared_ptr<const ConfigSnapshot>& snapshot) {
  worker.follow(snapshot);
  server.use_tls(snapshot->tls);
}

void WorkerThread::start() {
  thread_ = std::thread([this] {
    wake_promptly();
    loop.run();
  });
}

void WorkerThread::stop() {
  if (!thread_.joinable()) return;
  loop.post([this] {
    server.abort();
    worker.cancel_all();
    loop.stop();
  });
  thread_.join();
}

}  // namespace tokenpace::gateway
