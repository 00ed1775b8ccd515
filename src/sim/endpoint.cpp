#include "sim/endpoint.h"

#include <fmt/format.h>

#include <utility>

#include "core/url.h"
#include "sim/generation.h"

namespace tokenpace::sim {
namespace {

constexpr Duration log_interval = 100ms;

// An answer that runs no model, and so waits for the round trip alone.
class PlainReply : public net::Session {
 public:
  PlainReply(net::Loop& loop, net::Responder& responder, Instant due, int status, std::string body)
      : timer_(loop, [&responder, status, text = std::move(body)] {
          Headers headers{{"Content-Type", "application/json"}};
          if (status == 429 || status == 503) headers.push_back({"Retry-After", "1"});
          responder.respond(status, headers, text);
        }) {
    timer_.set(due);
  }

 private:
  net::Timer timer_;
};

}  // namespace

class Endpoint::Service {
 public:
  Service(Settings settings, const Listening& listening)
      : settings_(std::move(settings)),
        log_(listening.send_log ? std::make_unique<SendLog>(*listening.send_log) : nullptr),
        random_(settings_.seed),
        log_timer_(loop_, [this] { flush_log(); }),
        server_(std::make_unique<net::Server>(
            loop_, listening.host, listening.port, listening.tls,
            [this](const net::ReceivedRequest& request, net::Responder& responder) {
              return answer(request, responder);
            })) {}

  [[nodiscard]] std::uint16_t port() const { return server_->port(); }

  void run() {
    net::sharpen_timers();
    flush_log();
    loop_.run();
    server_.reset();
    flush_log();
  }

  void stop() {
    loop_.post([this] { loop_.stop(); });
  }

 private:
  void flush_log() {
    if (!log_) return;
    log_->flush();
    log_timer_.set(now() + log_interval);
  }

  std::unique_ptr<net::Session> answer(const net::ReceivedRequest& request,
                                       net::Responder& responder) {
    const auto reply = [&](int status, std::string body) {
      return std::make_unique<PlainReply>(loop_, responder, request.at + settings_.round_trip,
                                          status, std::move(body));
    };
    const auto refuse = [&](const Refusal& refusal) {
      return reply(refusal.status, refusal_body(refusal));
    };
    const std::string_view target = request.head.target;
    const std::string route =
        fmt::format("{} {}", request.head.method, target.substr(0, target.find('?')));

    if (settings_.api_key &&
        find_header(request.head.headers, "authorization") != "Bearer " + *settings_.api_key) {
      return refuse({401, "invalid_api_key", "The API key is missing or wrong."});
    }
    if (route == "GET /v1/models" && !settings_.faults.contains(Fault::no_models)) {
      return reply(200, models_body(settings_));
    }
    if (route != "POST /v1/chat/completions") return refuse({404, "not_found", "No such path."});

    auto read = read_chat_request(request.body, settings_, Faults(settings_, random_));
    if (const auto* refusal = std::get_if<Refusal>(&read)) return refuse(*refusal);
    Job& job = std::get<Job>(read);
    job.id = fmt::format("chatcmpl-sim-{}", ++jobs_);
    auto generation = std::make_unique<Generation>(backend_, responder, std::move(job), request.at,
                                                   random_.next());
    if (!generation->join_queue()) return refuse({503, "overloaded", "The queue is full."});
    return generation;
  }

  Settings settings_;
  Engine engine_{settings_};
  std::unique_ptr<SendLog> log_;
  Random random_;
  std::int64_t jobs_ = 0;
  net::Loop loop_;
  Backend backend_{.loop = loop_, .settings = settings_, .engine = engine_, .log = log_.get()};
  net::Timer log_timer_;
  std::unique_ptr<net::Server> server_;
};

Endpoint::Endpoint(Settings settings, const Listening& listening)
    : service_(std::make_unique<Service>(std::move(settings), listening)),
      url_(fmt::format("{}://{}", listening.tls ? "https" : "http",
                       Url{.host = listening.host, .port = service_->port()}.authority())),
      running_(std::async(std::launch::async, [this] { service_->run(); })) {}

Endpoint::~Endpoint() { service_->stop(); }

void Endpoint::check(Duration patience) {
  if (running_.wait_for(patience) == std::future_status::ready) running_.get();
}

}  // namespace tokenpace::sim
