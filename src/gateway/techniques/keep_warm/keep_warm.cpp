#include "gateway/techniques/keep_warm/keep_warm.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/json_writer.h"
#include "config/setting.h"
#include "gateway/proxy/call_routing.h"
#include "gateway/proxy/outbound.h"
#include "gateway/proxy/subrequest.h"

namespace tokenpace::gateway::keep_warm {
namespace {

std::string with_smallest_cap(std::string_view json, const llm::Dialect& dialect,
                              const Quirks& quirks) {
  const JsonObject body = scan_object(json);
  llm::BodyEdits edits(body);
  llm::set_output_cap(dialect, quirks, edits, quirks.cap_of_16 ? 16 : dialect.least_cap);
  return edits.apply();
}

std::string instructions_and_greeting(const llm::Dialect& dialect, JsonSpan messages) {
  std::string list = "[";
  for (const JsonSpan message : messages.items()) {
    if (!message["role"].is("system") && !message["role"].is("developer")) break;
    list.append(message.raw()).append(",");
  }
  return list.append(dialect.client.greeting).append("]");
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
  // Ollama loads its model again if the options, such as the size of its context, change.
  const llm::RequestFields& fields = context.dialect.fields;
  for (const std::string_view name : std::initializer_list<std::string_view>{
           "model", "tools", fields.system, fields.options, "keep_alive", "prompt_cache_key",
           "prompt_cache_retention", "prompt_cache_options", "cache_control", "cache_salt",
           "inference_geo", "speed", "chat_template_kwargs"}) {
    if (!name.empty() && context.body[name]) json.key(name).raw(context.body[name].raw());
  }
  const std::string_view list = fields.turns;
  json.key(list).raw(instructions_and_greeting(context.dialect, context.body[list]));
  if (context.dialect.client.stores_replies) json.field("store", false);
  json.end_object();
  ping.body = with_smallest_cap(ping.body, context.dialect, upstream.target.quirks);
  return ping;
}

// The end of a prompt's tools and instructions.
struct Opening : routing::PrefixMark {};

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  const auto made = std::make_shared<KeepWarm>();
  Settings& read = made->settings;
  for (const config::Setting& setting :
       table.members({"every", "connections", "models", "prefixes", "max_daily_cost"})) {
    const std::string& name = setting.name;
    if (name == "every") read.every = setting.time();
    if (name == "connections") read.connections = setting.count_between(1, 1'000);
    if (name == "models") read.models = setting.flag();
    if (name == "prefixes") read.prefixes = setting.count_between(0, 32);
    if (name == "max_daily_cost") read.max_daily_cost = setting.amount();
  }
  return made;
}

void KeepWarm::prepare(const RouteDraft& draft) {
  draft.require_own_keys(name());
  for (const std::string& each : draft.settings.targets) {
    const Target& own = draft.target(each);
    if (own.hosted && !own.price && (settings.models || settings.prefixes > 0))
      throw draft.error(
          fmt::format("{} has no price, so keep_warm could not hold its max_daily_cost.", each),
          "Give it a price, or keep only connections warm with models = false and prefixes = 0.");
  }
}

void KeepWarm::attach(Route& route, ConfigSnapshot& snapshot, const Route* earlier) {
  const auto* before = technique_of<KeepWarm>(earlier);
  list = before != nullptr ? before->list : std::make_shared<WarmList>();
  route.follows_prefixes = true;
  for (const Upstream* upstream : route.upstreams) {
    std::size_t& wanted = snapshot.upstreams[upstream->index]->warm_connections;
    wanted = std::max(wanted, static_cast<std::size_t>(settings.connections));
  }
}

void KeepWarm::on_request(Worker& /*worker*/, RequestContext& context, ParsedPrompt& prompt) const {
  constexpr double fewest_tokens = 256;
  const prompt::PrefixChain* chain = prompt.prefixes();
  if (chain == nullptr || !context.is_live() || context.has_hosted_tools()) return;
  for (std::size_t i = 0; i < chain->marks.size(); ++i) {
    if (chain->ends[i] == nullptr) continue;
    if (chain->ends[i]->role != Role::system) break;
    if (chain->marks[i].tokens >= fewest_tokens) context.state.get<Opening>() = {chain->marks[i]};
  }
}

void KeepWarm::on_attempt(Worker& worker, const RequestContext& context, const Upstream& upstream,
                          Attempt& /*attempt*/) const {
  // No model takes more, and its ping would be held outside the memory budget.
  constexpr double most_tokens = 1e6;
  const Opening* opening = context.state.find<Opening>();
  if (opening == nullptr || opening->tokens > most_tokens) return;
  list->note(hash_of(upstream.identity, opening->hash), opening->tokens,
             static_cast<std::size_t>(settings.prefixes), worker.now(),
             [&] { return ping_for(context, upstream); });
}

Warmer::Warmer(Worker& worker) : worker_(worker), timer_(worker.loop(), [this] { follow(); }) {
  worker.post([this] { follow(); });
}

void Warmer::follow() {
  const Instant at = now();
  std::optional<Duration> tick;
  for (const auto& [name, route] : worker_.worker_config()->snapshot->routes) {
    const auto* keep_warm = technique_of<KeepWarm>(&route);
    if (keep_warm == nullptr) continue;
    send_due_pings(route, *keep_warm, at);
    tick = std::clamp<Duration>(keep_warm->settings.every / 20, 10ms, tick.value_or(10s));
  }
  if (tick) timer_.set(at + *tick);
}

void Warmer::send_due_pings(const Route& route, const KeepWarm& keep_warm, Instant at) {
  const Settings& settings = keep_warm.settings;
  for (WarmList::Ping& ping : keep_warm.list->take_due(settings.every, at))
    send(route, keep_warm, std::move(ping), at);
  if (!settings.models) return;
  for (const Upstream* upstream : route.upstreams) {
    // A ping is a chat.
    if (!serves_one_kind(*upstream)) wake_model(route, keep_warm, *upstream, at);
  }
}

void Warmer::wake_model(const Route& route, const KeepWarm& keep_warm, const Upstream& upstream,
                        Instant at) {
  bool idle = false;
  worker_.shared_state().dispatcher.exclusively([&] {
    const routing::UpstreamState& state = *upstream.state;
    idle = state.in_flight == 0 && at >= state.cooling_until &&
           at - state.used_at.value_or(began_) >= keep_warm.settings.every;
  });
  if (!idle) return;
  WarmList::Ping ping{.head = {.method = "POST", .target = "/v1/chat/completions"},
                      .target = upstream.target.name};
  JsonWriter json(ping.body);
  json.begin_object();
  if (route.name != default_route) json.text("model", route.name);
  const llm::Dialect& chat = llm::dialect_of(Api::openai_chat);
  json.key("messages").raw(instructions_and_greeting(chat, {})).end_object();
  ping.body = with_smallest_cap(ping.body, chat, upstream.target.quirks);
  send(route, keep_warm, std::move(ping), at);
}

void Warmer::send(const Route& route, const KeepWarm& keep_warm, WarmList::Ping ping, Instant at) {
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
  const std::shared_ptr<WarmList> list = keep_warm.list;
  if (!list->spend(most_usd, keep_warm.settings.max_daily_cost, at)) {
    const auto [last, is_first] = capped_at_.emplace(route.name, at);
    if (!is_first && at - last->second < 1h) return;
    last->second = at;
    worker_.shared_state().log.event(telemetry::Log::Level::warning, "keep_warm_capped",
                                     "A ping could pass max_daily_cost, and was not sent.",
                                     {{"route", route.name}});
    return;
  }
  run_request_hooks(worker_, *context);
  call_within(worker_, std::move(context), [list, most_usd, at](const SubrequestReply& reply) {
    const bool was_free =
        reply.record.status == Status::connect_error || reply.record.http_status >= 400;
    list->refund(most_usd - reply.record.cost_usd.value_or(was_free ? 0 : most_usd), at);
  });
}

}  // namespace tokenpace::gateway::keep_warm
