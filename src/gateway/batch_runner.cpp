#include "gateway/batch_runner.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "core/error.h"
#include "gateway/batch_line.h"
#include "gateway/phases.h"

namespace tokenpace::gateway {
namespace {

constexpr std::size_t window_size = 256;
constexpr int most_faults = 3;

// A target that is down or busy is waited for, for as long as the batch lasts.
bool is_passing(const InnerReply& reply) {
  return reply.status == 429 || reply.status == 503 || reply.record.status == Status::connect_error;
}

}  // namespace

BatchRunner::BatchRunner(const std::string& path, Worker& worker, PlanSource plans)
    : path_(path),
      worker_(worker),
      plans_(std::move(plans)),
      shelf_(path),
      lock_(::open((path + "-lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600)) {
  if (lock_ < 0)
    throw Error(fmt::format("cannot create {}-lock: {}.", path, errno_text(errno)),
                "Choose another place with --db.");
  thread_ = std::thread([this] { run(); });
}

BatchRunner::~BatchRunner() {
  stop();
  ::close(lock_);
}

void BatchRunner::stop() {
  draining_ = true;
  returns_.close();
  if (thread_.joinable()) thread_.join();
  handover_.reset();
}

bool BatchRunner::has_the_lock() {
  if (!handover_ && ::flock(lock_, LOCK_EX | LOCK_NB) == 0)
    handover_.emplace(path_, worker_.commons(), plans_);
  return handover_.has_value();
}

void BatchRunner::run() {
  Instant swept_at;
  Duration patience = 0s;
  for (std::vector<Return> returns; returns_.take(returns, 0s, patience);) {
    for (const Return& back : returns) take_in(back);
    try {
      const std::vector<batch::Job> jobs =
          has_the_lock() ? shelf_.open_jobs() : std::vector<batch::Job>();
      for (const batch::Job& job : jobs) {
        if (!job.via_provider) tend(job);
      }
      patience = windows_.empty() ? 250ms : 20ms;
      if (!handover_ || now() - swept_at < 1min) continue;
      swept_at = now();
      shelf_.sweep(batch::seconds_now());
    } catch (const Error& error) {
      worker_.commons().log.event(ledger::Log::Level::error, "batch_store_failed", error.what());
      patience = 5s;
    }
  }
}

void BatchRunner::take_in(const Return& back) {
  Request& request = windows_.at(back.job).requests.at(back.place);
  const InnerReply& reply = back.reply;
  const bool broke = reply.status == 0 || reply.status == 408 || reply.status >= 500;
  request.sent = false;
  if (is_passing(reply) || (broke && ++request.faults < most_faults)) {
    request.not_before =
        now() + std::min<Duration>(500ms * (1 << std::min(request.tries++, 7)), 1min);
    --under_way_;
  } else if (reply.status == 0) {
    request.result = batch::unanswered(request.line, "upstream_error",
                                       reply.record.error.value_or("The reply broke off."));
  } else {
    request.result = batch::answered(request.line, reply.status, reply.body);
  }
}

void BatchRunner::store(const batch::Job& job, Window& window) {
  std::vector<batch::Result> results;
  for (const auto& [place, request] : window.requests) {
    if (request.result) results.push_back(*request.result);
  }
  if (results.empty()) return;
  shelf_.add_results(job.id, results);
  for (const batch::Result& result : results) window.requests.erase(result.line.place);
  under_way_ -= std::ssize(results);
}

void BatchRunner::tend(const batch::Job& job) {
  Window& window = windows_[job.id];
  store(job, window);
  if (!window.exhausted && window.requests.size() <= window_size / 2) {
    std::vector<batch::Line> more = shelf_.pending(job, window.read_to, window_size / 2);
    window.exhausted = more.empty();
    for (batch::Line& line : more) {
      window.read_to = line.place;
      window.requests[window.read_to].line = std::move(line);
    }
  }
  std::optional<batch::Stage> end;
  if (batch::seconds_now() >= job.expires_at()) end = batch::Stage::expired;
  if (window.exhausted && window.requests.empty()) end = batch::Stage::completed;
  if (job.stage == batch::Stage::cancelling) end = batch::Stage::cancelled;
  if (!end) {
    feed(job, window);
  } else if (std::ranges::none_of(window.requests,
                                  [](const auto& each) { return each.second.sent; })) {
    shelf_.end(job.id, *end, batch::seconds_now());
    windows_.erase(job.id);
  }
}

void BatchRunner::feed(const batch::Job& job, Window& window) {
  for (auto& [place, request] : window.requests) {
    if (request.sent || now() < request.not_before) continue;
    ++under_way_;
    request.sent = !draining_ && send(job, request.line);
    if (request.sent) continue;
    --under_way_;
    return;
  }
}

bool BatchRunner::send(const batch::Job& job, const batch::Line& line) {
  const auto come_back = [this, id = job.id, place = line.place](InnerReply reply) {
    returns_.put({id, place, std::move(reply)});
  };
  const auto start = [&] {
    // A job waits out a reload that has left it no route.
    const auto& routes = worker_.posting()->plan->routes;
    const auto route = routes.find(job.route);
    if (route == routes.end() || !route->second.settings.techniques.batch) return false;
    auto made = order_of(worker_.commons(), worker_.posting(), job, line);
    if (const auto* problem = std::get_if<Problem>(&made)) {
      come_back({problem->status, translate::error_body(Api::openai_chat, *problem)});
      return true;
    }
    auto& order = std::get<std::unique_ptr<Order>>(made);
    order->demand.preferred = worker_.commons().dispatcher.spare(
        order->demand, route->second.settings.techniques.batch->concurrency);
    order->demand.allowed = order->demand.preferred;
    if (order->demand.allowed == 0) return false;
    shape(worker_, *order);
    call_within(worker_, std::move(order), come_back);
    return true;
  };
  const auto started = std::make_shared<std::promise<bool>>();
  std::future<bool> outcome = started->get_future();
  worker_.post([&start, started] { started->set_value(start()); });
  return outcome.get();
}

}  // namespace tokenpace::gateway
