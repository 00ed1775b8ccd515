#pragma once

// A gateway's worker on a simulated clock, with scripted upstreams and clients that keep what they
// are sent.

#include <fmt/format.h>
#include <unistd.h>

#include <deque>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "config/config_file.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/server/model_call.h"
#include "gateway/techniques/registry.h"
#include "support/reply_scripts.h"

namespace tokenpace::simulated {

inline void require(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error(std::string(promise));
}

// One request as an upstream saw it.
struct Sent {
  std::string target, request;
  Instant at;
  std::optional<Instant> closed_at;

  [[nodiscard]] Api api() const {
    return request.starts_with("POST /v1/messages") ? Api::anthropic : Api::openai_chat;
  }
  [[nodiscard]] bool stream() const { return contains(request, R"("stream":true)"); }
};

struct Upstreams {
  std::function<Script(const Sent&)> script_for;
  std::deque<Sent> sent;
};

class ScriptedExchange final : public gateway::Transport::Exchange {
 public:
  ScriptedExchange(net::Loop& loop, Upstreams& upstreams, std::string target,
                   net::Exchange::Listener& listener)
      : loop_(loop),
        upstreams_(upstreams),
        target_(std::move(target)),
        listener_(listener),
        timer_(loop, [this] { take_step(); }) {}

  void start(std::string request) override {
    sent_ = &upstreams_.sent.emplace_back(Sent{target_, std::move(request), loop_.now()});
    send_times_ = {.at = loop_.now()};
    script_ = upstreams_.script_for(*sent_);
    await_step();
  }
  void pause(bool paused) override {
    if (std::exchange(paused_, paused) && !paused) await_step();
  }
  void cancel() override {
    timer_.cancel();
    if (is_open()) sent_->closed_at = loop_.now();
  }
  [[nodiscard]] std::size_t held_bytes() const override { return 0; }
  [[nodiscard]] const net::SendTimes& send_times() const override { return send_times_; }

 private:
  [[nodiscard]] bool is_open() const { return sent_ != nullptr && !sent_->closed_at; }

  void await_step() {
    if (is_open() && !paused_ && next_ < script_.size())
      timer_.set(loop_.now() + script_[next_].after);
  }

  void take_step() {
    if (paused_) return;
    const Step& step = script_[next_++];
    const Arrival arrival = Arrival::exactly(loop_.now());
    send_times_.connected = step.kind != Step::Kind::refuse;
    if (step.kind == Step::Kind::head) {
      listener_.on_head(step.head, arrival);
    } else if (step.kind == Step::Kind::bytes) {
      listener_.on_body(step.bytes, arrival);
    } else if (step.kind == Step::Kind::end) {
      listener_.on_end(arrival);
    } else {
      listener_.on_fault(send_times_.connected ? net::Fault::closed : net::Fault::cannot_connect,
                         "the connection failed");
    }
    if (is_open()) listener_.on_lull();
    await_step();
  }

  net::Loop& loop_;
  Upstreams& upstreams_;
  std::string target_;
  net::Exchange::Listener& listener_;
  net::Timer timer_;
  net::SendTimes send_times_;
  Sent* sent_ = nullptr;
  Script script_;
  std::size_t next_ = 0;
  bool paused_ = false;
};

class ScriptedTransport final : public gateway::Transport {
 public:
  ScriptedTransport(net::Loop& loop, Upstreams& upstreams, std::string target)
      : loop_(loop), upstreams_(upstreams), target_(std::move(target)) {}

  std::unique_ptr<Exchange> open(net::Exchange::Listener& listener) override {
    return std::make_unique<ScriptedExchange>(loop_, upstreams_, target_, listener);
  }

 private:
  net::Loop& loop_;
  Upstreams& upstreams_;
  std::string target_;
};

// It stands for the server too: it owns the session, and checks the order of its calls.
class Client final : public net::Responder {
 public:
  explicit Client(net::Loop& loop) : loop_(loop) {}

  void own(std::unique_ptr<net::Session> session) {
    session_ = std::move(session);
    if (is_done()) loop_.dispose(std::move(session_));
  }
  void leave(net::Session::Loss why = net::Session::Loss::client_left) {
    if (is_done()) return;
    session_->on_lost(why);
    left = !is_done();
    loop_.dispose(std::move(session_));
  }
  void stop_reading() { reading_ = false; }
  void read_on() {
    reading_ = true;
    if (std::exchange(unread_, 0) > 0 && !is_done()) session_->on_drained();
  }
  [[nodiscard]] bool is_done() const { return ended || hung_up || left; }

  int status = 0;
  std::string headers, body;
  std::optional<std::uint64_t> length;
  Instant began_at, done_at;
  bool ended = false, hung_up = false, left = false;
  std::vector<Record> records;

 private:
  void begin(int code, std::string_view lines, std::optional<std::uint64_t> size) override {
    require(status == 0 && !is_done(), "a response begins once");
    status = code;
    headers = lines;
    length = size;
    began_at = loop_.now();
  }
  void chunk(std::string_view bytes) override {
    require(status != 0 && !is_done(), "a body comes between the head and the end");
    body += bytes;
    if (!reading_) unread_ += bytes.size();
  }
  Instant flush(bool /*stamped*/) override { return loop_.now(); }
  void end(bool /*then_close*/) override {
    require(status != 0 && length.value_or(body.size()) == body.size(), "a length is true");
    finish(ended);
  }
  void hang_up() override { finish(hung_up); }
  [[nodiscard]] std::size_t unsent_bytes() const override { return unread_; }

  void finish(bool& how) {
    require(!is_done(), "a response ends once");
    how = true;
    done_at = loop_.now();
    loop_.dispose(std::move(session_));
  }

  net::Loop& loop_;
  std::unique_ptr<net::Session> session_;
  std::size_t unread_ = 0;
  bool reading_ = true;
};

struct TargetSpec {
  std::string name;
  Api api = Api::openai_chat;
  double quality = 0;
  std::optional<std::int64_t> max_concurrency;
};

class Gateway {
 public:
  // `route` is the table of its one route, "chat", as in a configuration file.
  Gateway(const std::vector<TargetSpec>& targets, std::string_view route, std::uint64_t seed = 1)
      : shared_state{.log = log(),
                     .record = [this](const telemetry::RequestEvent& /*event*/,
                                      Record&& record) { file(std::move(record)); },
                     .memory = net::MemoryBudget(std::size_t{1} << 30U),
                     .dispatcher = routing::Dispatcher(seed)},
        worker_(shared_state, loop, [this](net::Loop& own, const gateway::Upstream& upstream) {
          return std::make_shared<ScriptedTransport>(own, upstreams, upstream.target.name);
        }) {
    snapshot = gateway::make_snapshot(setup_of(targets, route), nullptr);
    for (const auto& upstream : snapshot->upstreams) upstream->state->limits = upstream->limits;
    worker_.follow(snapshot);
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): a broken promise may as well end the test.
  ~Gateway() { shut_down(); }
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  Client& send(bool stream = true, Api api = Api::openai_chat) {
    return post(api == Api::anthropic ? "/v1/messages" : "/v1/chat/completions",
                fmt::format(R"({{"model":"chat","max_tokens":50,"stream":{},"messages":[{}]}})",
                            stream, R"({"role":"user","content":"Hi"})"));
  }

  Client& post(std::string path, std::string body, Headers headers = {}) {
    headers.push_back({"x-tokenpace-tags", fmt::format("client={}", clients.size())});
    Client& client = clients.emplace_back(loop);
    net::ReceivedRequest request{
        {.method = "POST", .target = std::move(path), .headers = std::move(headers)},
        std::move(body),
        loop.now()};
    const gateway::Endpoint endpoint = gateway::endpoint_of(request.head);
    client.own(gateway::serve_call(worker_, std::move(request), endpoint, nullptr, client));
    return client;
  }

  void run_for(Duration time) { loop.run_until(loop.now() + time); }

  void shut_down() {
    for (Client& client : clients) client.leave(net::Session::Loss::shutting_down);
    worker_.cancel_all();
    run_for(0s);
  }

  net::Loop loop{Instant(1h)};
  Upstreams upstreams;
  gateway::SharedState shared_state;
  std::shared_ptr<const gateway::ConfigSnapshot> snapshot;
  std::deque<Client> clients;

 private:
  static telemetry::Log& log() {
    static telemetry::Log log(STDERR_FILENO, telemetry::Log::Detail::events);
    return log;
  }

  static gateway::Setup setup_of(const std::vector<TargetSpec>& targets, std::string_view route) {
    gateway::Setup setup{
        .routes = config::parse_config("[routes.chat]\n" + std::string(route), "tokenpace.toml",
                                       {.routes = true, .techniques = gateway::technique_tables()})
                      .routes};
    for (const TargetSpec& spec : targets) {
      Target target = target_from_url(fmt::format("http://{}.test/v1", spec.name));
      target.name = spec.name;
      target.api = spec.api;
      target.model = "model";
      target.quality = spec.quality;
      setup.targets.push_back(
          {.target = target, .route = {target.url}, .limits = {spec.max_concurrency}});
    }
    const auto& [name, settings] = *setup.routes.begin();
    for (const auto& technique : settings.techniques)
      technique->prepare({name, settings, setup.targets, std::identity(), setup.routes});
    return setup;
  }

  void file(Record record) {
    const std::string tag = record.request_tags.value();
    clients.at(std::stoul(tag.substr(tag.find('=') + 1))).records.push_back(std::move(record));
  }

  gateway::Worker worker_;
};

}  // namespace tokenpace::simulated
