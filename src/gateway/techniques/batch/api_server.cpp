#include "gateway/techniques/batch/api_server.h"

#include <deque>
#include <map>

#include "base/error.h"
#include "gateway/proxy/request_context.h"
#include "gateway/proxy/responses.h"
#include "gateway/techniques/batch/api.h"
#include "gateway/techniques/batch/batch.h"

namespace tokenpace::gateway::batch {
namespace {

constexpr std::size_t bytes_at_a_time = std::size_t{1} << 18U;

Call call_of(const net::ReceivedRequest& request) {
  const RequestTarget address = address_of(request.head);
  return {request.head.method, address.rest, address.query,
          find_header(request.head.headers, "content-type"), request.body};
}

// The BatchApi's thread works on this. The worker's thread reads it only between tasks.
struct BatchApiRequest {
  net::ReceivedRequest request;
  std::string owner;
  std::shared_ptr<const ConfigSnapshot> snapshot;
  Reply reply;
  std::int64_t place = 0;  // of a download
  bool lacks_memory = false;

  void answer(BatchStore& batch_store) {
    Call call = call_of(request);
    call.owner = owner;
    reply = batch::answer(batch_store, call,
                          [&](const std::string& model) -> std::optional<BatchRoute> {
                            const Route* route = snapshot->route_for(model);
                            const auto* lane = technique_of<BatchLane>(route);
                            if (lane == nullptr) return std::nullopt;
                            return BatchRoute{route->name, lane->via_provider};
                          });
    std::string().swap(request.body);
    request.memory.resize(0);
  }

  // A line may be a whole large answer. Where there is no memory for it, nothing is read.
  std::string read_on(const BatchStore& batch_store) {
    std::string text;
    const std::vector<Line> lines = batch_store.lines(reply.download->id, place, bytes_at_a_time);
    for (const Line& line : lines) text += line.text;
    lacks_memory = !request.memory.try_resize(2 * text.size(), net::MemoryBudget::Use::reply);
    if (lacks_memory || lines.empty()) return {};
    place = lines.back().place;
    return text;
  }
};

class BatchApiSession final : public net::Session {
 public:
  BatchApiSession(Worker& worker, BoundedQueue<BatchApi::Task>& tasks, BatchApiRequest api_request,
                  net::Responder& responder)
      : worker_(worker),
        tasks_(tasks),
        responder_(responder),
        api_request_(std::make_shared<BatchApiRequest>(std::move(api_request))),
        inbox_(worker),
        retry_(worker.loop(), [this] { go_on(); }) {
    ask(
        [](BatchApiRequest& own, BatchStore& batch_store) {
          own.answer(batch_store);
          return std::string();
        },
        [this](const std::string& /*nothing*/) { reply(); });
  }

 private:
  void ask(std::function<std::string(BatchApiRequest&, BatchStore&)> work,
           std::function<void(std::string)> then) {
    inbox_.await_message(std::move(then));
    auto run = [&worker = worker_, answer = inbox_.sender(), api_request = api_request_,
                work = std::move(work)](BatchStore& batch_store) {
      std::string text;
      try {
        text = work(*api_request, batch_store);
      } catch (const Error& error) {
        worker.shared_state().log.event(telemetry::Log::Level::error, "batch_store_failed",
                                        error.what());
        api_request->reply.problem = {
            503, "batch_store_failed",
            "The gateway cannot use its store of batches. Its log says why."};
      }
      answer(std::move(text));
    };
    tasks_.put({api_request_->owner, std::move(run)});
  }

  void reply() {
    const Reply& reply = api_request_->reply;
    if (reply.problem) {
      send(responder_, response_for(Api::openai_chat, *reply.problem));
    } else if (!reply.download) {
      send(responder_, own_page("application/json", reply.json));
    } else {
      left_ = reply.download->bytes;
      responder_.begin(200, "Content-Type: application/octet-stream\r\n", left_);
      go_on();
    }
  }

  void go_on() {
    if (left_ == 0) {
      responder_.end(false);
      return;
    }
    ask(&BatchApiRequest::read_on, [this](const std::string& text) {
      if (api_request_->lacks_memory) {
        retry_.set(now() + 1s);
        return;
      }
      if (text.empty()) {
        responder_.hang_up();
        return;
      }
      left_ -= std::ssize(text);
      responder_.chunk(text);
      responder_.flush(false);
      api_request_->request.memory.resize(0);
      paused_ = responder_.unsent_bytes() > 0;
      if (!paused_) go_on();
    });
  }

  void on_drained() override {
    if (std::exchange(paused_, false)) go_on();
  }

  Worker& worker_;
  BoundedQueue<BatchApi::Task>& tasks_;
  net::Responder& responder_;
  std::shared_ptr<BatchApiRequest> api_request_;
  Inbox inbox_;
  net::Timer retry_;
  std::int64_t left_ = 0;
  bool paused_ = false;
};

}  // namespace

bool is_batch_api_call(const net::ReceivedRequest& request) { return is_ours(call_of(request)); }

BatchApi::BatchApi(const std::string& path) : batch_store_(path), thread_([this] { run(); }) {}

// Owners take turns, so that one with many calls waiting delays another by one at most.
void BatchApi::run() {
  std::map<std::string, std::deque<Task>> waiting;
  std::string last;
  for (std::vector<Task> tasks;
       tasks_.take(tasks, 0s, waiting.empty() ? Duration(1h) : Duration(0s));) {
    for (Task& task : tasks) waiting[task.owner].push_back(std::move(task));
    if (waiting.empty()) continue;
    auto next = waiting.upper_bound(last);
    if (next == waiting.end()) next = waiting.begin();
    last = next->first;
    next->second.front().run(batch_store_);
    next->second.pop_front();
    if (next->second.empty()) waiting.erase(next);
  }
}

BatchApi::~BatchApi() {
  tasks_.close();
  thread_.join();
}

std::unique_ptr<net::Session> BatchApi::serve(Worker& worker, net::ReceivedRequest&& request,
                                              const Key* key, net::Responder& responder) {
  std::string owner = owner_of(request.head, key);
  return std::make_unique<BatchApiSession>(
      worker, tasks_,
      BatchApiRequest{std::move(request), std::move(owner), worker.worker_config()->snapshot},
      responder);
}

}  // namespace tokenpace::gateway::batch
