#include "gateway/proxy/passthrough_request.h"

#include <algorithm>
#include <bit>

#include "gateway/techniques/batch/input.h"

namespace tokenpace::gateway {
namespace {

// Empty where the body is no form, or names none. It points into the body.
std::string_view model_in_form(const RequestContext& order) {
  const auto form = batch::parse_form(find_header(order.request.head.headers, "content-type"),
                                      order.request.body);
  return form && form->contains("model") ? form->at("model").content : std::string_view();
}

// The route that it names comes first, then the one for all other names.
std::vector<const Route*> routes_to_search(const RequestContext& order, bool all) {
  const ConfigSnapshot& plan = order.plan();
  std::vector<const Route*> routes{plan.route_for(order.model)};
  if (routes[0] == nullptr || all) {
    for (const auto& [name, route] : plan.routes) routes.push_back(&route);
  }
  std::erase(routes, nullptr);
  return routes;
}

bool take_target(RequestContext& order, std::span<const Route* const> routes, const auto& fits) {
  for (const Route* route : routes) {
    const routing::Mask allowed = permitted(*route, order.key);
    for (std::size_t i = 0; i < route->upstreams.size(); ++i) {
      if ((allowed & routing::bit(i)) == 0 || !fits(*route->upstreams[i])) continue;
      order.route = route;
      order.demand.allowed = routing::bit(i);
      return true;
    }
  }
  return false;
}

// What the gateway cannot read could name any tenant's ids.
std::optional<Problem> refusal_for_key(const RequestContext& order, const Upstream& upstream,
                                       const PathPolicy& policy) {
  if (order.key == nullptr || order.key->settings.admin) return std::nullopt;
  const bool has_secrets = upstream.own_key || !upstream.target.secrets.empty();
  if (policy.kind == PathPolicy::Kind::admin || (!policy.understood() && has_secrets))
    return Problem{403, "admin_required",
                   "The gateway cannot keep tenants apart on this path, so it needs a key with "
                   "admin = true."};
  if (order.request.body.empty()) return std::nullopt;
  if (auto problem = refusal_of_coding(order.request.head)) return problem;
  const std::string_view type = find_header(order.request.head.headers, "content-type");
  const bool is_form = begins_ignoring_case(type, "multipart/");
  if (policy.understood() && !order.body && !is_form)
    return Problem{400, "invalid_json", "The body is neither a JSON object nor a multipart form."};
  return std::nullopt;
}

std::optional<Problem> choose_target(RequestContext& order, const PathPolicy& policy,
                                     const ResourceCheck& ids,
                                     const std::function<bool(const Upstream&)>& is_healthy) {
  const auto holds = [&](const Upstream& each) {
    return std::ranges::count(ids.targets, hash_of(each.target.name)) > 0;
  };
  const bool located =
      std::ranges::any_of(order.plan().upstreams, [&](const auto& each) { return holds(*each); });
  const std::vector<const Route*> routes = routes_to_search(order, located);
  if (located)
    return take_target(order, routes, holds) ? std::nullopt : std::optional(out_of_region());

  const auto speaks_it = [&](const Upstream& each) {
    return speaks(each, order.api, order.demand.tenant);
  };
  const auto is_ready = [&](const Upstream& each) {
    return speaks_it(each) && !refusal_for_key(order, each, policy) && is_healthy(each);
  };
  if (take_target(order, routes, speaks_it)) {
    const Route* route = order.route;
    const routing::Mask usual = order.demand.allowed;
    order.may_move = policy.kind <= PathPolicy::Kind::model_call && !ids.refers &&
                     !refusal_for_key(order, *route->upstreams[std::countr_zero(usual)], policy);
    if (order.may_move && take_target(order, routes, is_ready) && order.route == route)
      order.moved_from = usual & ~order.demand.allowed;
    return std::nullopt;
  }
  if (order.address.rest == "/messages/count_tokens")
    return Problem{
        404, "untranslatable",
        "Token counting is not translated, and no target of this route speaks Anthropic's API."};
  const auto any = [](const Upstream& /*each*/) { return true; };
  return take_target(order, routes, any) ? std::nullopt : std::optional(out_of_region());
}

// Only from replies that the target words itself. A file's content, for one, could claim any id.
void track_created(RequestContext& order, const PathPolicy& policy, const ResourceTable& resources,
                   ResourceCheck& ids) {
  using Kind = PathPolicy::Kind;
  using Subject = ResourceTracker::Subject;
  const std::string_view path = order.address.rest;
  const bool creates = policy.kind == Kind::create ||
                       (policy.kind == Kind::admin && order.request.head.method == "POST");
  // A batch's files and results, and a background response's items, appear later.
  const bool grows =
      policy.kind == Kind::by_id && ids.owns_subject &&
      (path.starts_with("/files/") ? holds_batch_results(resources, order.key, policy.id)
                                   : !path.starts_with("/containers/"));
  if (creates || grows)
    order.created = std::make_unique<ResourceTracker>(
        order.key, creates ? Subject::lasting : Subject::none, std::move(ids.all_ids));
}

}  // namespace

bool runs_a_model(const RequestContext& order, const PathPolicy& policy) {
  return policy.kind == PathPolicy::Kind::model_call ||
         (policy.kind == PathPolicy::Kind::unknown && order.request.head.method == "POST");
}

std::optional<Problem> read_passage(RequestContext& order, const ResourceTable& resources,
                                    const std::function<bool(const Upstream&)>& is_healthy) {
  read_tenant(order);
  order.body = scan_object(order.request.body);
  const std::string_view in_form = order.body ? std::string_view() : model_in_form(order);
  order.model = model_label(order.body ? order.body["model"].text() : in_form);
  if (order.body && !order.model.empty() && order.plan().route_for(order.model) == nullptr)
    return no_route(order);

  ResourceCheck ids(resources, order.key);
  ids.check_request(order.request);
  if (ids.problem) return ids.problem;
  const PathPolicy policy = policy_of(order.request.head.method, order.address.rest);
  if (auto problem = choose_target(order, policy, ids, is_healthy)) return problem;
  const Upstream& upstream = *order.route->upstreams[std::countr_zero(order.demand.allowed)];
  if (auto problem = refusal_for_key(order, upstream, policy)) return problem;
  track_created(order, policy, resources, ids);

  routing::RouteRequest& demand = order.demand;
  demand.route = &order.route->policy;
  demand.kind = routing::Kind::whole;
  demand.typical = demand.may_hedge = false;
  if (runs_a_model(order, policy) && order.body)
    demand.tokens = static_cast<double>(tokens_in(survey_prompt(order.body, demand.tenant).bytes));
  if (!in_form.empty() && order.route->name == order.model && upstream.target.model)
    order.replace_in_body(in_form, *upstream.target.model);
  return std::nullopt;
}

}  // namespace tokenpace::gateway
