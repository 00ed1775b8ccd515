#pragma once

// A client's request, with all that the gateway has parsed from it and decided about it.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/json_span.h"
#include "gateway/proxy/access.h"
#include "gateway/proxy/config_snapshot.h"
#include "gateway/proxy/resource_access.h"
#include "llm/dialect/dialect.h"
#include "model/annotations.h"
#include "model/sizes.h"
#include "net/server.h"

namespace tokenpace::gateway {

enum class Endpoint : std::uint8_t { generation, embeddings, other };

struct RequestTarget {
  std::string_view path, query;
  std::string_view rest;  // the path less any "/v1"
  bool versioned = false;
};

RequestTarget address_of(const net::HttpHead& head);
std::string_view under_base(const llm::Dialect& dialect, const RequestTarget& address);
Endpoint endpoint_of(const net::HttpHead& head);
Api api_of(const net::HttpHead& head);  // decides the format of errors

// Identifies whose caches, files and refinements a request may see. It reveals no credential.
std::string owner_of(const net::HttpHead& head, const Key* key);

enum class CascadeUse : std::uint8_t { id, event, off };
constexpr std::array<std::string_view, 3> names_of(CascadeUse /*tag*/) {
  return {"id", "event", "off"};
}

// What the techniques have done with a request, and found in it.
struct AppliedTechniques {
  Techniques applied;
  std::vector<Effect> effects;  // those that need no estimate at its end
  std::string_view cache = "off";
  std::string lines;                   // more headers for the client
  bool credits_cached_tokens = false;  // so that affinity is not credited with them too
  std::int64_t lost_prefix_tokens = 0;
};

struct RequestResult {
  const Record& record;
  const Upstream* upstream = nullptr;  // that answered, or failed last
  routing::Mask place = 0;             // its bit
  bool may_be_kept = false;            // a success that the gateway did not cut short
};

// It holds pointers into itself, so it cannot be copied or moved.
struct RequestContext {
  RequestContext(std::shared_ptr<const WorkerConfig> under, net::ReceivedRequest&& received,
                 const Key* client_key);
  RequestContext(const RequestContext&) = delete;
  RequestContext& operator=(const RequestContext&) = delete;

  void replace_body(std::string json);                                 // with another that is valid
  void replace_in_body(std::string_view part, std::string_view text);  // of one that is not JSON
  void drop_body();

  [[nodiscard]] const ConfigSnapshot& snapshot() const { return *worker_config->snapshot; }
  [[nodiscard]] std::string owner() const { return owner_of(request.head, key); }
  [[nodiscard]] std::uint64_t prompt_seed() const { return hash_of(model, route_request.tenant); }
  [[nodiscard]] bool generates() const { return endpoint == Endpoint::generation; }
  [[nodiscard]] bool counts_tokens() const {
    return endpoint == Endpoint::other && dialect.counts_at(address.rest);
  }
  [[nodiscard]] bool wants_usage() const {
    return stream && body["stream_options"]["include_usage"].is_true();
  }
  // Somebody waits for its answer.
  [[nodiscard]] bool is_awaited() const {
    return subrequest != SubrequestKind::keep_warm && !techniques.applied.has(Technique::batch);
  }
  [[nodiscard]] bool is_live() const { return is_awaited() && subrequest == SubrequestKind::none; }
  [[nodiscard]] bool has_hosted_tools() const;  // which may have side effects
  [[nodiscard]] bool is_stateful() const;       // it builds on what a target has stored

  std::shared_ptr<const WorkerConfig> worker_config;
  net::ReceivedRequest request;
  const Key* key;
  RequestTarget address;
  Endpoint endpoint;
  Api api;
  const llm::Dialect& dialect = llm::dialect_of(api);

  JsonObject body;
  int body_edits = 0;
  std::string model;
  bool stream = false;
  bool runs_once = false;  // it may have side effects, so no retry once a target has taken it
  bool builds_on_target = false;  // on a reply that its target is known to have made
  const Route* route = nullptr;
  routing::Ticket ticket;
  routing::RouteRequest& route_request = ticket.route_request;
  llm::PromptSurvey survey;
  std::vector<routing::PrefixMark> prefix;

  std::optional<std::string> tenant, budget, tags, spans;
  std::vector<Clause> own_clauses;
  std::optional<TraceParent> trace;
  CascadeUse cascade = CascadeUse::id;

  // For a passthrough request: whether another target could take it, and which ones it has left.
  bool may_move = false;
  routing::Mask moved_from = 0;

  AppliedTechniques techniques;
  TechniqueState state;
  std::unique_ptr<ResourceTracker> created;  // null where it can make nothing at a target
  SubrequestKind subrequest = SubrequestKind::none;
  std::optional<Duration> patience;  // in place of a route's timeout
  std::function<void(RequestContext&, const RequestResult&)> on_end;  // just before it is recorded
};

// Parses a model call as far as it can, and returns what stopped it. The route may be set already.
// `complete` may fill in the body, before anything is read from its prompt.
std::optional<Problem> read_call(RequestContext& context, const ResourceTable& resources,
                                 std::optional<Problem> (*complete)(RequestContext&) = nullptr);

// The parts of read_call() that other requests need too.
void read_tenant(RequestContext& context);
std::string model_label(std::string_view name);
std::optional<Problem> refusal_of_coding(const net::HttpHead& head);
Problem no_route(const RequestContext& context);
Problem out_of_region();

// Is the target's own API another, into which the request could be translated?
bool may_need_translation(const Upstream& upstream, const RequestContext& context);
// Does it speak the request's API? True also if it might, as far as that tenant has seen.
bool speaks(const Upstream& upstream, const RequestContext& context);

}  // namespace tokenpace::gateway
