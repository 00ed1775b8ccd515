#include "gateway/server/request_router.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/url.h"
#include "gateway/cluster/resource_wait.h"
#include "gateway/console/console.h"
#include "gateway/passthrough/passthrough_session.h"
#include "gateway/proxy/request_id.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/responses.h"
#include "gateway/server/model_call.h"
#include "gateway/server/model_list.h"
#include "gateway/server/query_key.h"
#include "gateway/server/span_export.h"
#include "gateway/techniques/batch/batch.h"
#include "gateway/techniques/cascade/cascade.h"
#include "gateway/websocket/handshake.h"
#include "llm/dialect/dialect.h"
#include "net/websocket.h"

namespace tokenpace::gateway {
namespace {

constexpr std::uint64_t read_before_the_guard = 65'536;

bool is_a_read(const net::HttpHead& head) { return head.method == "GET" || head.method == "HEAD"; }

bool is_for_the_page(const net::HttpHead& head) {
  const std::string_view path = address_of(head).path;
  return is_a_read(head) && (console::Console::serves(path) || path == "/metrics");
}

// Waits for a page that another thread renders.
class PageSession final : public net::Session {
 public:
  PageSession(Worker& worker, const Services& services, net::Responder& responder,
              const RequestTarget& address, const Key* key)
      : inbox_(worker) {
    const bool sees_all = key == nullptr || key->settings.admin;
    if (address.path == "/metrics") {
      inbox_.await_message([&responder](std::string text) {
        send(responder, own_page("text/plain; version=0.0.4; charset=utf-8", std::move(text)));
      });
      services.metrics(sees_all ? telemetry::everyone : key->tenant(), inbox_.sender());
      return;
    }
    const auto reply = std::make_shared<results::LivePages::Reply>();
    inbox_.await([&responder, reply] { send(responder, response_of(std::move(*reply))); });
    services.page({sees_all ? std::nullopt : std::optional(key->name), std::string(address.path),
                   std::string(address.query), key == nullptr},
                  [reply, wake = inbox_.sender()](const results::LivePages::Reply& made) {
                    *reply = made;
                    wake();
                  });
  }

 private:
  Inbox inbox_;
};

// A path is added to the target's own, and must not climb out of it or name another server. Nor
// may it be a second spelling of one that is routed.
bool is_plain(const net::HttpHead& head) {
  const std::string_view path = address_of(head).path;
  if (!path.starts_with('/') || contains(path, "//") || head.method == "CONNECT" ||
      head.method == "TRACE")
    return false;
  if (path.find_first_of(".%;#\\") == std::string_view::npos) return true;
  const std::string text = lower(path);
  for (std::size_t at = 0; (at = text.find('%', at)) != std::string::npos; ++at) {
    // A model's name may hold a slash, a colon and the like.
    if (head.method == "POST" ||
        !contains(" 2f 3a 40 20 2b 3d ", " " + text.substr(at + 1, 2) + " "))
      return false;
  }
  return !contains_any(text, {"..", "/./", "\\", ";", "#"}) && !text.ends_with("/.");
}

bool is_in_url(std::string_view target, std::string_view secret) {
  return contains(target, secret) ||
         (contains(target, "%") && contains(percent_decoded(target), secret));
}

Authentication admit(const net::HttpHead& head, Worker& worker) {
  if (const auto moved = with_key_in_header(head)) return admit(*moved, worker);
  Authentication client = identify(head, *worker.worker_config()->snapshot,
                                   worker.shared_state().host_policy, is_for_the_page(head));
  if (!client.problem && !is_plain(head))
    client.problem = {400, "invalid_path", "Ask for a plain path, such as /v1/chat/completions."};
  if (!client.problem && client.key != nullptr && is_in_url(head.target, client.key->secret) &&
      client.key->secret.size() >= shortest_real_key)
    client.problem = {400, "key_in_url",
                      "The gateway's key must not be in the URL, which goes to the target."};
  if (client.problem) ++worker.shared_state().turned_away;
  return client;
}

net::Response refusal_of(const net::HttpHead& head, const Problem& problem) {
  if (problem.status == 401 && is_for_the_page(head)) return ask_browser_for_a_key(head);
  net::Response response = is_an_export(head)
                               ? traces::refusal_for(head, {problem.status, problem.message})
                               : response_for(api_of(head), problem);
  if (problem.status == 401) response.headers.push_back({"WWW-Authenticate", "Bearer"});
  return response;
}

// The gateway's batch API is OpenAI's, and another API's list of files may have the same path.
bool lists_other_files(const net::HttpHead& head, Api api, const ConfigSnapshot& snapshot) {
  return is_a_read(head) && address_of(head).rest == "/files" && api != Api::openai_chat &&
         std::ranges::any_of(snapshot.upstreams,
                             [&](const auto& each) { return each->target.api == api; });
}

// It makes no tokens, so a record of it would count as a miss.
bool only_loads_model(const net::ReceivedRequest& request, const Endpoint& endpoint) {
  const auto only_loads = llm::dialect_of(endpoint.client).client.only_loads_model;
  return endpoint.standard && only_loads != nullptr && only_loads(request.body);
}

std::unique_ptr<net::Session> send_to_target(Worker& worker, net::ReceivedRequest& request,
                                             Endpoint endpoint, const Key* key,
                                             net::Responder& responder) {
  return endpoint.call && !only_loads_model(request, endpoint)
             ? serve_call(worker, std::move(request), endpoint, key, responder)
             : pass_through(worker, std::move(request), endpoint.client, key, responder);
}

std::unique_ptr<net::Session> answer(Worker& worker, const Services& services,
                                     net::ReceivedRequest& request, net::Responder& responder) {
  const bool upgrades = net::asks_for_websocket(request.head);
  if (upgrades) move_credentials_to_headers(request.head);
  if (auto moved = with_key_in_header(request.head)) request.head = std::move(*moved);
  const net::HttpHead& head = request.head;
  const RequestTarget address = address_of(head);
  if (is_a_read(head) && address.path == "/healthz") {
    send(responder, own_page("text/plain; charset=utf-8", "ok\n"));
    return nullptr;
  }
  const Authentication client = admit(head, worker);
  if (client.problem) {
    send(responder, refusal_of(head, *client.problem));
    return nullptr;
  }
  if (upgrades)
    return serve_socket(worker, std::move(request.head), client.key, responder, services.sockets);
  net::Reservation memory = reservation_for(worker.shared_state(), head, client.key);
  if (request.memory.empty()) request.memory = memory.another();
  responder.count_unsent_in(std::move(memory));
  const Endpoint endpoint = endpoint_of(head);
  if (endpoint.call)
    return once_ids_are_known(worker, services.replica, request, endpoint, client.key, responder,
                              send_to_target);
  if (is_an_export(head))
    return serve_export(worker, services, std::move(request), client.key, responder);
  if (is_for_the_page(head))
    return std::make_unique<PageSession>(worker, services, responder, address, client.key);
  if (auto models = is_a_read(head) ? models_for(head, *worker.worker_config()->snapshot,
                                                 client.key, worker.shared_state().epoch.wall)
                                    : std::nullopt) {
    send(responder, own_page("application/json", std::move(*models)));
    return nullptr;
  }
  const ConfigSnapshot& snapshot = *worker.worker_config()->snapshot;
  if (is_a_read(head) && cascade::asks_for_refinement(head, snapshot))
    return cascade::fetch_refinement(worker, head, client.key, responder);
  if (batch::takes_batches(snapshot) && batch::is_batch_api_call(request) &&
      !lists_other_files(head, endpoint.client, snapshot))
    return services.batches->serve(worker, std::move(request), client.key, responder);
  return once_ids_are_known(worker, services.replica, request, endpoint, client.key, responder,
                            send_to_target);
}

}  // namespace

net::Server::Service service_of(Worker& worker, const Services& services) {
  return {.answer =
              [&worker, &services](net::ReceivedRequest& request, net::Responder& responder) {
                return answer(worker, services, request, responder);
              },
          .screen = [&worker](const net::HttpHead& head) -> std::optional<net::Response> {
            if (is_a_read(head)
                    ? head.content_length.value_or(0) == 0 &&
                          find_header(head.headers, "transfer-encoding").empty()
                    : head.content_length.value_or(read_before_the_guard) < read_before_the_guard)
              return std::nullopt;
            const Authentication client = admit(head, worker);
            return client.problem ? std::optional(refusal_of(head, *client.problem)) : std::nullopt;
          },
          .refuse =
              [&worker](const net::HttpHead& head, int status, const std::string& reason) {
                ++worker.shared_state().turned_away;
                return refusal_of(head, {status, status == 413 ? "request_too_large" : "refused",
                                         "The gateway refused it: " + reason + "."});
              },
          .reservation_for =
              [&worker](const net::HttpHead& sent) {
                const std::optional<net::HttpHead> moved = with_key_in_header(sent);
                const net::HttpHead& head = moved ? *moved : sent;
                const Authentication client =
                    identify(head, *worker.worker_config()->snapshot,
                             worker.shared_state().host_policy, is_for_the_page(head));
                // Whoever has no valid key counts as one tenant.
                return client.problem ? net::Reservation(&worker.shared_state().memory, 0)
                                      : reservation_for(worker.shared_state(), head, client.key);
              },
          .request_id_for = request_id_for};
}

}  // namespace tokenpace::gateway
