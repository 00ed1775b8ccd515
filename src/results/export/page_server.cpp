#include "results/export/page_server.h"

#include "base/error.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::results {
namespace {

constexpr const char* plain_text = "text/plain; charset=utf-8";

}  // namespace

PageServer::PageServer(const std::string& host, std::uint16_t port, Access access, Content content)
    : keys_(std::move(access.keys)),
      hosts_{net::listens_on_loopback(host), std::move(access.allowed_hosts)},
      content_(std::move(content)),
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

bool PageServer::has_key(const Headers& headers) const {
  bool found = false;
  for (const auto& [name, value] : headers) {
    if (!llm::is_credential_header(name)) continue;
    const std::string password = net::basic_password(value);
    for (const std::string& key : keys_) {
      if (net::same_secret(password.empty() ? net::without_bearer(value) : password, key))
        found = true;
    }
  }
  return found;
}

void PageServer::answer(const net::HttpHead& head, net::Responder& responder) const {
  const auto respond = [&](int status, const char* type, std::string_view body) {
    Headers headers{{"Content-Type", type},
                    {"Cache-Control", "no-store"},
                    {"X-Content-Type-Options", "nosniff"}};
    if (status == 405) headers.push_back({"Allow", "GET, HEAD"});
    if (status == 401) headers.push_back({"WWW-Authenticate", "Basic realm=\"tokenpace\""});
    responder.respond(status, headers, head.method == "HEAD" ? "" : body);
  };
  const std::string path = head.target.substr(0, head.target.find('?'));
  try {
    if (!keys_.empty() && path != "/healthz" && !has_key(head.headers)) {
      respond(401, plain_text, "Give a key, as a bearer token or as the page's password.\n");
    } else if (keys_.empty() && !net::answers_to(find_header(head.headers, "host"), hosts_)) {
      respond(403, plain_text,
              "Without keys, this does not answer to that host name. Use its address, or start it "
              "with --allow-host NAME.\n");
    } else if (head.method != "GET" && head.method != "HEAD") {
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

}  // namespace tokenpace::results
