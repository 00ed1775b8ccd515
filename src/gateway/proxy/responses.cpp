#include "gateway/proxy/responses.h"

#include <algorithm>

namespace tokenpace::gateway {

void send(net::Responder& responder, const net::Response& response) {
  responder.respond(response.status, response.headers, response.body);
}

net::Response own_page(std::string type, std::string body) {
  return {.headers = {{"Content-Type", std::move(type)},
                      {"Cache-Control", "no-store"},
                      {"X-Content-Type-Options", "nosniff"}},
          .body = std::move(body)};
}

net::Response response_of(results::LivePages::Reply reply) {
  const bool is_html = reply.text.starts_with('<');
  net::Response response =
      own_page(is_html ? "text/html; charset=utf-8" : "application/json", std::move(reply.text));
  response.status = reply.status;
  return response;
}

net::Response ask_browser_for_a_key(const net::HttpHead& head) {
  net::Response response = own_page("text/plain; charset=utf-8",
                                    "This page needs one of tokenpace's keys. Reload it, and give "
                                    "a key as the password, with any "
                                    "user name.\n");
  response.status = 401;
  // A page that is updating itself says so, and a prompt would hold up that update.
  if (find_header(head.headers, "x-requested-with").empty())
    response.headers.push_back({"WWW-Authenticate", "Basic realm=\"tokenpace\""});
  return response;
}

net::Response response_for(Api api, const Problem& problem, std::optional<Duration> retry_after) {
  net::Response response{
      problem.status, {{"Content-Type", "application/json"}}, llm::error_body(api, problem)};
  if (problem.status == 429 || problem.status == 503) {
    const auto seconds =
        std::chrono::ceil<std::chrono::seconds>(std::max<Duration>(retry_after.value_or(1s), 1s));
    response.headers.push_back({"Retry-After", std::to_string(seconds.count())});
  }
  return response;
}

}  // namespace tokenpace::gateway
