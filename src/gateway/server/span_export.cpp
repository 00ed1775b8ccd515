#include "gateway/server/span_export.h"

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/responses.h"

namespace tokenpace::gateway {
namespace {

// Some engines serve their own metrics to a GET of /v1/metrics.
std::string_view otlp_path_of(const net::HttpHead& head) {
  if (head.method == "GET" || head.method == "HEAD") return {};
  std::string path = lower(address_of(head).path);
  if (path.ends_with('/')) path.pop_back();
  if (path == "/traces") return "/v1/traces";
  for (const std::string_view known : {"/v1/traces", "/v1/metrics", "/v1/logs"}) {
    if (path.ends_with(known)) return known;
  }
  return {};
}

}  // namespace

bool is_an_export(const net::HttpHead& head) { return !otlp_path_of(head).empty(); }

std::unique_ptr<net::Session> serve_export(Worker& worker, const Services& services,
                                           net::ReceivedRequest&& request, const Key* key,
                                           net::Responder& responder) {
  net::HttpHead& head = request.head;
  head.target = otlp_path_of(head);
  const std::optional<traces::Signal> signal = traces::signal_of(head);
  if (signal == traces::Signal::traces)
    return services.receiver().serve(worker.loop(), std::move(request),
                                     key != nullptr ? std::optional(key->name) : std::nullopt,
                                     responder);
  net::Response response =
      signal ? traces::success_for(head) : traces::refusal_for(head, {405, "Use POST."});
  if (!signal) response.headers.push_back({"Allow", "POST"});
  send(responder, response);
  return nullptr;
}

}  // namespace tokenpace::gateway
