#include "llm/client/call.h"

#include <algorithm>

#include "llm/client/http_call.h"

namespace tokenpace::llm {
namespace {

class HttpClient : public Client {
 public:
  HttpClient(net::Loop& loop, const net::Route& route, const net::PoolOptions& options)
      : pool_(loop, route, options) {}

  void warm_up(std::function<void()> on_ready) override { pool_.warm_up(std::move(on_ready)); }
  std::unique_ptr<Call> new_call(const CallSettings& settings, Call::Callback on_done) override {
    return std::make_unique<HttpCall>(pool_, settings, std::move(on_done));
  }

 private:
  net::Pool pool_;
};

}  // namespace

void Call::abandon(const Start& start, Cut why) {
  const Instant at = now();
  const Instant since = start.waiting_since.value_or(at);
  const double waited_ms = to_ms(std::min(at - since, settings_.timeout));
  on_done_({.record = {.scheduled_at = settings_.epoch.date(start.scheduled_at),
                       .started_at = settings_.epoch.date(since),
                       .status = why.status,
                       .error = std::move(why.message),
                       .duration_ms = waited_ms,
                       .streamed_tokens = 0,
                       .deliveries = 0,
                       .send_lag_ms = to_ms(since - start.scheduled_at),
                       .cap_wait_ms = waited_ms},
            .replied_at = at,
            .ended_at = at});
}

std::unique_ptr<Client> make_client(const CallSettings& settings, net::Loop& loop,
                                    const net::Route& route, const net::PoolOptions& options) {
  if (settings.client) return settings.client(loop, route, options);
  return std::make_unique<HttpClient>(loop, route, options);
}

}  // namespace tokenpace::llm
