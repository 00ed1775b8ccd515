#include "gateway/passthrough/passthrough_request.h"

#include <algorithm>
#include <bit>

#include "gateway/passthrough/passthrough_record.h"
#include "gateway/proxy/call_cost.h"
#include "gateway/techniques/response_store/response_store.h"

namespace tokenpace::gateway {
namespace {

// The route that it names comes first, then the one for all other names.
std::vector<const Route*> routes_to_search(const RequestContext& context, bool all) {
  const ConfigSnapshot& snapshot = context.snapshot();
  std::vector<const Route*> routes{snapshot.route_for(context.model)};
  // A request that names no model, such as an upload, may use any route that its key has.
  if (routes[0] == nullptr || all ||
      (context.model.empty() && context.key != nullptr && !context.key->may_use(routes[0]->name))) {
    for (const auto& [name, route] : snapshot.routes) routes.push_back(&route);
  }
  std::erase(routes, nullptr);
  return routes;
}

bool take_target(RequestContext& context, std::span<const Route* const> routes, const auto& fits) {
  for (const Route* route : routes) {
    const routing::Mask allowed = permitted(*route, context.key);
    for (std::size_t i = 0; i < route->upstreams.size(); ++i) {
      if ((allowed & routing::bit(i)) == 0 || !fits(*route->upstreams[i])) continue;
      context.route = route;
      context.route_request.allowed = routing::bit(i);
      return true;
    }
  }
  return false;
}

std::optional<Problem> refusal_for_key(const RequestContext& context, const Upstream& upstream,
                                       const PathPolicy& policy) {
  if (context.key == nullptr || context.key->settings.admin) return std::nullopt;
  const bool has_secrets = upstream.own_key || !upstream.target.secrets.empty();
  if (policy.kind == PathPolicy::Kind::admin || (!policy.understood() && has_secrets))
    return Problem{403, "admin_required",
                   "The gateway cannot keep tenants apart on this path, so it needs a key with "
                   "admin = true."};
  if (policy.understood()) return refusal_of_unread_body(context);
  return context.request.body.empty() ? std::nullopt : refusal_of_coding(context.request.head);
}

// What is passed through has no cost that the gateway could count.
bool would_escape_a_limit(const RequestContext& context, const Upstream& upstream,
                          const PathPolicy& policy) {
  if (!context.has_dollar_limit() || !policy.may_be_billed) return false;
  const std::optional<Price>& price = upstream.target.price;
  return !price || highest_cost(*price, {1, 1, 1, 1}) > 0;
}

std::optional<Problem> choose_target(RequestContext& context, const PathPolicy& policy,
                                     const ResourceCheck& ids,
                                     const std::function<bool(const Upstream&)>& is_healthy) {
  const auto holds = [&](const Upstream& each) {
    return std::ranges::count(ids.targets, hash_of(each.target.name)) > 0;
  };
  const bool located = std::ranges::any_of(context.snapshot().upstreams,
                                           [&](const auto& each) { return holds(*each); });
  const std::vector<const Route*> routes = routes_to_search(context, located);
  const auto refusal = [&] { return not_permitted(context, routes.front()); };
  if (located) return take_target(context, routes, holds) ? std::nullopt : std::optional(refusal());

  const auto speaks_it = [&](const Upstream& each) { return speaks(each, context); };
  const auto is_ready = [&](const Upstream& each) {
    return speaks_it(each) && !refusal_for_key(context, each, policy) && is_healthy(each);
  };
  if (take_target(context, routes, speaks_it)) {
    const Route* route = context.route;
    const routing::Mask usual = context.route_request.allowed;
    context.may_move =
        policy.kind <= PathPolicy::Kind::model_call && !ids.refers &&
        !refusal_for_key(context, *route->upstreams[std::countr_zero(usual)], policy);
    if (context.may_move && take_target(context, routes, is_ready) && context.route == route)
      context.moved_from = usual & ~context.route_request.allowed;
    return std::nullopt;
  }
  const auto can_count = [&](const Upstream& each) { return may_need_translation(each, context); };
  if (take_target(context, routes, can_count)) return std::nullopt;
  const auto any = [](const Upstream& /*each*/) { return true; };
  return take_target(context, routes, any) ? std::nullopt : std::optional(refusal());
}

// Only for replies that the target writes itself. A file's content, say, could claim any id.
void track_created(RequestContext& context, const PathPolicy& policy,
                   const ResourceTable& resources, ResourceCheck& ids) {
  using Kind = PathPolicy::Kind;
  using Subject = ResourceTracker::Subject;
  const std::string_view path = context.address.rest;
  const bool creates = policy.kind == Kind::create ||
                       (policy.kind == Kind::admin && context.request.head.method == "POST");
  // A batch's files and results, and a background response's items, appear later.
  const bool grows =
      policy.kind == Kind::by_id && ids.owns_subject &&
      (path.starts_with("/files/") ? holds_batch_results(resources, context.key, policy.id)
                                   : !path.starts_with("/containers/"));
  if (creates || grows)
    context.created = std::make_unique<ResourceTracker>(
        context.key, creates ? Subject::lasting : Subject::none, std::move(ids.all_ids));
}

}  // namespace

bool runs_a_model(const RequestContext& context, const PathPolicy& policy) {
  return policy.kind == PathPolicy::Kind::model_call ||
         (policy.kind == PathPolicy::Kind::unknown && context.request.head.method == "POST");
}

std::optional<Problem> read_passthrough(RequestContext& context, const ResourceTable& resources,
                                        const std::function<bool(const Upstream&)>& is_healthy) {
  read_tenant(context);
  read_any_body(context);
  if (!context.body["model"].escaped().empty() &&
      context.snapshot().route_for(context.model) == nullptr)
    return no_route(context);
  if (context.body && context.counts_tokens()) {
    context.route = context.snapshot().route_for(context.model);
    if (auto problem = response_store::expand_references(context)) return problem;
  }

  ResourceCheck ids(resources, context.key);
  ids.check_request(context.request, context.endpoint);
  if (ids.problem) return ids.problem;
  const PathPolicy policy = policy_of(context.request.head.method, context.address.rest);
  if (auto problem = choose_target(context, policy, ids, is_healthy)) return problem;
  const Upstream& upstream =
      *context.route->upstreams[std::countr_zero(context.route_request.allowed)];
  if (auto problem = refusal_for_key(context, upstream, policy)) return problem;
  if (would_escape_a_limit(context, upstream, policy)) return no_price();
  // Another target might not be free.
  if (policy.may_be_billed && context.has_dollar_limit()) context.may_move = false;
  track_created(context, policy, resources, ids);

  routing::RouteRequest& route_request = context.route_request;
  route_request.route = &context.route->policy;
  route_request.kind = routing::Kind::whole;
  route_request.typical = route_request.may_hedge = false;
  if (runs_a_model(context, policy) && context.body)
    route_request.tokens = static_cast<double>(tokens_in(
        context.dialect.client.survey(context.dialect, context.body, route_request.tenant).bytes));
  context.wants_record = runs_a_model(context, policy) && names_a_task(context);
  return context.wants_record ? prepare_record(context, policy) : std::nullopt;
}

}  // namespace tokenpace::gateway
