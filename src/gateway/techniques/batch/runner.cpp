#include "gateway/techniques/batch/runner.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>

#include "base/error.h"
#include "gateway/techniques/batch/batch.h"
#include "gateway/techniques/batch/line_request.h"

namespace tokenpace::gateway::batch {
namespace {

constexpr std::size_t window_size = 256, window_bytes = std::size_t{16} << 20U;
// The line, the request that is made from it, and the copy that is sent to a target.
constexpr std::size_t copies_of_a_line = 3;
constexpr int most_faults = 3;

// A target that is down or busy is waited for, for as long as the batch lasts.
bool is_passing(const SubrequestReply& reply) {
  return reply.status == 429 || reply.status == 503 || reply.record.status == Status::connect_error;
}

}  // namespace

std::size_t BatchRunner::Window::bytes() const {
  std::size_t total = 0;
  for (const auto& [place, request] : requests) total += request.line.text.size();
  return total;
}

std::int64_t BatchRunner::Window::sent() const {
  return std::ranges::count_if(requests, [](const auto& each) { return each.second.sent; });
}

BatchRunner::BatchRunner(const std::string& path, Worker& worker, SnapshotSource snapshots)
    : path_(path),
      worker_(worker),
      snapshots_(std::move(snapshots)),
      batch_store_(path),
      lock_(::open((path + "-lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600)) {
  if (lock_ < 0)
    throw Error(fmt::format("cannot create {}-lock: {}.", path, errno_text(errno)),
                "Choose another place with --db.");
}

void BatchRunner::start() {
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
}

BatchRunner::~BatchRunner() {
  stop();
  ::close(lock_);
}

void BatchRunner::stop() {
  draining_ = true;
  returns_.close();
  if (thread_.joinable()) thread_.join();
  provider_poller_.reset();
}

bool BatchRunner::has_the_lock() {
  if (!provider_poller_ && ::flock(lock_, LOCK_EX | LOCK_NB) == 0)
    provider_poller_.emplace(path_, worker_.shared_state(), snapshots_);
  return provider_poller_.has_value();
}

void BatchRunner::run() {
  Instant swept_at;
  Duration patience = 0s;
  for (std::vector<Return> returns; returns_.take(returns, 0s, patience);) {
    for (const Return& back : returns) take_in(back);
    try {
      const std::vector<Job> jobs = has_the_lock() ? batch_store_.open_jobs() : std::vector<Job>();
      std::vector<const Job*> running;
      for (const Job& job : jobs) {
        if (!job.via_provider && maintain(job)) running.push_back(&job);
      }
      feed(running);
      patience = windows_.empty() ? 250ms : 20ms;
      if (!provider_poller_ || now() - swept_at < 1min) continue;
      swept_at = now();
      batch_store_.sweep(seconds_now());
    } catch (const Error& error) {
      worker_.shared_state().log.event(telemetry::Log::Level::error, "batch_store_failed",
                                       error.what());
      patience = 5s;
    }
  }
}

void BatchRunner::take_in(const Return& back) {
  Request& request = windows_.at(back.job).requests.at(back.place);
  const SubrequestReply& reply = back.reply;
  const bool broke = reply.status == 0 || reply.status == 408 || reply.status >= 500;
  request.sent = false;
  if (is_passing(reply) || (broke && ++request.faults < most_faults)) {
    request.not_before =
        now() + std::min<Duration>(500ms * (1 << std::min(request.tries++, 7)), 1min);
    --under_way_;
  } else if (reply.status == 0) {
    request.result = unanswered(request.line, "upstream_error",
                                reply.record.error.value_or("The reply broke off."));
  } else {
    request.result = answered(request.line, reply.status, reply.body);
  }
}

void BatchRunner::store(const Job& job, Window& window) {
  std::vector<Result> results;
  for (const auto& [place, request] : window.requests) {
    if (request.result) results.push_back(*request.result);
  }
  if (results.empty()) return;
  batch_store_.add_results(job.id, results);
  for (const Result& result : results) window.requests.erase(result.line.place);
  window.memory.resize(copies_of_a_line * window.bytes());
  under_way_ -= std::ssize(results);
}

void BatchRunner::read_on(const Job& job, Window& window) {
  if (window.exhausted || window.requests.size() > window_size / 2) return;
  std::size_t bytes = window.bytes();
  if (bytes > window_bytes / 2 || now() < window.read_again_at) return;
  std::vector<Line> more =
      batch_store_.pending(job, window.read_to, window_size / 2, window_bytes / 2);
  window.exhausted = more.empty();
  if (window.requests.empty())
    window.memory = reservation_for(job, *snapshots_(), worker_.shared_state());
  for (Line& line : more) {
    bytes += line.text.size();
    if (!window.memory.try_resize(copies_of_a_line * bytes, net::MemoryBudget::Use::request)) {
      window.read_again_at = now() + 1s;
      return;
    }
    window.read_to = line.place;
    window.requests[window.read_to].line = std::move(line);
  }
}

bool BatchRunner::maintain(const Job& job) {
  Window& window = windows_[job.id];
  store(job, window);
  // A job that has not had its turn holds no lines.
  if (window.read_to > 0 && window.requests.empty()) read_on(job, window);
  std::optional<Stage> end;
  if (seconds_now() >= job.expires_at()) end = Stage::expired;
  if (window.exhausted && window.requests.empty()) end = Stage::completed;
  if (job.stage == Stage::cancelling) end = Stage::cancelled;
  if (end && window.sent() == 0) {
    batch_store_.end(job.id, *end, seconds_now());
    windows_.erase(job.id);
  }
  return !end;
}

// Each free slot goes to the tenant that has the fewest, and there to its oldest job.
void BatchRunner::feed(const std::vector<const Job*>& jobs) {
  using OwnerAndRoute = std::pair<std::string, std::string>;
  std::map<OwnerAndRoute, std::deque<const Job*>> queues;
  if (jobs.empty()) tenants_.clear();
  for (auto& [owner, tenant] : tenants_) tenant.sent = 0;
  for (const Job* job : jobs) {
    tenants_[job->owner].sent += windows_.at(job->id).sent();
    queues[{job->owner, job->route}].push_back(job);
  }
  while (!queues.empty() && !draining_) {
    const auto next = std::ranges::min_element(queues, {}, [&](const auto& queue) {
      const Tenant& tenant = tenants_.at(queue.first.first);
      return std::pair{tenant.sent, tenant.last_turn};
    });
    const Outcome outcome = send_next(*next->second.front());
    if (outcome == Outcome::nothing_ready) next->second.pop_front();
    if (outcome == Outcome::no_room || next->second.empty()) queues.erase(next);
  }
}

BatchRunner::Outcome BatchRunner::send_next(const Job& job) {
  Tenant& tenant = tenants_.at(job.owner);
  if (now() < tenant.not_before) return Outcome::no_room;
  Window& window = windows_.at(job.id);
  read_on(job, window);
  const auto ready = std::ranges::find_if(window.requests, [at = now()](const auto& each) {
    return !each.second.sent && at >= each.second.not_before;
  });
  if (ready == window.requests.end()) return Outcome::nothing_ready;
  ++under_way_;
  ready->second.sent = !draining_ && send(job, ready->second.line);
  if (!ready->second.sent) {
    --under_way_;
    return Outcome::no_room;
  }
  ++tenant.sent;
  tenant.last_turn = ++turns_;
  return Outcome::sent;
}

bool BatchRunner::send(const Job& job, const Line& line) {
  const auto come_back = [this, id = job.id, place = line.place](SubrequestReply reply) {
    returns_.put({id, place, std::move(reply)});
  };
  const auto start = [&] {
    // If a reload has removed its route, the job waits.
    const auto& routes = worker_.worker_config()->snapshot->routes;
    const auto route = routes.find(job.route);
    const auto* lane = route != routes.end() ? technique_of<BatchLane>(&route->second) : nullptr;
    if (lane == nullptr) return false;
    auto made = context_of(worker_.shared_state(), worker_.worker_config(), job, line);
    if (const auto* problem = std::get_if<Problem>(&made)) {
      come_back({problem->status, llm::error_body(Api::openai_chat, *problem)});
      return true;
    }
    auto& context = std::get<std::unique_ptr<RequestContext>>(made);
    context->route_request.preferred =
        worker_.shared_state().dispatcher.spare(context->route_request, lane->concurrency);
    context->route_request.allowed = context->route_request.preferred;
    if (context->route_request.allowed == 0) return false;
    if (const auto refusal = worker_.shared_state().dispatcher.enter_if_spare(context->ticket)) {
      tenants_.at(job.owner).not_before = now() + std::min<Duration>(refusal->retry_after, 1s);
      return false;
    }
    run_request_hooks(worker_, *context);
    call_within(worker_, std::move(context), come_back);
    return true;
  };
  const auto started = std::make_shared<std::promise<bool>>();
  std::future<bool> outcome = started->get_future();
  worker_.post([&start, started] { started->set_value(start()); });
  return outcome.get();
}

}  // namespace tokenpace::gateway::batch
