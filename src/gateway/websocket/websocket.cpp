#include "gateway/websocket/websocket.h"

#include <algorithm>

#include "gateway/proxy/responses.h"
#include "gateway/websocket/responses_relay.h"
#include "gateway/websocket/voice_relay.h"

namespace tokenpace::gateway {
namespace {

std::optional<net::Response> refusal_of_upgrade(const net::HttpHead& head, std::optional<Api> api,
                                                const ConfigSnapshot& snapshot) {
  if (!api) {
    return response_for(api_of(head), {404, "unknown_socket",
                                       "The gateway relays WebSockets at /v1/realtime, at "
                                       "/v1/responses and at Gemini Live's path."});
  }
  if (const auto broken = net::check_websocket_request(head)) {
    net::Response response = response_for(
        format_of_errors(*api),
        {broken->status, "invalid_handshake", "The gateway refused it: " + broken->body + "."});
    std::ranges::copy(broken->headers, std::back_inserter(response.headers));
    return response;
  }
  // On this status Codex turns to HTTP, which the gateway can translate.
  if (api == Api::openai_responses &&
      std::ranges::none_of(snapshot.upstreams,
                           [](const auto& each) { return may_have_responses_socket(*each); }))
    return response_for(*api, {426, "no_socket", "No target serves this WebSocket. Use HTTP."});
  return std::nullopt;
}

}  // namespace

std::unique_ptr<net::Session> serve_socket(Worker& worker, net::HttpHead head, const Key* key,
                                           net::Responder& responder, SocketLimits limits) {
  const std::optional<Api> api = socket_api_of(head);
  if (const auto refusal = refusal_of_upgrade(head, api, *worker.worker_config()->snapshot)) {
    ++worker.shared_state().turned_away;
    send(responder, *refusal);
    return nullptr;
  }
  Relay::Client client{worker, api.value_or(Api{}), std::move(head), key, responder, limits};
  std::unique_ptr<Relay> relay = api == Api::openai_responses ? responses_relay(std::move(client))
                                                              : voice_relay(std::move(client));
  relay->start();
  return relay;
}

}  // namespace tokenpace::gateway
