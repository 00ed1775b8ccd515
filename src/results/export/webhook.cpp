#include "results/export/webhook.h"

#include <fmt/format.h>

#include "llm/client/probe.h"

namespace tokenpace::results {
namespace {

constexpr Duration reply_timeout = 15s;
constexpr Duration longest_pause = 5min;
constexpr int most_failures = 300;  // about a day

}  // namespace

Webhook::Webhook(Target address, net::Route route)
    : address_(std::move(address)), route_(std::move(route)), thread_([this] { run(); }) {}

Webhook::~Webhook() { finish(); }

void Webhook::finish() {
  {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, 5s, [this] { return closing_ || queue_.empty() || failures_ > 0; });
    closing_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Webhook::send(std::string id, std::string json) {
  const std::scoped_lock lock(mutex_);
  queue_.emplace_back(std::move(id), std::move(json));
  changed_.notify_all();
}

std::vector<Webhook::Attempt> Webhook::take_attempts() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(attempts_, {});
}

Webhook::Attempt Webhook::post(const std::string& id, const std::string& json) {
  const Url& url = address_.url;
  net::HttpRequest request{
      .method = "POST",
      .path = (url.path.empty() ? "/" : url.path) + (url.query.empty() ? "" : "?" + url.query),
      .headers = address_.headers,
      .body = json};
  set_header(request.headers, {"Content-Type", "application/json"});
  set_header(request.headers, {"Idempotency-Key", id});
  const llm::Probe::Page reply =
      llm::Probe(route_, [this] { return closing_.load(); }).get(request, reply_timeout);
  if (reply.status / 100 == 2) return {.id = id, .last = true};
  if (reply.status == 0)
    return {.id = id,
            .problem = redact(reply.connect_error.value_or("no answer"), address_.secrets)};
  const bool may_pass = reply.status >= 500 || reply.status == 408 || reply.status == 429;
  return {.id = id, .last = !may_pass, .problem = fmt::format("HTTP {}", reply.status)};
}

void Webhook::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (closing_) return;
    const auto [id, json] = queue_.front();
    lock.unlock();
    Attempt attempt = post(id, json);
    lock.lock();
    attempt.last = attempt.last || ++failures_ >= most_failures;
    if (attempt.last) {
      queue_.pop_front();
      failures_ = 0;
    }
    attempts_.push_back(std::move(attempt));
    changed_.notify_all();
    if (failures_ == 0) continue;
    const Duration pause = std::min<Duration>(
        500ms * (1U << static_cast<unsigned>(std::min(failures_, 10))), longest_pause);
    changed_.wait_for(lock, pause, [this] { return closing_.load(); });
  }
}

}  // namespace tokenpace::results
