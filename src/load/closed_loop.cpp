#include "load/closed_loop.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <utility>

#include "load/request_feed.h"

namespace tokenpace {
namespace {

// Without a pause, a caller would hammer a server that is down and flood the store.
constexpr Duration pause_after_repeated_failure = 50ms;
constexpr Duration housekeeping_interval = 10ms;

std::size_t requests_to_prepare(const LoadPlan& plan) {
  constexpr std::int64_t margin = 512;
  const std::int64_t wanted = plan.concurrency + margin;
  return std::min(wanted, plan.limits.warmup + plan.limits.requests.value_or(wanted));
}

}  // namespace

struct ClosedLoop::Shared {
  explicit Shared(LoadPlan load)
      : plan(std::move(load)),
        quota(plan.limits),
        feed(plan.build_request, requests_to_prepare(plan)) {}

  const LoadPlan plan;
  Quota quota;
  RequestFeed feed;
  std::atomic<std::int64_t> in_flight = 0;
  std::atomic<std::int64_t> warming = plan.threads;
  std::atomic<Instant> go_at = Instant::max();
  std::atomic<bool> cancelled = false;

  std::mutex mutex;
  std::condition_variable worker_ended;
  std::vector<Record> records;
  std::int64_t running = plan.threads;
  std::exception_ptr failure;
};

// One thread, with every `threads`-th caller.
class ClosedLoop::Worker {
 public:
  Worker(Shared& shared, std::int64_t index)
      : shared_(shared),
        plan_(shared.plan),
        index_(index),
        share_((plan_.concurrency - index + plan_.threads - 1) / plan_.threads),
        pool_(loop_, plan_.route, plan_.warm_connections ? share_ : 0),
        housekeeping_(loop_, [this] { keep_house(); }),
        thread_([this] { run(); }) {}

  ~Worker() { thread_.join(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

 private:
  struct Caller {
    explicit Caller(Worker& worker)
        : call(worker.pool_, worker.plan_.call,
               [this, &worker](Record record, Instant at) {
                 worker.ended(*this, std::move(record), at);
               }),
          timer(worker.loop_, [this, &worker] { worker.send(*this); }) {}

    void send_at(Instant at) {
      due = at;
      timer.set(at);
    }

    Call call;
    net::Timer timer;
    Instant due;
    Quota::Ticket ticket;
    std::int64_t others_in_flight = 0;
    bool failed_last = false;
  };

  void run() {
    std::exception_ptr failure;
    try {
      net::sharpen_timers();
      for (std::int64_t i = 0; i < share_; ++i) callers_.emplace_back(*this);
      pool_.warm_up([this] {
        if (--shared_.warming == 0) shared_.go_at = now() + (plan_.threads > 1 ? 20ms : 0ms);
        keep_house();
      });
      housekeeping_.set(now() + housekeeping_interval);
      loop_.run();
    } catch (...) {
      failure = std::current_exception();
      shared_.cancelled = true;
    }
    hand_over();
    const std::scoped_lock lock(shared_.mutex);
    if (failure) shared_.failure = failure;
    --shared_.running;
    shared_.worker_ended.notify_all();
  }

  void keep_house() {
    if (const Instant go_at = shared_.go_at; !started_ && go_at != Instant::max()) start(go_at);
    if (shared_.cancelled) {
      shared_.quota.close();
      for (Caller& caller : callers_) caller.call.cancel();
    }
    hand_over();
    stop_if_done();
    housekeeping_.set(now() + housekeeping_interval);
  }

  void start(Instant go_at) {
    started_ = true;
    std::int64_t position = index_;
    for (Caller& caller : callers_) {
      caller.send_at(go_at + (plan_.ramp / plan_.concurrency * position));
      position += plan_.threads;
    }
  }

  void send(Caller& caller) {
    if (!next_request_) next_request_ = shared_.feed.take();
    if (!next_request_) {
      caller.timer.set(now() + 200us);
      return;
    }
    const auto ticket = shared_.quota.take(now());
    if (!ticket) {
      stop_if_done();
      return;
    }
    caller.ticket = *ticket;
    caller.others_in_flight = shared_.in_flight++;
    ++open_;
    caller.call.start(std::move(*next_request_), caller.due);
    next_request_.reset();
  }

  void ended(Caller& caller, Record record, Instant at) {
    --shared_.in_flight;
    --open_;
    record.id = caller.ticket.id;
    record.warmup = caller.ticket.warmup;
    record.in_flight = caller.others_in_flight;
    const bool failed = record.status != Status::ok;
    const bool failed_twice = std::exchange(caller.failed_last, failed) && failed;
    finished_.push_back(std::move(record));
    caller.send_at(at + (failed_twice ? pause_after_repeated_failure : 0ms));
  }

  void stop_if_done() {
    if (open_ == 0 && shared_.quota.exhausted(now())) loop_.stop();
  }

  void hand_over() {
    if (finished_.empty()) return;
    const std::scoped_lock lock(shared_.mutex);
    std::ranges::move(finished_, std::back_inserter(shared_.records));
    finished_.clear();
  }

  Shared& shared_;
  const LoadPlan& plan_;
  std::int64_t index_;
  std::int64_t share_;
  net::Loop loop_;
  net::Pool pool_;
  net::Timer housekeeping_;
  std::deque<Caller> callers_;
  std::optional<std::string> next_request_;
  std::vector<Record> finished_;
  std::int64_t open_ = 0;
  bool started_ = false;
  std::thread thread_;
};

ClosedLoop::ClosedLoop(LoadPlan plan) : shared_(std::make_unique<Shared>(std::move(plan))) {
  try {
    for (std::int64_t i = 0; i < shared_->plan.threads; ++i) {
      workers_.push_back(std::make_unique<Worker>(*shared_, i));
    }
  } catch (...) {
    cancel();
    throw;
  }
}

ClosedLoop::~ClosedLoop() { cancel(); }

ClosedLoop::Harvest ClosedLoop::harvest(Duration patience) {
  std::unique_lock lock(shared_->mutex);
  const bool finished =
      shared_->worker_ended.wait_for(lock, patience, [&] { return shared_->running == 0; });
  if (shared_->failure) std::rethrow_exception(shared_->failure);
  return {.records = std::exchange(shared_->records, {}),
          .in_flight = shared_->in_flight,
          .started_at = shared_->quota.started_at(),
          .finished = finished};
}

void ClosedLoop::stop_sending() { shared_->quota.close(); }

void ClosedLoop::cancel() {
  stop_sending();
  shared_->cancelled = true;
}

}  // namespace tokenpace
