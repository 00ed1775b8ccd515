#include "llm/client/probe.h"

#include <utility>

#include "llm/client/http_call.h"

namespace tokenpace::llm {
namespace {

class PageReader : public net::Exchange::Listener {
 public:
  PageReader(net::Pool& pool, std::size_t most_bytes, Probe::Sink sink)
      : loop_(pool.loop()),
        most_bytes_(most_bytes),
        sink_(std::move(sink)),
        exchange(pool, *this) {}

  void give_up() {
    exchange.cancel();
    page.status = 0;
    loop_.stop();
  }

 private:
  void on_head(const net::HttpHead& head, const Arrival& /*arrival*/) override {
    page.status = head.status;
  }
  void on_body(std::string_view bytes, const Arrival& /*arrival*/) override {
    if (sink_ && page.status / 100 == 2) {
      sink_(bytes);
      return;
    }
    page.body += bytes;
    if (page.body.size() > most_bytes_) give_up();
  }
  void on_end(const Arrival& arrival) override {
    page.took = arrival.at - exchange.send_times().at;
    page.reused_connection = exchange.send_times().reused;
    loop_.stop();
  }
  void on_fault(net::Fault fault, const std::string& message) override {
    if (fault == net::Fault::cannot_connect) page.connect_error = message;
    give_up();
  }

  net::Loop& loop_;
  std::size_t most_bytes_;
  Probe::Sink sink_;

 public:
  net::Exchange exchange;
  Probe::Page page;
};

}  // namespace

Probe::Probe(net::Route route, std::function<bool()> interrupted)
    : pool_(loop_, std::move(route), {.requests = 1}), interrupted_(std::move(interrupted)) {}

void Probe::run_until_stopped(Instant deadline, const std::function<void()>& give_up) {
  constexpr Duration poll_interval = 20ms;
  net::Timer poll(loop_, [&] {
    if (interrupted_() || now() >= deadline) give_up();
    poll.set(now() + poll_interval);
  });
  poll.set(now() + poll_interval);
  loop_.run();
}

Probe::Page Probe::get(const net::HttpRequest& request, Duration timeout, std::size_t most_bytes) {
  return fetch(request, timeout, most_bytes, nullptr);
}

Probe::Page Probe::download(const net::HttpRequest& request, Duration timeout, Sink sink) {
  return fetch(request, timeout, ReplyReader::max_error_bytes, std::move(sink));
}

Probe::Page Probe::fetch(const net::HttpRequest& request, Duration timeout, std::size_t most_bytes,
                         Sink sink) {
  PageReader reader(pool_, most_bytes, std::move(sink));
  reader.exchange.start(render(pool_.route(), request));
  run_until_stopped(now() + timeout, [&] { reader.give_up(); });
  return std::move(reader.page);
}

Call::Outcome Probe::call(std::string request, const CallSettings& settings,
                          std::shared_ptr<const Chat> input) {
  Call::Outcome answer;
  const auto on_done = [&](Call::Outcome outcome) {
    answer = std::move(outcome);
    loop_.stop();
  };
  if (settings.client && !client_) client_ = settings.client(loop_, pool_.route(), {.requests = 1});
  const std::unique_ptr<Call> call = settings.client
                                         ? client_->new_call(settings, on_done)
                                         : std::make_unique<HttpCall>(pool_, settings, on_done);
  call->start(std::move(request),
              {.scheduled_at = now(), .keep_text = true, .input = std::move(input)});
  run_until_stopped(Instant::max(), [&] { call->cancel(); });
  return answer;
}

bool Probe::wait_until(Instant at) {
  run_until_stopped(at, [&] { loop_.stop(); });
  return !interrupted_();
}

}  // namespace tokenpace::llm
