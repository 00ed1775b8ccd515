#include "gateway/server/request_router.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "gateway/cluster/resource_wait.h"
#include "gateway/passthrough/passthrough_session.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/responses.h"
#include "gateway/server/model_call.h"
#include "gateway/techniques/batch/batch.h"
#include "gateway/techniques/cascade/cascade.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::gateway {
namespace {

constexpr std::uint64_t read_before_the_guard = 65'536;

bool is_a_read(const net::HttpHead& head) { return head.method == "GET" || head.method == "HEAD"; }

bool is_for_the_page(const net::HttpHead& head) {
  const std::string_view path = address_of(head).path;
  return is_a_read(head) && (path == "/" || path == "/data.json" || path == "/metrics");
}

// Waits for a page that another thread renders.
class StatusPageSession final : public net::Session {
 public:
  StatusPageSession(Worker& worker, const Services& services, net::Responder& responder,
                    std::string_view path, const Key* key)
      : inbox_(worker) {
    const char* type = path == "/" ? "text/html; charset=utf-8" : "application/json";
    if (path == "/metrics") type = "text/plain; version=0.0.4; charset=utf-8";
    inbox_.await_message(
        [&responder, type](std::string text) { send(responder, own_page(type, std::move(text))); });
    const telemetry::TenantId viewer =
        key == nullptr || key->settings.admin ? telemetry::everyone : key->tenant();
    if (path == "/metrics") {
      services.metrics(viewer, inbox_.sender());
    } else {
      services.page(viewer, path != "/", inbox_.sender());
    }
  }

 private:
  Inbox inbox_;
};

// With the fields of both OpenAI's list and Anthropic's.
void write_model(JsonWriter& json, std::string_view name, const ConfigSnapshot& snapshot,
                 WallTime since) {
  const bool simulated =
      std::ranges::all_of(snapshot.route_for(name)->upstreams,
                          [](const Upstream* each) { return each->conditions.simulated; });
  json.begin_object()
      .text("id", name)
      .text("object", "model")
      .text("type", "model")
      .text("display_name", name);
  json.field("created", std::int64_t{since.time_since_epoch() / 1s})
      .field("created_at", since)
      .text("lifecycle", "active")
      .text("owned_by", simulated ? llm::simulators_owner : "tokenpace")
      .end_object();
}

// Nothing where the target's own list is the answer.
std::optional<std::string> models_for(const RequestTarget& address, const ConfigSnapshot& snapshot,
                                      WallTime since) {
  constexpr std::string_view one = "/models/";
  if (address.rest != "/models" && !address.rest.starts_with(one)) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& [name, route] : snapshot.routes) {
    if (name != default_route) names.push_back(name);
  }
  for (std::size_t i = 0; snapshot.fallback != nullptr && i < snapshot.fallback->upstreams.size();
       ++i) {
    const std::optional<std::string>& model = snapshot.fallback->upstreams[i]->target.model;
    if (model && std::ranges::count(names, *model) == 0) names.push_back(*model);
  }
  std::string out;
  JsonWriter json(out);
  if (address.rest.starts_with(one)) {
    const auto found = std::ranges::find(names, address.rest.substr(one.size()));
    if (found == names.end()) return std::nullopt;
    write_model(json, *found, snapshot, since);
    return out;
  }
  if (names.empty()) return std::nullopt;
  json.begin_object().text("object", "list").key("data").begin_array();
  for (const std::string& name : names) write_model(json, name, snapshot, since);
  json.end_array()
      .field("has_more", false)
      .text("first_id", names.front())
      .text("last_id", names.back())
      .end_object();
  return out;
}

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

Authentication admit(const net::HttpHead& head, Worker& worker) {
  Authentication client = identify(head, *worker.worker_config()->snapshot,
                                   worker.shared_state().host_policy, is_for_the_page(head));
  if (!client.problem && !is_plain(head))
    client.problem = {400, "invalid_path", "Ask for a plain path, such as /v1/chat/completions."};
  if (!client.problem && client.key != nullptr && contains(head.target, client.key->secret) &&
      client.key->secret.size() >= shortest_real_key)
    client.problem = {400, "key_in_url",
                      "The gateway's key must not be in the URL, which goes to the target."};
  if (client.problem) ++worker.shared_state().turned_away;
  return client;
}

net::Response refusal_of(const net::HttpHead& head, const Problem& problem) {
  net::Response response = response_for(api_of(head), problem);
  if (problem.status == 401)
    response.headers.push_back(
        {"WWW-Authenticate", is_for_the_page(head) ? "Basic realm=\"tokenpace\"" : "Bearer"});
  return response;
}

// The gateway's batch API is OpenAI's, and another API's list of files may have the same path.
bool lists_other_files(const net::HttpHead& head, const ConfigSnapshot& snapshot) {
  const Api api = api_of(head);
  return is_a_read(head) && address_of(head).rest == "/files" && api != Api::openai_chat &&
         std::ranges::any_of(snapshot.upstreams,
                             [&](const auto& each) { return each->target.api == api; });
}

std::unique_ptr<net::Session> send_to_target(Worker& worker, net::ReceivedRequest& request,
                                             const Key* key, net::Responder& responder) {
  return endpoint_of(request.head) != Endpoint::other
             ? serve_call(worker, std::move(request), key, responder)
             : pass_through(worker, std::move(request), key, responder);
}

std::unique_ptr<net::Session> answer(Worker& worker, const Services& services,
                                     net::ReceivedRequest& request, net::Responder& responder) {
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
  net::Reservation memory = reservation_for(worker.shared_state(), head, client.key);
  if (request.memory.empty()) request.memory = memory.another();
  responder.count_unsent_in(std::move(memory));
  if (endpoint_of(head) != Endpoint::other)
    return once_ids_are_known(worker, services.replica, request, client.key, responder,
                              send_to_target);
  if (is_for_the_page(head))
    return std::make_unique<StatusPageSession>(worker, services, responder, address.path,
                                               client.key);
  if (auto models = is_a_read(head) ? models_for(address, *worker.worker_config()->snapshot,
                                                 worker.shared_state().epoch.wall)
                                    : std::nullopt) {
    send(responder, own_page("application/json", std::move(*models)));
    return nullptr;
  }
  const ConfigSnapshot& snapshot = *worker.worker_config()->snapshot;
  if (is_a_read(head) && cascade::asks_for_refinement(head, snapshot))
    return cascade::fetch_refinement(worker, head, client.key, responder);
  if (batch::takes_batches(snapshot) && batch::is_batch_api_call(request) &&
      !lists_other_files(head, snapshot))
    return services.batches->serve(worker, std::move(request), client.key, responder);
  return once_ids_are_known(worker, services.replica, request, client.key, responder,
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
                return response_for(api_of(head),
                                    {status, status == 413 ? "request_too_large" : "refused",
                                     "The gateway refused it: " + reason + "."});
              },
          .reservation_for =
              [&worker](const net::HttpHead& head) {
                const Authentication client =
                    identify(head, *worker.worker_config()->snapshot,
                             worker.shared_state().host_policy, is_for_the_page(head));
                // Whoever has no valid key counts as one tenant.
                return client.problem ? net::Reservation(&worker.shared_state().memory, 0)
                                      : reservation_for(worker.shared_state(), head, client.key);
              }};
}

}  // namespace tokenpace::gateway
