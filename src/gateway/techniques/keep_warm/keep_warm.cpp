#include "gateway/techniques/keep_warm/keep_warm.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/json_writer.h"
#include "gateway/proxy/outbound.h"
#include "gateway/proxy/phases.h"
#include "gateway/proxy/subrequest.h"

namespace tokenpace::gateway::keep_warm {
namespace {

constexpr std::string_view greeting = R"({"role":"user","content":"Hi"})";

std::int64_t smallest_cap(const Target& target, Api api) {
  return target.quirks.cap_of_16 || api == Api::openai_responses ? 16 : 1;
}

std::string instructions_and_greeting(JsonSpan messages) {
  std::string list = "[";
  for (const JsonSpan message : messages.items()) {
    if (!message["role"].is("system") && !message["role"].is("developer")) break;
    list.append(message.raw()).append(",");
  }
  return list.append(greeting).append("]");
}

// The ping holds what comes before the conversation, and none of the conversation itself.
WarmList::Ping ping_for(const RequestContext& context, const Upstream& upstream) {
  WarmList::Ping ping{.head = {.method = "POST", .target = context.request.head.target},
                      .target = upstream.target.name,
                      .tenant = context.route_request.tenant};
  for (const Header& header : context.request.head.headers) {
    if (begins_ignoring_case(header.name, "anthropic-")) ping.head.headers.push_back(header);
  }
  JsonWriter json(ping.body);
  json.begin_object();
  for (const std::string_view name :
       {"model", "tools", "system", "instructions", "prompt_cache_key", "prompt_cache_retention",
        "prompt_cache_options", "cache_control", "cache_salt", "inference_geo", "speed",
        "chat_template_kwargs"}) {
    if (context.body[name]) json.key(name).raw(context.body[name].raw());
  }
  const std::string_view list = context.endpoint == Endpoint::responses ? "input" : "messages";
  json.key(list).raw(instructions_and_greeting(context.body[list]));
  if (context.endpoint == Endpoint::responses) json.field("store", false);
  json.field(cap_field(context.api, upstream.target), smallest_cap(upstream.target, context.api))
      .end_object();
  return ping;
}

}  // namespace

void note_opening(const RequestContext& context, const Upstream& upstream) {
  const routing::PrefixMark& opening = *context.techniques.opening;
  // No model takes more, and its ping would be held outside the memory budget.
  constexpr double most_tokens = 1e6;
  if (opening.tokens > most_tokens) return;
  context.route->memory.warm->note(
      hash_of(upstream.identity, opening.hash), opening.tokens,
      static_cast<std::size_t>(context.route->settings.techniques.keep_warm->prefixes), now(),
      [&] { return ping_for(context, upstream); });
}

Warmer::Warmer(Worker& worker) : worker_(worker), timer_(worker.loop(), [this] { follow(); }) {
  worker.post([this] { follow(); });
}

void Warmer::follow() {
  const Instant at = now();
  std::optional<Duration> tick;
  for (const auto& [name, route] : worker_.worker_config()->snapshot->routes) {
    const auto& settings = route.settings.techniques.keep_warm;
    if (!settings) continue;
    send_due_pings(route, at);
    tick = std::clamp<Duration>(settings->every / 20, 10ms, tick.value_or(10s));
  }
  if (tick) timer_.set(at + *tick);
}

void Warmer::send_due_pings(const Route& route, Instant at) {
  const config::KeepWarmSettings& settings = *route.settings.techniques.keep_warm;
  for (WarmList::Ping& ping : route.memory.warm->take_due(settings.every, at))
    send(route, std::move(ping), at);
  if (!settings.models) return;
  for (const Upstream* upstream : route.upstreams) wake_model(route, *upstream, at);
}

void Warmer::wake_model(const Route& route, const Upstream& upstream, Instant at) {
  bool idle = false;
  worker_.shared_state().dispatcher.exclusively([&] {
    const routing::UpstreamState& state = *upstream.state;
    idle = state.in_flight == 0 && at >= state.cooling_until &&
           at - state.used_at.value_or(began_) >= route.settings.techniques.keep_warm->every;
  });
  if (!idle) return;
  WarmList::Ping ping{.head = {.method = "POST", .target = "/v1/chat/completions"},
                      .target = upstream.target.name};
  JsonWriter json(ping.body);
  json.begin_object();
  if (route.name != default_route) json.text("model", route.name);
  json.key("messages").raw(instructions_and_greeting({}));
  json.field(cap_field(Api::openai_chat, upstream.target),
             smallest_cap(upstream.target, Api::openai_chat))
      .end_object();
  send(route, std::move(ping), at);
}

void Warmer::send(const Route& route, WarmList::Ping ping, Instant at) {
  const auto place = std::ranges::find(route.upstreams, ping.target,
                                       [](const Upstream* each) { return each->target.name; });
  if (place == route.upstreams.end()) return;
  const Target& target = (*place)->target;
  // No text has fewer than a byte to a token.
  const double most_usd =
      target.price
          ? highest_cost(*target.price, {std::ssize(ping.body) + extra_body_bytes(target), 16})
          : 0;
  auto context = subrequest_for(worker_, worker_.worker_config(), route, SubrequestKind::keep_warm,
                                {std::move(ping.head), std::move(ping.body), at});
  if (!context) return;
  context->route_request.allowed &=
      routing::bit(static_cast<std::size_t>(place - route.upstreams.begin()));
  context->route_request.tenant = ping.tenant;
  if (context->route_request.allowed == 0) return;
  const std::shared_ptr<WarmList> list = route.memory.warm;
  if (!list->spend(most_usd, route.settings.techniques.keep_warm->max_daily_cost, at)) {
    const auto [last, is_first] = capped_at_.emplace(route.name, at);
    if (!is_first && at - last->second < 1h) return;
    last->second = at;
    worker_.shared_state().log.event(telemetry::Log::Level::warning, "keep_warm_capped",
                                     "A ping could pass max_daily_cost, and was not sent.",
                                     {{"route", route.name}});
    return;
  }
  shape(worker_, *context);
  call_within(worker_, std::move(context), [list, most_usd, at](const SubrequestReply& reply) {
    const bool was_free =
        reply.record.status == Status::connect_error || reply.record.http_status >= 400;
    list->refund(most_usd - reply.record.cost_usd.value_or(was_free ? 0 : most_usd), at);
  });
}

}  // namespace tokenpace::gateway::keep_warm
