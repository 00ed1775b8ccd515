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
#include "gateway/proxy/call_input.h"
#include "gateway/proxy/config_snapshot.h"
#include "gateway/proxy/form_body.h"
#include "gateway/proxy/resource_access.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/endpoint.h"
#include "model/annotations.h"
#include "model/sizes.h"
#include "net/server.h"

namespace tokenpace::gateway {

using llm::Endpoint;

class AnswerCheck;
struct RequestOutcome;

struct RequestTarget {
  std::string_view path, query;
  std::string_view rest;  // the path less any "/v1"
  bool versioned = false;
};

RequestTarget address_of(const net::HttpHead& head);
std::string_view under_base(const llm::Dialect& dialect, const RequestTarget& address);
Endpoint endpoint_of(const net::HttpHead& head);
// For the format of an error, where the request has yet to be classified.
inline Api api_of(const net::HttpHead& head) { return endpoint_of(head).client; }

// Identifies whose caches, files and refinements a request may see. It reveals no credential.
std::string owner_of(const net::HttpHead& head, const Key* key);

enum class CascadeUse : std::uint8_t { id, event, off };
constexpr std::array<std::string_view, 3> names_of(CascadeUse /*tag*/) {
  return {"id", "event", "off"};
}

// What the techniques have done with a request, and found in it.
struct AppliedTechniques {
  Techniques applied, paused;
  Instant cached_since = Instant::min();  // an older answer may be that of something now paused
  std::vector<Effect> effects;            // those that need no estimate at its end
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
  bool passed_on = false;              // the gateway held none of the reply back when it ended
};

// It holds pointers into itself, so it cannot be copied or moved.
struct RequestContext {
  RequestContext(std::shared_ptr<const WorkerConfig> under, net::ReceivedRequest&& received,
                 const Key* client_key, std::optional<Endpoint> classified = std::nullopt);
  RequestContext(const RequestContext&) = delete;
  RequestContext& operator=(const RequestContext&) = delete;

  void replace_body(std::string json);  // with another that is valid
  void drop_body();

  [[nodiscard]] const ConfigSnapshot& snapshot() const { return *worker_config->snapshot; }
  [[nodiscard]] std::string owner() const { return owner_of(request.head, key); }
  [[nodiscard]] std::uint64_t prompt_seed() const { return hash_of(model, route_request.tenant); }
  [[nodiscard]] bool is_call() const { return endpoint.call.has_value(); }  // else passed through
  [[nodiscard]] Operation operation() const { return endpoint.operation(); }
  [[nodiscard]] bool generates() const { return operation() == Operation::generation; }
  [[nodiscard]] bool counts_tokens() const { return !is_call() && dialect.counts_at(address.rest); }
  [[nodiscard]] bool wants_usage() const {
    return stream && body["stream_options"]["include_usage"].is_true();
  }
  [[nodiscard]] bool has_dollar_limit() const {
    return key != nullptr && key->settings.spend.any();
  }
  // Whether or not its client asked for it.
  [[nodiscard]] bool needs_usage() const {
    return route->settings.include_usage || has_dollar_limit();
  }
  // Somebody waits for its answer.
  [[nodiscard]] bool is_awaited() const {
    return subrequest != SubrequestKind::keep_warm && !techniques.applied.has(Technique::batch);
  }
  [[nodiscard]] bool is_live() const { return is_awaited() && subrequest == SubrequestKind::none; }
  [[nodiscard]] const Route& clients_route() const {
    return named_route != nullptr ? *named_route : *route;
  }
  [[nodiscard]] bool has_hosted_tools() const;  // which may have side effects
  [[nodiscard]] bool is_stateful() const;       // it builds on what a target has stored
  [[nodiscard]] bool is_stored() const;         // its target will keep it and its reply
  // It is for text, and needs nothing of one target: no state, file or hosted tool.
  [[nodiscard]] bool is_self_contained() const;

  std::shared_ptr<const WorkerConfig> worker_config;
  net::ReceivedRequest request;
  const Key* key;
  RequestTarget address;
  Endpoint endpoint;
  Api api = endpoint.client;
  const llm::Dialect& dialect = llm::dialect_of(api);

  JsonObject body;
  std::optional<FormBody> form;  // in its place
  int body_edits = 0;
  std::string model;
  bool stream = false;
  bool untimed = false;    // its user will wait for something that its record cannot show
  bool runs_once = false;  // it may have side effects, so no retry once a target has taken it
  bool builds_on_target = false;  // on a reply that its target is known to have made
  const Route* route = nullptr;
  const Route* named_route = nullptr;  // that its client asked for, where `route` is another
  routing::Ticket ticket;
  routing::RouteRequest& route_request = ticket.route_request;
  llm::PromptSurvey survey;
  CallInput input;
  std::vector<routing::PrefixMark> prefix;
  std::optional<std::string> request_hash, prefix_hashes;  // as the client sent it

  std::optional<std::string> tenant, budget, tags, spans;
  std::vector<Clause> own_clauses;
  std::optional<TraceParent> trace;
  CascadeUse cascade = CascadeUse::id;

  // For a passthrough request: whether another target could take it, and which ones it has left.
  bool may_move = false;
  routing::Mask moved_from = 0;
  bool wants_record = false;  // it is passed through, but is part of a task

  AppliedTechniques techniques;
  TechniqueState state;
  std::unique_ptr<ResourceTracker> created;  // null where it can make nothing at a target
  SubrequestKind subrequest = SubrequestKind::none;
  std::optional<Duration> patience;  // in place of a route's timeout
  std::function<void(RequestContext&, const RequestResult&)> on_end;  // just before it is recorded
  std::function<void(const RequestOutcome&, Record&)> on_record;      // once the record is complete
  std::shared_ptr<AnswerCheck> check;  // for which its answer is the reference
};

// Parses a model call as far as it can, and returns what stopped it. The route may be set already.
// `complete` may fill in the body, before anything is read from its prompt.
std::optional<Problem> read_call(RequestContext& context, const ResourceTable& resources,
                                 std::optional<Problem> (*complete)(RequestContext&) = nullptr);

// The parts of read_call() that other requests need too.
void read_tenant(RequestContext& context);
std::optional<Problem> read_headers(RequestContext& context);  // the trace, and the gateway's own
// Reads a body that may be JSON, a form or neither, and the model that it or the path names.
void read_any_body(RequestContext& context);
void fill_route_request(RequestContext& context);  // once it has a route
std::string model_label(std::string_view name);
std::optional<Problem> refusal_of_coding(const net::HttpHead& head);
// What the gateway cannot read could name any tenant's ids.
std::optional<Problem> refusal_of_unread_body(const RequestContext& context);
Problem no_route(const RequestContext& context);
Problem not_permitted(const RequestContext& context, const Route* route);  // no target is

// Is the target's own API another, into which the request could be translated?
bool may_need_translation(const Upstream& upstream, const RequestContext& context);
// Does it speak the request's API? True also if it might, as far as that tenant has seen.
bool speaks(const Upstream& upstream, const RequestContext& context);

}  // namespace tokenpace::gateway
