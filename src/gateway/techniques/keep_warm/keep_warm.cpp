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

// What comes before the conversation, and nothing of it.
WarmList::Ping ping_for(const RequestContext& order, const Upstream& upstream) {
  WarmList::Ping ping{.head = {.method = "POST", .target = order.request.head.target},
                      .target = upstream.target.name,
                      .tenant = order.demand.tenant};
  for (const Header& header : order.request.head.headers) {
    if (begins_ignoring_case(header.name, "anthropic-")) ping.head.headers.push_back(header);
  }
  JsonWriter json(ping.body);
  json.begin_object();
  for (const std::string_view name :
       {"model", "tools", "system", "instructions", "prompt_cache_key", "prompt_cache_retention",
        "prompt_cache_options", "cache_control", "cache_salt", "inference_geo", "speed",
        "chat_template_kwargs"}) {
    if (order.body[name]) json.key(name).raw(order.body[name].raw());
  }
  const std::string_view list = order.endpoint == Endpoint::responses ? "input" : "messages";
  json.key(list).raw(instructions_and_greeting(order.body[list]));
  if (order.endpoint == Endpoint::responses) json.field("store", false);
  json.field(cap_field(order.api, upstream.target), smallest_cap(upstream.target, order.api))
      .end_object();
  return ping;
}

}  // namespace

void note_opening(const RequestContext& order, const Upstream& upstream) {
  const routing::PrefixMark& opening = *order.treatment.opening;
  // No model takes more, and its ping would be held outside the memory budget.
  constexpr double most_tokens = 1e6;
  if (opening.tokens > most_tokens) return;
  order.route->memory.warm->note(
      hash_of(upstream.identity, opening.hash), opening.tokens,
      static_cast<std::size_t>(order.route->settings.techniques.keep_warm->prefixes), now(),
      [&] { return ping_for(order, upstream); });
}

Warmer::Warmer(Worker& worker) : worker_(worker), timer_(worker.loop(), [this] { follow(); }) {
  worker.post([this] { follow(); });
}

void Warmer::follow() {
  const Instant at = now();
  std::optional<Duration> tick;
  for (const auto& [name, route] : worker_.posting()->plan->routes) {
    const auto& settings = route.settings.techniques.keep_warm;
    if (!settings) continue;
    tend(route, at);
    tick = std::clamp<Duration>(settings->every / 20, 10ms, tick.value_or(10s));
  }
  if (tick) timer_.set(at + *tick);
}

void Warmer::tend(const Route& route, Instant at) {
  const config::KeepWarmSettings& settings = *route.settings.techniques.keep_warm;
  for (WarmList::Ping& ping : route.memory.warm->take_due(settings.every, at))
    send(route, std::move(ping), at);
  if (!settings.models) return;
  for (const Upstream* upstream : route.upstreams) wake_model(route, *upstream, at);
}

void Warmer::wake_model(const Route& route, const Upstream& upstream, Instant at) {
  bool idle = false;
  worker_.commons().dispatcher.exclusively([&] {
    const routing::UpstreamState& lane = *upstream.lane;
    idle = lane.in_flight == 0 && at >= lane.cooling_until &&
           at - lane.used_at.value_or(began_) >= route.settings.techniques.keep_warm->every;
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
  auto order = errand_for(worker_, worker_.posting(), route, SubrequestKind::keep_warm,
                          {std::move(ping.head), std::move(ping.body), at});
  if (!order) return;
  order->demand.allowed &= routing::bit(static_cast<std::size_t>(place - route.upstreams.begin()));
  order->demand.tenant = ping.tenant;
  if (order->demand.allowed == 0) return;
  const std::shared_ptr<WarmList> list = route.memory.warm;
  if (!list->spend(most_usd, route.settings.techniques.keep_warm->max_daily_cost, at)) {
    const auto [last, is_first] = capped_at_.emplace(route.name, at);
    if (!is_first && at - last->second < 1h) return;
    last->second = at;
    worker_.commons().log.event(telemetry::Log::Level::warning, "keep_warm_capped",
                                "A ping could pass max_daily_cost, and was not sent.",
                                {{"route", route.name}});
    return;
  }
  shape(worker_, *order);
  call_within(worker_, std::move(order), [list, most_usd, at](const SubrequestReply& reply) {
    const bool was_free =
        reply.record.status == Status::connect_error || reply.record.http_status >= 400;
    list->refund(most_usd - reply.record.cost_usd.value_or(was_free ? 0 : most_usd), at);
  });
}

}  // namespace tokenpace::gateway::keep_warm
