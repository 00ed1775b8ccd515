#include "commands/collect/server.h"

#include <fmt/format.h>

#include "base/url.h"
#include "gateway/proxy/responses.h"
#include "traces/receiver/pending_reply.h"

namespace tokenpace::collect {
namespace {

constexpr const char* plain_text = "text/plain; charset=utf-8";

// Empty unless it asks to read.
std::string_view path_read_by(const net::HttpHead& head) {
  if (head.method != "GET" && head.method != "HEAD") return {};
  return std::string_view(head.target).substr(0, head.target.find('?'));
}

bool is_for_the_page(const net::HttpHead& head) {
  return is_one_of(path_read_by(head), {"/", "/data.json", "/metrics"});
}

traces::Refusal refusal_of(const gateway::Problem& problem) {
  if (problem.status == 401)
    return {401,
            "The request has no valid key. In the app, set "
            "OTEL_EXPORTER_OTLP_HEADERS=x-api-key=KEY. In a browser, give it as the password."};
  return {problem.status,
          problem.code == "host_not_allowed"
              ? "Without keys, collect does not answer to that host name. Use its address, or "
                "start it with --allow-host NAME."
              : "Without keys, a web page cannot send to collect."};
}

// An exporter of gRPC opens with HTTP/2's preface, and never shows our reply to its user.
traces::Refusal refusal_of(int status, const std::string& reason) {
  if (!contains(reason, "not HTTP/1.1 (bad version)"))
    return {status, fmt::format("The request was refused, since {}.", reason)};
  return {505,
          "An exporter is sending gRPC, or https to an http address. In the app, set "
          "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, or use its SDK's OTLP/HTTP exporter."};
}

}  // namespace

Server::Server(ListenSettings settings, traces::Receiver& receiver, LiveStatus& status,
               std::function<void(const traces::Refusal&)> on_refusal)
    : settings_(std::move(settings)),
      hosts_{net::listens_on_loopback(settings_.host), settings_.allowed_hosts},
      receiver_(receiver),
      status_(status),
      on_refusal_(std::move(on_refusal)),
      pages_(std::bind_front(&LiveStatus::page, &status)),
      server_(loop_,
              {.tls = settings_.tls,
               .timed = false,
               .max_body_bytes = traces::most_request_bytes,
               .max_connections = most_connections,
               .patience = 30s},
              {.answer = std::bind_front(&Server::answer, this),
               .screen = std::bind_front(&Server::screen, this),
               .refuse =
                   [this](const net::HttpHead& head, int code, const std::string& reason) {
                     return refuse(head, refusal_of(code, reason));
                   },
               .reservation_for = std::bind_front(&Server::reservation_for, this)}) {
  const auto listen = [this](const std::string& host, std::uint16_t port) {
    const auto adopt = [this](net::Socket socket) { server_.adopt(std::move(socket)); };
    return acceptors_.emplace_back(loop_, host, port, adopt).port();
  };
  const std::uint16_t port = listen(settings_.host, settings_.port);
  // Some runtimes try only the first address of localhost, which may be IPv6's.
  try {
    if (settings_.host == "localhost") listen("::1", port);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not every machine has IPv6.
  }
  const Url address{
      .scheme = settings_.tls ? "https" : "http", .host = settings_.host, .port = port};
  url_ = address.scheme + "://" + address.host_and_port();
  thread_ = std::thread([this] { loop_.run(); });
}

// The receiver posts its replies to the loop, so it stops first.
Server::~Server() {
  receiver_.stop();
  loop_.post([this] { loop_.stop(); });
  thread_.join();
}

void Server::drain(Duration patience) {
  const std::future<void> drained = drained_.get_future();
  loop_.post([this] {
    acceptors_.clear();
    server_.drain([this] { drained_.set_value(); });
  });
  drained.wait_for(patience);
}

gateway::Authentication Server::identify(const net::HttpHead& head) const {
  return gateway::identify(head, settings_.keys, hosts_, is_for_the_page(head));
}

std::optional<net::Response> Server::screen(const net::HttpHead& head) {
  if (path_read_by(head) == "/healthz") return std::nullopt;
  if (const auto problem = identify(head).problem) return refuse(head, refusal_of(*problem));
  if (is_for_the_page(head) || traces::signal_of(head)) return std::nullopt;
  return refuse(head, {404,
                       "Traces go to POST /v1/traces. OTEL_EXPORTER_OTLP_ENDPOINT takes this "
                       "address alone, and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT needs that path."});
}

net::Response Server::refuse(const net::HttpHead& head, const traces::Refusal& refusal) {
  if (path_read_by(head).empty()) on_refusal_(refusal);
  if (traces::signal_of(head) == traces::Signal::traces) {
    const gateway::Key* key = identify(head).key;
    receiver_.count_refused(key != nullptr ? std::optional(key->name) : std::nullopt,
                            refusal.status);
  }
  if (refusal.status == 401 && is_for_the_page(head)) return gateway::ask_browser_for_a_key(head);
  net::Response response = traces::refusal_for(head, refusal);
  if (refusal.status == 401) response.headers.push_back({"WWW-Authenticate", "Bearer"});
  return response;
}

net::Reservation Server::reservation_for(const net::HttpHead& head) {
  const gateway::Key* key = identify(head).key;
  return {&memory_, key != nullptr ? key->tenant() : everyone};
}

std::unique_ptr<net::Session> Server::answer(net::ReceivedRequest& request,
                                             net::Responder& responder) {
  const gateway::Key* key = identify(request.head).key;
  if (traces::signal_of(request.head))
    return receiver_.serve(loop_, std::move(request),
                           key != nullptr ? std::optional(key->name) : std::nullopt, responder);
  const std::string_view path = path_read_by(request.head);
  const TenantId viewer = key == nullptr || key->settings.admin ? everyone : key->tenant();
  responder.count_unsent_in(reservation_for(request.head));
  if (path == "/healthz" || path == "/metrics") {
    gateway::send(responder, path == "/healthz"
                                 ? gateway::own_page(plain_text, "ok\n")
                                 : gateway::own_page("text/plain; version=0.0.4; charset=utf-8",
                                                     status_.metrics(viewer)));
    return nullptr;
  }
  auto session = std::make_unique<traces::PendingReply>(responder);
  pages_.ask({viewer == everyone ? std::nullopt : std::optional(key->name), std::string(path)},
             [send = session->sender(loop_)](const results::LivePages::Reply& reply) {
               send(gateway::response_of(reply));
             });
  return session;
}

}  // namespace tokenpace::collect
