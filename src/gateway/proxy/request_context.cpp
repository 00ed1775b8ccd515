#include "gateway/proxy/request_context.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <boost/algorithm/hex.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/url.h"
#include "gateway/prompt/prompt_shape.h"
#include "gateway/proxy/call_cost.h"
#include "gateway/proxy/call_routing.h"
#include "model/sharing.h"
#include "model/tenant.h"
#include "net/keyed_hash.h"
#include "net/sha256.h"

namespace tokenpace::gateway {
namespace {

constexpr std::size_t longest_label = 200;

Problem bad_request(std::string code, std::string message) {
  return {400, std::move(code), std::move(message)};
}

// These headers could make a target run a different request from the one that was checked.
bool overrides_request(std::string_view header) {
  return begins_ignoring_case(header, "x-http-method") ||
         equals_ignoring_case(header, "x-method-override") ||
         equals_ignoring_case(header, "x-original-url") ||
         equals_ignoring_case(header, "x-rewrite-url");
}

std::optional<Problem> read_own_header(RequestContext& context, std::string_view name,
                                       const std::string& value) {
  if (equals_ignoring_case(name, "priority")) {
    const auto asked = enum_named<Priority>(lower(value));
    if (!asked)
      return bad_request("invalid_priority",
                         "x-tokenpace-priority must be interactive, standard or batch.");
    context.route_request.priority =
        context.key != nullptr ? std::max(*asked, context.key->settings.priority) : *asked;
  } else if (equals_ignoring_case(name, "budget")) {
    try {
      context.own_clauses = parse_request_budget(printable(value, longest_label)).clauses;
      context.budget = printable(value);
    } catch (const Error& error) {
      return bad_request("invalid_budget",
                         fmt::format("x-tokenpace-budget: {} {}", error.what(), error.fix()));
    }
  } else if (equals_ignoring_case(name, "cascade")) {
    const auto asked = enum_named<CascadeUse>(lower(value));
    if (!asked)
      return bad_request("invalid_cascade", "x-tokenpace-cascade must be id, event or off.");
    context.cascade = *asked;
  } else if (equals_ignoring_case(name, "tags")) {
    const auto tags = parse_request_tags(context.tags ? *context.tags + "," + value : value);
    if (!tags)
      return bad_request("invalid_tags",
                         "Write x-tokenpace-tags like team=search,tier=free: at most 16, of up to "
                         "128 bytes a side.");
    context.tags = request_tags_text(*tags);
  } else if (equals_ignoring_case(name, "spans")) {
    const auto spans = parse_spans(context.spans ? *context.spans + "," + value : value);
    if (!spans)
      return bad_request(
          "invalid_spans",
          "Write x-tokenpace-spans like embed;dur=12, search;dur=80: at most 16, in milliseconds.");
    context.spans = spans_text(*spans);
  }
  return std::nullopt;
}

std::optional<Problem> read_extra_body(RequestContext& context) {
  read_any_body(context);
  const bool asks_for_stream =
      context.form ? context.form->stream : context.body["stream"].is_true();
  // Sound is passed on as it comes, whatever the request says.
  context.stream = context.operation() == Operation::speech ||
                   (context.operation() == Operation::transcription && asks_for_stream);
  return refusal_of_unread_body(context);
}

std::optional<Problem> read_body(RequestContext& context) {
  if (!context.endpoint.standard) return read_extra_body(context);
  if (auto problem = refusal_of_coding(context.request.head)) return problem;
  context.body = scan_object(context.request.body);
  if (context.body.problem == JsonObject::Problem::too_deep)
    return bad_request(
        "body_too_deep",
        fmt::format("The body is nested deeper than the limit of {}.", JsonObject::max_depth));
  if (!context.body) return bad_request("invalid_json", "The body is not a JSON object.");
  const auto [model, stream] =
      llm::model_and_stream(context.dialect, context.address.path, context.body);
  context.model = model_label(model);
  context.stream = stream && context.generates();
  return std::nullopt;
}

void track_created_by_call(RequestContext& context, bool has_hosted_tools,
                           std::vector<std::uint64_t> named) {
  using Subject = ResourceTracker::Subject;
  const bool stored = context.is_stored();
  if (stored || has_hosted_tools || context.body["audio"] || context.body["container"])
    context.created = std::make_unique<ResourceTracker>(
        context.key, stored ? Subject::transient : Subject::none, std::move(named));
}

std::optional<Problem> heed_stored_state(RequestContext& context, const ResourceTable& resources) {
  routing::RouteRequest& route_request = context.route_request;
  const JsonObject& body = context.body;
  const std::string earlier = body["previous_response_id"].text();
  if (!earlier.empty()) context.survey.continues = hash_of(earlier, route_request.tenant);

  const bool has_a_choice = !std::has_single_bit(route_request.allowed);
  const bool stateful = context.is_stateful();
  ResourceCheck ids(resources, context.key);
  if (context.key != nullptr || stateful ||
      (has_a_choice &&
       (context.dialect.client.stores_replies || contains(body.text, "\"file_id\""))))
    ids.check_request(context.request, context.endpoint);
  if (ids.problem) return ids.problem;
  context.builds_on_target = stateful && !ids.targets.empty();
  if (ids.refers || stateful)
    route_request.allowed =
        holder_among(context.snapshot(), *context.route, route_request.allowed, ids.targets);
  if (route_request.allowed == 0)
    return bad_request(
        earlier.empty() ? "stored_elsewhere" : "previous_response_not_found",
        "It refers to something that is stored at a target which this route, or your key, cannot "
        "use. For a file, name this route as `model` in the upload's form.");

  const bool hosted = (has_a_choice || context.key != nullptr) && context.has_hosted_tools();
  context.runs_once = has_a_choice && hosted;
  if (context.runs_once || body["store"].is_true()) route_request.may_hedge = false;
  track_created_by_call(context, hosted, std::move(ids.all_ids));
  return std::nullopt;
}

// The first token of sound may be silence or its transcript, and a reply in the background is
// fetched later.
bool outlasts_its_tokens(const RequestContext& context) {
  return llm::asks_for_sound(context.dialect, context.body) ||
         (context.dialect.client.stores_replies && !context.stream &&
          context.body["background"].is_true());
}

void hash_prompt(RequestContext& context) {
  const std::uint64_t seed = context.prompt_seed();
  prompt::PromptShape shape = prompt::shape_of(llm::blocks_of(context.api, context.body), seed);
  shape.hashes.push_back(hash_of(context.body.text, seed));
  net::salt_hashes(shape.hashes);
  context.request_hash = fmt::format(FMT_COMPILE("{:012x}"), shape.hashes.back() >> 16U);
  shape.hashes.pop_back();
  if (!shape.hashes.empty()) context.prefix_hashes = prefix_hashes_text(shape.bytes, shape.hashes);
}

void read_input(RequestContext& context) {
  if (!context.body) context.survey.bytes = std::ssize(context.request.body);
  context.survey.conversation = context.survey.continues = 0;
  context.input = input_of(context.operation(), context.body, context.form);
}

std::string routes_open_to(const RequestContext& context) {
  std::vector<std::string> names;
  for (const auto& [name, route] : context.snapshot().routes) {
    if (context.key == nullptr || context.key->may_use(name)) names.push_back(name);
  }
  return join(names, ", ");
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

std::string_view under_base(const llm::Dialect& dialect, const RequestTarget& address) {
  const std::string_view rest = address.rest;
  return address.versioned || !rest.starts_with(dialect.base) ? rest
                                                              : rest.substr(dialect.base.size());
}

Endpoint endpoint_of(const net::HttpHead& head) {
  const RequestTarget address = address_of(head);
  return llm::endpoint_at(head.method, address.path, address.rest, head.headers);
}

bool may_need_translation(const Upstream& upstream, const RequestContext& context) {
  const Api own = upstream.target.api;
  return (context.generates() ||
          (context.counts_tokens() && context.dialect.client.count_reply != nullptr)) &&
         !serves_one_kind(upstream) && llm::translated_api(own) != context.api &&
         upstream.configured_api != context.api && llm::translates(context.api, own);
}

bool speaks(const Upstream& upstream, const RequestContext& context) {
  if (serves_one_kind(upstream)) return is_for_its_kind(upstream, context);
  if (upstream.target.api == context.api || upstream.configured_api == context.api) return true;
  // No other provider has one engine's own API.
  if (const std::string_view engine = context.dialect.engine;
      !engine.empty() &&
      (upstream.only_api || (upstream.target.provider && upstream.target.provider != engine)))
    return false;
  const bool likely = llm::dialect_of(upstream.target.api).family == context.dialect.family ||
                      (context.dialect.client.engines_may_serve && upstream.api_unknown);
  if (!likely || !may_need_translation(upstream, context)) return likely;
  return !upstream.only_api && !upstream.lacks_api.at(static_cast<std::size_t>(context.api))
                                    .holds_for(context.route_request.tenant, context.request.at);
}

std::string owner_of(const net::HttpHead& head, const Key* key) {
  if (key != nullptr) return "key " + key->name;
  return "client " + boost::algorithm::hex_lower(net::sha256(credential_in(head.headers)));
}

RequestContext::RequestContext(std::shared_ptr<const WorkerConfig> under,
                               net::ReceivedRequest&& received, const Key* client_key,
                               std::optional<Endpoint> classified)
    : worker_config(std::move(under)),
      request(std::move(received)),
      key(client_key),
      address(address_of(request.head)),
      endpoint(classified ? *classified : endpoint_of(request.head)),
      ticket{.route_request = {.at = request.at}} {}

void RequestContext::replace_body(std::string json) {
  const std::int64_t growth = std::ssize(json) - std::ssize(request.body);
  survey.bytes = std::max<std::int64_t>(survey.bytes + growth, 1);
  route_request.tokens = static_cast<double>(tokens_in(survey.bytes));
  request.body = std::move(json);
  body = scan_object(request.body);
  ++body_edits;
}

void RequestContext::drop_body() {
  if (request.body.empty()) return;
  body = {};
  form.reset();
  std::string().swap(request.body);
  request.memory.resize(net::bytes_to_reserve(request.head, 0));
}

bool RequestContext::has_hosted_tools() const {
  if (dialect.client.has_hosted_tools != nullptr) return dialect.client.has_hosted_tools(body);
  return body["mcp_servers"] || body["web_search_options"] ||
         std::ranges::any_of(body["tools"].items(), [](JsonSpan tool) {
           const JsonSpan type = tool["type"];
           return type && !type.is("function") && !type.is("custom");
         });
}

bool RequestContext::is_stateful() const {
  return !body["previous_response_id"].escaped().empty() || body["conversation"] ||
         body["container"] || body["background"].is_true() || body["cachedContent"] ||
         body["cached_content"];
}

bool RequestContext::is_stored() const {
  return dialect.client.stores_replies ? !body["store"].is_false() : body["store"].is_true();
}

bool RequestContext::is_self_contained() const {
  return generates() && !is_stateful() && !has_hosted_tools() &&
         !contains(body.text, "\"file_id\"");
}

void read_tenant(RequestContext& context) {
  routing::RouteRequest& route_request = context.route_request;
  if (context.key != nullptr) {
    context.tenant = context.key->name;
    route_request.tenant = context.key->tenant();
    route_request.limits = context.key->settings.limits;
    route_request.priority = context.key->settings.priority;
    std::erase_if(context.request.head.headers, [&](const Header& header) {
      return overrides_request(header.name) ||
             (!context.key->settings.admin && llm::is_account_header(header.name));
    });
  } else if (const std::string_view credential = credential_in(context.request.head.headers);
             !credential.empty()) {
    route_request.tenant = hash_of(credential);
    context.tenant = client_label(route_request.tenant);
  }
}

void fill_route_request(RequestContext& context) {
  routing::RouteRequest& route_request = context.route_request;
  route_request.route = &context.route->policy;
  route_request.kind = routing::kind_of(context.operation(), context.stream);
  route_request.model = hash_of(context.model);
  route_request.tokens =
      static_cast<double>(routing::estimated_tokens(route_request.kind, context.survey.bytes));
  if (const auto cap = llm::output_cap_of(context.dialect, context.body))
    route_request.output_cap = static_cast<double>(*cap);
  // Batch work has no latency budget, unless the request sets one.
  if (!context.budget && route_request.priority == Priority::batch &&
      context.route->settings.budget)
    context.budget = "";
  route_request.clauses = context.budget ? context.own_clauses : context.route->clauses;
}

std::optional<Problem> read_headers(RequestContext& context) {
  constexpr std::string_view ours = "x-tokenpace-";
  for (const auto& [name, value] : context.request.head.headers) {
    if (equals_ignoring_case(name, "traceparent")) context.trace = parse_traceparent(value);
    if (value.empty() || !begins_ignoring_case(name, ours)) continue;
    if (auto problem = read_own_header(context, std::string_view(name).substr(ours.size()), value))
      return problem;
  }
  return std::nullopt;
}

void read_any_body(RequestContext& context) {
  const net::ReceivedRequest& request = context.request;
  context.body = scan_object(request.body);
  if (!context.body)
    context.form = read_form(find_header(request.head.headers, "content-type"), request.body);
  context.model = model_label(context.form ? context.form->model : context.body["model"].text());
  if (const std::string named =
          model_label(percent_decoded(llm::model_in_path(context.dialect, context.address.path)));
      !named.empty() && (context.model.empty() || context.snapshot().route_for(named) != nullptr))
    context.model = named;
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

std::optional<Problem> refusal_of_unread_body(const RequestContext& context) {
  if (context.key == nullptr || context.key->settings.admin || context.request.body.empty())
    return std::nullopt;
  if (auto problem = refusal_of_coding(context.request.head)) return problem;
  if (context.body || is_form(context.request.head)) return std::nullopt;
  return bad_request("invalid_json", "The body is neither a JSON object nor a multipart form.");
}

Problem no_route(const RequestContext& context) {
  return {404, "model_not_found",
          fmt::format("The gateway has no route \"{}\". It has {}.", context.model,
                      routes_open_to(context))};
}

Problem not_permitted(const RequestContext& context, const Route* route) {
  if (route != nullptr && context.key != nullptr && !context.key->may_use(route->name))
    return {403, "route_not_allowed",
            fmt::format("Your key may not use that model. Its routes are {}.",
                        routes_open_to(context))};
  return {403, "region_not_allowed",
          "No target of this route is in a region that your key may use."};
}

std::optional<Problem> read_call(RequestContext& context, const ResourceTable& resources,
                                 std::optional<Problem> (*complete)(RequestContext&)) {
  read_tenant(context);
  if (auto problem = read_body(context)) return problem;
  if (context.route == nullptr) context.route = route_of_call(context);
  if (context.route == nullptr) return no_route(context);
  if (permitted(*context.route, context.key) == 0) return not_permitted(context, context.route);
  if (auto problem = read_headers(context)) return problem;
  if (auto problem = complete != nullptr ? complete(context) : std::nullopt) return problem;
  context.survey =
      context.dialect.client.survey(context.dialect, context.body, context.route_request.tenant);
  if (context.generates()) {
    context.untimed = outlasts_its_tokens(context);
    hash_prompt(context);
  } else {
    read_input(context);
  }
  if (auto problem = choose_targets(context)) return problem;
  fill_route_request(context);
  if (auto problem = heed_stored_state(context, resources)) return problem;
  return estimate_cost(context, context.key);
}

}  // namespace tokenpace::gateway
