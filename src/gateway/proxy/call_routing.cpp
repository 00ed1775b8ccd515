#include "gateway/proxy/call_routing.h"

#include <fmt/format.h>

#include "gateway/proxy/call_cost.h"

namespace tokenpace::gateway {
namespace {

using routing::Mask;

Mask permitted_where(const Route& route, const RequestContext& context, const auto& holds) {
  Mask mask = 0;
  for (std::size_t i = 0; i < route.upstreams.size(); ++i)
    mask |= holds(*route.upstreams[i], context) ? routing::bit(i) : 0;
  return mask & permitted(route, context.key);
}

bool can_take(const Upstream& upstream, const RequestContext& context) {
  return speaks(upstream, context) || (context.generates() && !serves_one_kind(upstream) &&
                                       llm::translates(context.api, upstream.target.api));
}

bool is_any(const Upstream& /*upstream*/, const RequestContext& /*context*/) { return true; }

bool has_its_model(const Upstream& upstream, const RequestContext& context) {
  return upstream.target.model == context.model;
}

const Route* first_route_where(const RequestContext& context, const auto& holds) {
  for (const auto& [name, route] : context.snapshot().routes) {
    if (permitted_where(route, context, holds) != 0) return &route;
  }
  return nullptr;
}

// For an extra path at targets that were set up for chat.
void keep_apart_from_chat(RequestContext& context) {
  const Route& route = *context.route;
  routing::RouteRequest& route_request = context.route_request;
  route_request.path = hash_of(context.address.rest);
  if (route.name == context.model || permitted_where(route, context, has_its_model) != 0) return;
  // Nothing says that the route is meant for such calls. Its budget would be another kind's, and
  // only its first target, which also gets the client's own key, is expected to have the model.
  route_request.in_order = true;
  route_request.may_hedge = false;
  if (!context.budget && route.settings.budget) context.budget = "";
}

}  // namespace

const Route* route_of_call(const RequestContext& context) {
  const Route* usual = context.snapshot().route_for(context.model);
  if (context.endpoint.standard || (usual != nullptr && usual->name == context.model)) return usual;
  // Many servers of one model ignore the name in a form, and TEI's requests have none.
  const bool may_go_anywhere = context.body["model"].escaped().empty();
  if (!may_go_anywhere ||
      (usual != nullptr && permitted_where(*usual, context, is_for_its_kind) != 0))
    return usual;
  const Route* found = usual == nullptr || context.model.empty()
                           ? first_route_where(context, is_for_its_kind)
                           : nullptr;
  if (found == nullptr) found = usual;
  if (found == nullptr) found = first_route_where(context, can_take);
  return found != nullptr ? found : first_route_where(context, is_any);
}

bool can_move_to(const Route& route, const RequestContext& context) {
  const auto may_take = [](const Upstream& upstream, const RequestContext& own) {
    return can_take(upstream, own) &&
           (!own.has_dollar_limit() || price_of(upstream, own) != nullptr);
  };
  return context.is_self_contained() && !context.is_stored() &&
         permitted_where(route, context, may_take) != 0;
}

void move_to(const Route& route, RequestContext& context) {
  context.named_route = &context.clients_route();
  context.route = &route;
}

std::optional<Problem> choose_targets(RequestContext& context) {
  const Route& route = *context.route;
  Mask& allowed = context.route_request.allowed;
  allowed = context.generates() ? 0 : permitted_where(route, context, is_for_its_kind);
  if (allowed != 0) {
    // A server of transcriptions that lacks translations, say, is not failing.
    if (context.address.rest != llm::dialect_of(*context.endpoint.call).endpoint)
      context.route_request.path = hash_of(context.address.rest);
    return std::nullopt;
  }
  allowed = permitted_where(route, context, can_take);
  if (!context.endpoint.standard) {
    // Only a server can say which extra paths it has.
    if (allowed == 0) allowed = permitted(route, context.key);
    keep_apart_from_chat(context);
  }
  if (allowed != 0) return std::nullopt;
  if (permitted(route, context.key) == 0) return not_permitted(context, &route);
  return Problem{
      400, "untranslatable",
      fmt::format(
          "No target of the route {} serves {}, and it cannot be translated for any of them.",
          route.name, context.address.path)};
}

}  // namespace tokenpace::gateway
