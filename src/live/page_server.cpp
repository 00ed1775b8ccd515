#include "live/page_server.h"

#include "core/error.h"

namespace tokenpace::live {
namespace {

constexpr const char* plain_text = "text/plain; charset=utf-8";

}  // namespace

PageServer::PageServer(const std::string& host, std::uint16_t port, Content content)
    : content_(std::move(content)),
      address_{.scheme = "http", .host = host},
      server_(loop_, host, port, nullptr,
              [this](const net::ReceivedRequest& request, net::Responder& responder) {
                answer(request.head, responder);
                return nullptr;
              }) {
  address_.port = server_.port();
  thread_ = std::thread([this] { loop_.run(); });
}

PageServer::~PageServer() {
  loop_.post([this] { loop_.stop(); });
  thread_.join();
}

std::string PageServer::url() const { return "http://" + address_.host_and_port(); }

void PageServer::answer(const net::HttpHead& head, net::Responder& responder) const {
  const auto respond = [&](int status, const char* type, std::string_view body) {
    Headers headers{{"Content-Type", type},
                    {"Cache-Control", "no-store"},
                    {"X-Content-Type-Options", "nosniff"}};
    if (status == 405) headers.push_back({"Allow", "GET, HEAD"});
    responder.respond(status, headers, head.method == "HEAD" ? "" : body);
  };
  // Another site's script can reach loopback by pointing a name of its own there.
  const std::string_view host = find_header(head.headers, "host");
  if (const auto named = parse_url(host);
      is_loopback() && !host.empty() && !(named && named->is_loopback())) {
    respond(403, plain_text, "This listens on loopback: ask for it as localhost or 127.0.0.1.\n");
    return;
  }
  const std::string path = head.target.substr(0, head.target.find('?'));
  try {
    if (head.method != "GET" && head.method != "HEAD") {
      respond(405, plain_text, "Only GET and HEAD are served.\n");
    } else if (path == "/") {
      respond(200, "text/html; charset=utf-8", content_.page());
    } else if (path == "/data.json") {
      respond(200, "application/json", content_.data());
    } else if (path == "/metrics") {
      respond(200, "text/plain; version=0.0.4; charset=utf-8", content_.metrics());
    } else if (path == "/healthz") {
      respond(200, plain_text, "ok\n");
    } else {
      respond(404, plain_text, "There are /, /data.json, /metrics and /healthz.\n");
    }
  } catch (const Error& error) {
    respond(500, plain_text, std::string(error.what()) + '\n');
  }
}

}  // namespace tokenpace::live
