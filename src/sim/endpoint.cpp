#include "sim/endpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/scheduling.h"
#include "base/url.h"
#include "llm/dialect/dialect.h"
#include "sim/generation.h"
#include "sim/operations.h"
#include "sim/socket_session.h"

namespace tokenpace::sim {
namespace {

constexpr Duration log_interval = 100ms;

// An answer that runs no model, and so waits for the round trip alone.
class PlainReply : public net::Session {
 public:
  PlainReply(net::Loop& loop, net::Responder& responder, Instant due, int status, Headers more,
             std::string body)
      : timer_(loop, [&responder, status, headers = std::move(more),
                      text = std::move(body)]() mutable {
          headers.push_back({"Content-Type", "application/json"});
          if ((status == 429 || status == 503) && find_header(headers, "retry-after").empty()) {
            headers.push_back({"Retry-After", "1"});
          }
          responder.respond(status, headers, text);
        }) {
    timer_.set(due);
  }

 private:
  net::Timer timer_;
};

struct Route {
  enum class Kind : std::uint8_t { unknown, listing, counting, generation, operation, socket };
  Kind kind = Kind::unknown;
  RequestPath asked{&chat_wire};
  OperationReader read = nullptr;
  std::unique_ptr<net::Session> (*open)(const SocketSession::Upgrade&) = nullptr;
};

Route socket_at(std::string_view path) {
  if (path.ends_with("BidiGenerateContent"))
    return {.kind = Route::Kind::socket, .asked = {&gemini_wire}, .open = open_gemini_live};
  if (path == "/v1/responses") return {.kind = Route::Kind::socket, .open = open_responses};
  if (path == "/v1/realtime" || path == "/realtime")
    return {.kind = Route::Kind::socket, .open = open_realtime};
  return {};
}

std::string query_parameter(const net::HttpHead& head, std::string_view name) {
  const auto url = parse_url("http://localhost" + head.target);
  if (!url) return {};
  const auto found =
      std::ranges::find(url->parameters, name, [](const auto& each) { return each.first; });
  return found == url->parameters.end() ? "" : found->second;
}

OperationReader operation_at(std::string_view path) {
  if (path.starts_with("/v1/") || path.starts_with("/v2/")) path.remove_prefix(3);
  if (path == "/embeddings") return read_embeddings;
  if (path == "/rerank") return read_rerank;
  if (path == "/search") return read_search;
  if (path == "/audio/transcriptions") return read_transcription;
  return path == "/audio/speech" ? read_speech : nullptr;
}

std::variant<Job, Refusal> read_operation(OperationReader read, const net::ReceivedRequest& request,
                                          const Settings& settings, Job job) {
  job.include_usage = !job.faults.has(Fault::no_usage);
  // Audio has nowhere else to carry its id.
  job.headers.push_back({"x-request-id", job.id});
  if (auto refused = read(request, settings, job)) return *refused;
  if (auto refused = refuse_by_fault(job.faults)) return *refused;
  job.prompt.forget_blocks();  // only generation has a prefix cache
  job.quota_tokens = job.prompt.tokens();
  if (auto refused = refuse_over_context(job, settings)) return *refused;
  return job;
}

Route route_of(const net::HttpHead& head) {
  std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  constexpr std::string_view azure = "/openai";
  if (path.starts_with(azure)) path.remove_prefix(azure.size());
  if (net::asks_for_websocket(head)) return socket_at(path);
  if (const OperationReader read = operation_at(path); read != nullptr && head.method == "POST")
    return {.kind = Route::Kind::operation, .read = read};
  Route route;
  for (const WireFormat* format : wire_formats) {
    const llm::Dialect& dialect = llm::dialect_of(format->api);
    const auto is_at = [&](std::string_view rest) {
      return path.starts_with(dialect.base) && path.substr(dialect.base.size()) == rest;
    };
    if (head.method == "GET" && is_at(dialect.listing) && route.kind == Route::Kind::unknown)
      route = {Route::Kind::listing, {format}};
    if (head.method != "POST") continue;
    if (!format->count_path.empty() && path.ends_with(format->count_path))
      return {Route::Kind::counting, {format}};
    if (dialect.read_path == nullptr) {
      if (is_at(dialect.endpoint)) return {Route::Kind::generation, {format}};
    } else if (const auto call = dialect.read_path(path)) {
      return {Route::Kind::generation, {format, std::string(call->model), call->stream}};
    }
  }
  if (route.kind != Route::Kind::listing) return route;
  // Several APIs list their models at /v1/models, and a header of their own tells them apart.
  for (const WireFormat* format : wire_formats) {
    const llm::Dialect& dialect = llm::dialect_of(format->api);
    const std::string_view own =
        dialect.version.empty() ? dialect.key_header : dialect.version_header;
    if (!own.empty() && !find_header(head.headers, own).empty()) route.asked.format = format;
  }
  return route;
}

// Each API has its own header; OpenAI's also takes Azure's, and Gemini's a parameter.
bool carries_key(const net::HttpHead& head, Api api, const std::string& key) {
  const std::string_view own = llm::dialect_of(api).key_header;
  if (api == Api::gemini && query_parameter(head, "key") == key) return true;
  if (!own.empty()) return find_header(head.headers, own) == key;
  return find_header(head.headers, "authorization") == "Bearer " + key ||
         find_header(head.headers, "api-key") == key;
}

}  // namespace

class Endpoint::Service {
 public:
  Service(Settings settings, const Listening& listening)
      : settings_(std::move(settings)),
        log_(listening.send_log ? std::make_unique<SendLog>(*listening.send_log) : nullptr),
        log_timer_(loop_, [this] { flush_log(); }),
        server_(std::make_unique<net::Server>(
            loop_, listening.host, listening.port, listening.tls,
            [this](const net::ReceivedRequest& request, net::Responder& responder) {
              return answer(request, responder);
            })) {}

  [[nodiscard]] std::uint16_t port() const { return server_->port(); }

  void run() {
    wake_promptly();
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
    const auto [kind, asked, operation, open] = route_of(request.head);
    const WireFormat& format = *asked.format;
    Headers headers;
    const auto reply = [&](int status, std::string body) {
      return std::make_unique<PlainReply>(loop_, responder, request.at + settings_.round_trip,
                                          status, headers, std::move(body));
    };
    const auto refuse = [&](const Refusal& refusal) {
      return reply(refusal.status, refusal_body(format, refusal));
    };
    if (request.head.method == "GET" && request.head.target == "/health") return reply(200, "{}");
    if (settings_.api_key && !carries_key(request.head, format.api, *settings_.api_key)) {
      return refuse({401, "invalid_api_key", "The API key is missing or wrong."});
    }
    if (kind == Route::Kind::listing && !settings_.faults.contains(Fault::no_models)) {
      return reply(200, models_body(format, settings_));
    }
    if (kind == Route::Kind::socket) {
      if (const auto refusal = refuse_upgrade(request.head)) return refuse(*refusal);
      return open({backend_, request, responder});
    }
    if (kind == Route::Kind::counting) {
      return reply(200, fmt::format(R"({{"{}":{}}})", format.count_member,
                                    count_tokens(format, request.body)));
    }
    if (kind != Route::Kind::generation && kind != Route::Kind::operation)
      return refuse({404, "not_found", "No such path."});

    const Faults faults = backend_.draw_faults();
    const std::string id = backend_.new_id();
    auto read = kind == Route::Kind::generation
                    ? read_job(asked, request.body, settings_, faults)
                    : read_operation(operation, request, settings_, {.id = id, .faults = faults});
    if (const auto* refusal = std::get_if<Refusal>(&read)) return refuse(*refusal);
    Job& job = std::get<Job>(read);
    job.id = id;
    auto started = backend_.start(std::move(job), responder, request.at, headers);
    if (const auto* refusal = std::get_if<Refusal>(&started)) return refuse(*refusal);
    return std::move(std::get<0>(started));
  }

  std::optional<Refusal> refuse_upgrade(const net::HttpHead& head) {
    if (const auto wrong = net::check_websocket_request(head))
      return Refusal{wrong->status, "invalid_request", wrong->body};
    if (auto refused = refuse_model(query_parameter(head, "model"), settings_)) return refused;
    return refuse_by_fault(backend_.draw_faults());
  }

  Settings settings_;
  std::unique_ptr<SendLog> log_;
  // It must outlive the loop, which destroys the last replies.
  Backend backend_{.loop = loop_, .settings = settings_, .log = log_.get()};
  net::Loop loop_;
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
