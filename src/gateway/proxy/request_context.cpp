#include "gateway/proxy/request_context.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/hash.h"
#include "llm/translate/request.h"
#include "net/sha256.h"

namespace tokenpace::gateway {
namespace {

using routing::Mask;

constexpr std::size_t longest_label = 200;

Problem bad_request(std::string code, std::string message) {
  return {400, std::move(code), std::move(message)};
}

// With these a target could take it for another request than the one that was checked.
bool overrides_request(std::string_view header) {
  return begins_ignoring_case(header, "x-http-method") ||
         equals_ignoring_case(header, "x-method-override") ||
         equals_ignoring_case(header, "x-original-url") ||
         equals_ignoring_case(header, "x-rewrite-url");
}

// Among those that the target's own key can reach.
bool chooses_account(std::string_view header) {
  return equals_ignoring_case(header, "openai-organization") ||
         equals_ignoring_case(header, "openai-project") ||
         equals_ignoring_case(header, "anthropic-workspace-id");
}

Mask where(const Route& route, const auto& holds) {
  Mask mask = 0;
  for (std::size_t i = 0; i < route.upstreams.size(); ++i)
    mask |= holds(*route.upstreams[i]) ? routing::bit(i) : 0;
  return mask;
}

std::optional<Problem> read_own_header(RequestContext& order, std::string_view name,
                                       const std::string& value) {
  if (equals_ignoring_case(name, "priority")) {
    const auto asked = enum_named<Priority>(lower(value));
    if (!asked)
      return bad_request("invalid_priority",
                         "x-tokenpace-priority must be interactive, standard or batch.");
    order.demand.priority =
        order.key != nullptr ? std::max(*asked, order.key->settings.priority) : *asked;
  } else if (equals_ignoring_case(name, "budget")) {
    try {
      order.own_clauses = parse_request_budget(printable(value, longest_label)).clauses;
      order.budget = printable(value);
    } catch (const Error& error) {
      return bad_request("invalid_budget",
                         fmt::format("x-tokenpace-budget: {} {}", error.what(), error.fix()));
    }
  } else if (equals_ignoring_case(name, "cascade")) {
    const auto asked = enum_named<CascadeUse>(lower(value));
    if (!asked)
      return bad_request("invalid_cascade", "x-tokenpace-cascade must be id, event or off.");
    order.cascade = *asked;
  } else if (equals_ignoring_case(name, "tags")) {
    const auto tags = parse_request_tags(order.tags ? *order.tags + "," + value : value);
    if (!tags)
      return bad_request("invalid_tags",
                         "Write x-tokenpace-tags like team=search,tier=free: at most 16, of up to "
                         "128 bytes a side.");
    order.tags = request_tags_text(*tags);
  } else if (equals_ignoring_case(name, "spans")) {
    const auto spans = parse_spans(order.spans ? *order.spans + "," + value : value);
    if (!spans)
      return bad_request(
          "invalid_spans",
          "Write x-tokenpace-spans like embed;dur=12, search;dur=80: at most 16, in milliseconds.");
    order.spans = spans_text(*spans);
  }
  return std::nullopt;
}

std::optional<Problem> read_headers(RequestContext& order) {
  constexpr std::string_view ours = "x-tokenpace-";
  for (const auto& [name, value] : order.request.head.headers) {
    if (equals_ignoring_case(name, "traceparent")) order.trace = parse_traceparent(value);
    if (value.empty() || !begins_ignoring_case(name, ours)) continue;
    if (auto problem = read_own_header(order, std::string_view(name).substr(ours.size()), value))
      return problem;
  }
  return std::nullopt;
}

std::optional<Problem> read_body(RequestContext& order) {
  if (auto problem = refusal_of_coding(order.request.head)) return problem;
  order.body = scan_object(order.request.body);
  if (order.body.problem == JsonObject::Problem::too_deep)
    return bad_request(
        "body_too_deep",
        fmt::format("The body is nested deeper than the limit of {}.", JsonObject::max_depth));
  if (!order.body) return bad_request("invalid_json", "The body is not a JSON object.");
  order.model = model_label(order.body["model"].text());
  order.stream = order.body["stream"].is_true();
  return std::nullopt;
}

void track_created_by_call(RequestContext& order, bool has_hosted_tools,
                           std::vector<std::uint64_t> named) {
  using Subject = ResourceTracker::Subject;
  const JsonSpan store = order.body["store"];
  const bool stored = order.endpoint == Endpoint::responses ? !store.is_false() : store.is_true();
  if (stored || has_hosted_tools || order.body["audio"] || order.body["container"])
    order.created = std::make_unique<ResourceTracker>(
        order.key, stored ? Subject::transient : Subject::none, std::move(named));
}

std::optional<Problem> heed_stored_state(RequestContext& order, const ResourceTable& resources) {
  routing::RouteRequest& demand = order.demand;
  const JsonObject& body = order.body;
  const std::string earlier = body["previous_response_id"].text();
  if (!earlier.empty()) order.survey.continues = hash_of(earlier, demand.tenant);

  const bool has_a_choice = !std::has_single_bit(demand.allowed);
  const bool stateful = order.is_stateful();
  ResourceCheck ids(resources, order.key);
  if (order.key != nullptr || stateful ||
      (has_a_choice &&
       (order.endpoint == Endpoint::responses || contains(body.text, "\"file_id\""))))
    ids.check_request(order.request);
  if (ids.problem) return ids.problem;
  if (ids.refers || stateful)
    demand.allowed = holder_among(order.plan(), *order.route, demand.allowed, ids.targets);
  if (demand.allowed == 0)
    return bad_request(
        earlier.empty() ? "stored_elsewhere" : "previous_response_not_found",
        "It refers to something that is stored at a target which this route, or your key, cannot "
        "use. For a file, name this route as `model` in the upload's form.");

  const bool hosted = (has_a_choice || order.key != nullptr) && order.has_hosted_tools();
  order.runs_once = has_a_choice && hosted;
  demand.may_hedge = !order.runs_once && !body["store"].is_true();
  track_created_by_call(order, hosted, std::move(ids.all_ids));
  return std::nullopt;
}

void fill_demand(RequestContext& order) {
  routing::RouteRequest& demand = order.demand;
  demand.route = &order.route->policy;
  demand.kind = order.stream ? routing::Kind::streamed : routing::Kind::whole;
  if (order.endpoint == Endpoint::embeddings) demand.kind = routing::Kind::embedding;
  demand.model = hash_of(order.model);
  demand.tokens = static_cast<double>(tokens_in(order.survey.bytes));
  for (const std::string_view cap : {"max_tokens", "max_completion_tokens", "max_output_tokens"}) {
    if (const auto count = order.body[cap].count()) demand.output_cap = static_cast<double>(*count);
  }
  // Batch work is in no hurry, unless it says so itself.
  if (!order.budget && demand.priority == Priority::batch && order.route->settings.budget)
    order.budget = "";
  demand.clauses = order.budget ? order.own_clauses : order.route->clauses;
}

Api api_at(const net::HttpHead& head, Endpoint endpoint) {
  switch (endpoint) {
    case Endpoint::completions:
      return Api::openai_completions;
    case Endpoint::responses:
      return Api::openai_responses;
    case Endpoint::messages:
      return Api::anthropic;
    case Endpoint::other:
      if (address_of(head).rest.starts_with("/messages/") ||
          !find_header(head.headers, "anthropic-version").empty())
        return Api::anthropic;
      return Api::openai_chat;
    default:
      return Api::openai_chat;
  }
}

}  // namespace

RequestTarget address_of(const net::HttpHead& head) {
  const std::string_view target = head.target;
  const std::size_t mark = std::min(target.find('?'), target.size());
  const std::string_view path = target.substr(0, mark);
  const bool versioned = equals_ignoring_case(path.substr(0, 4), "/v1/");
  return {path, target.substr(std::min(mark + 1, target.size())), path.substr(versioned ? 3 : 0),
          versioned};
}

Endpoint endpoint_of(const net::HttpHead& head) {
  constexpr std::array<std::string_view, 5> paths{"/chat/completions", "/completions", "/responses",
                                                  "/messages", "/embeddings"};
  std::string_view rest = address_of(head).rest;
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const auto* found = std::ranges::find_if(
      paths, [&](std::string_view path) { return equals_ignoring_case(path, rest); });
  return equals_ignoring_case(head.method, "POST") ? static_cast<Endpoint>(found - paths.begin())
                                                   : Endpoint::other;
}

Api api_of(const net::HttpHead& head) { return api_at(head, endpoint_of(head)); }

bool speaks(const Upstream& upstream, Api api, std::uint64_t tenant) {
  const Api own = upstream.target.api;
  if (api == Api::anthropic)
    return own == api ||
           (upstream.api_unknown && !upstream.lacks_messages.holds_for(tenant, now()));
  return own != Api::anthropic && own != Api::gemini;
}

std::string owner_of(const net::HttpHead& head, const Key* key) {
  if (key != nullptr) return "key " + key->name;
  const std::string digest = net::sha256(credential_in(head.headers));
  std::string owner = "client ";
  for (const unsigned char byte : digest)
    owner.append({"0123456789abcdef"[byte >> 4U], "0123456789abcdef"[byte & 15U]});
  return owner;
}

RequestContext::RequestContext(std::shared_ptr<const WorkerConfig> under,
                               net::ReceivedRequest&& received, const Key* caller)
    : posting(std::move(under)),
      request(std::move(received)),
      key(caller),
      address(address_of(request.head)),
      endpoint(endpoint_of(request.head)),
      api(api_at(request.head, endpoint)),
      ticket{.demand = {.at = request.at}} {}

void RequestContext::replace_body(std::string json) {
  const std::int64_t growth = std::ssize(json) - std::ssize(request.body);
  survey.bytes = std::max<std::int64_t>(survey.bytes + growth, 1);
  demand.tokens = static_cast<double>(tokens_in(survey.bytes));
  request.body = std::move(json);
  body = scan_object(request.body);
}

void RequestContext::replace_in_body(std::string_view part, std::string_view text) {
  request.body.replace(static_cast<std::size_t>(part.data() - request.body.data()), part.size(),
                       text);
  body = {.problem = JsonObject::Problem::malformed};
}

void RequestContext::drop_body() {
  if (request.body.empty()) return;
  body = {};
  std::string().swap(request.body);
  request.memory.resize(net::bytes_to_reserve(request.head, 0));
}

bool RequestContext::has_hosted_tools() const {
  return body["mcp_servers"] || body["web_search_options"] ||
         std::ranges::any_of(body["tools"].items(), [](JsonSpan tool) {
           const JsonSpan type = tool["type"];
           return type && !type.is("function") && !type.is("custom");
         });
}

bool RequestContext::is_stateful() const {
  return !body["previous_response_id"].escaped().empty() || body["conversation"] ||
         body["container"] || body["background"].is_true();
}

void read_tenant(RequestContext& order) {
  routing::RouteRequest& demand = order.demand;
  if (order.key != nullptr) {
    order.tenant = order.key->name;
    demand.tenant = hash_of(order.key->name);
    demand.limits = order.key->settings.limits;
    demand.priority = order.key->settings.priority;
    std::erase_if(order.request.head.headers, [&](const Header& header) {
      return overrides_request(header.name) ||
             (!order.key->settings.admin && chooses_account(header.name));
    });
  } else if (const std::string_view credential = credential_in(order.request.head.headers);
             !credential.empty()) {
    demand.tenant = hash_of(credential);
    order.tenant = fmt::format("client-{:08x}", demand.tenant >> 32U);
  }
}

std::string model_label(std::string_view name) { return printable(name, longest_label); }

std::optional<Problem> refusal_of_coding(const net::HttpHead& head) {
  for (const auto& [name, value] : head.headers) {
    if (equals_ignoring_case(name, "content-encoding") && !value.empty() && value != "identity")
      return Problem{415, "compressed_body",
                     "The gateway cannot read a compressed body. Send it plain."};
  }
  return std::nullopt;
}

Problem no_route(const RequestContext& order) {
  const ConfigSnapshot& plan = order.plan();
  std::vector<std::string> names;
  names.reserve(plan.routes.size());
  for (const auto& [name, route] : plan.routes) names.push_back(name);
  return {
      404, "model_not_found",
      fmt::format("The gateway has no route \"{}\". It has {}.", order.model, join(names, ", "))};
}

Problem out_of_region() {
  return {403, "region_not_allowed",
          "No target of this route is in a region that your key may use."};
}

std::optional<Problem> read_call(RequestContext& order, const ResourceTable& resources) {
  read_tenant(order);
  if (auto problem = read_body(order)) return problem;
  if (order.route == nullptr) order.route = order.plan().route_for(order.model);
  if (order.route == nullptr) return no_route(order);
  if (auto problem = read_headers(order)) return problem;
  order.survey = survey_prompt(order.body, order.demand.tenant);
  fill_demand(order);

  const Mask allowed = permitted(*order.route, order.key);
  if (allowed == 0) return out_of_region();
  const bool translates = order.endpoint == Endpoint::chat || order.endpoint == Endpoint::messages;
  order.demand.allowed = allowed & where(*order.route, [&](const Upstream& each) {
                           return translates || speaks(each, order.api);
                         });
  if (order.demand.allowed == 0) {
    return bad_request("untranslatable",
                       fmt::format("No target of the route {} serves {}, and only chat completions "
                                   "and messages are translated.",
                                   order.route->name, order.address.path));
  }
  return heed_stored_state(order, resources);
}

}  // namespace tokenpace::gateway
