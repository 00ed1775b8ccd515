#include "gateway/cluster/sync_message.h"

#include <algorithm>
#include <bit>
#include <boost/algorithm/hex.hpp>

#include <fmt/format.h>

#include "base/json.h"
#include "base/json_writer.h"
#include "gateway/cluster/resource_sync.h"

namespace tokenpace::gateway {
namespace {

using routing::StateDelta;
using Uses = std::map<std::uint64_t, routing::Use>;

std::int64_t as_json(std::uint64_t number) { return std::bit_cast<std::int64_t>(number); }

std::uint64_t number_in(Json json) {
  const Value value = json.value();
  const auto* whole = std::get_if<std::int64_t>(&value);
  return whole != nullptr ? std::bit_cast<std::uint64_t>(*whole) : 0;
}

double amount_in(Json json) {
  double amount = 0;
  from_value(json.value(), amount);
  return std::clamp(amount, -1e15, 1e15);
}

std::string hex(std::string_view bytes) { return boost::algorithm::hex_lower(std::string(bytes)); }

std::string bytes_in(Json json) {
  try {
    return boost::algorithm::unhex(std::string(json.text()));
  } catch (const boost::algorithm::hex_decode_error&) {
    return {};
  }
}

void write_list(JsonWriter& json, std::string_view name, const auto& list, const auto& write) {
  if (list.empty()) return;
  json.key(name).begin_array();
  for (const auto& item : list) {
    json.begin_object();
    write(item);
    json.end_object();
  }
  json.end_array();
}

void write_uses(JsonWriter& json, std::string_view name, const Uses& uses) {
  write_list(json, name, uses, [&](const Uses::value_type& each) {
    json.field("id", as_json(each.first))
        .field("requests", each.second.requests)
        .field("tokens", each.second.tokens);
  });
}

Uses uses_in(Json json) {
  Uses uses;
  json.for_each_item([&](Json item) {
    uses[number_in(item["id"])] = {amount_in(item["requests"]), amount_in(item["tokens"])};
  });
  return uses;
}

void write_meaning(JsonWriter& json, const cache::Meaning& meaning) {
  const auto& parts = meaning.vector.parts;
  json.text("partition", hex(meaning.partition))
      .text("question", hex(meaning.question))
      .text("vector", hex(std::string(parts.begin(), parts.end())))
      .field("facts", as_json(meaning.fingerprint.facts))
      .field("is_short", meaning.fingerprint.is_short);
  json.key("terms").begin_array();
  for (const std::uint32_t term : meaning.fingerprint.terms) json.value(std::int64_t{term});
  json.end_array();
}

std::optional<cache::Meaning> meaning_in(Json json) {
  std::vector<float> parts;
  for (const char part : bytes_in(json["vector"]))
    parts.push_back(std::bit_cast<std::int8_t>(part));
  std::optional<cache::Vector> vector = parts.empty() ? std::nullopt : cache::vector_of(parts);
  if (!vector) return std::nullopt;
  cache::Meaning meaning{
      .partition = bytes_in(json["partition"]),
      .question = bytes_in(json["question"]),
      .vector = std::move(*vector),
      .fingerprint = {.facts = number_in(json["facts"]), .is_short = json["is_short"].is_true()}};
  json["terms"].for_each_item([&](Json term) {
    meaning.fingerprint.terms.push_back(static_cast<std::uint32_t>(number_in(term)));
  });
  std::ranges::sort(meaning.fingerprint.terms);
  return meaning;
}

void write_spend(JsonWriter& json, const StateDelta& delta) {
  write_list(json, "reservations", delta.reservations, [&](const routing::SpendDelta& each) {
    json.field("tenant", as_json(each.tenant)).field("made", each.made.count);
    json.field("made_usd", each.made.usd).field("usd", each.reserved_usd);
  });
  write_list(json, "spend", delta.spend, [&](const SpendCount& each) {
    json.field("tenant", as_json(each.tenant)).field("usd", each.usd);
    json.field("day", std::int64_t{each.day.time_since_epoch().count()});
  });
}

void read_spend(Json json, std::uint64_t writer, StateDelta& delta) {
  json["reservations"].for_each_item([&](Json item) {
    delta.reservations.push_back({number_in(item["tenant"]),
                                  writer,
                                  {amount_in(item["made"]), amount_in(item["made_usd"])},
                                  amount_in(item["usd"])});
  });
  json["spend"].for_each_item([&](Json item) {
    const std::chrono::days day(static_cast<std::int32_t>(number_in(item["day"])));
    delta.spend.push_back({number_in(item["tenant"]), writer, Day(day), amount_in(item["usd"])});
  });
}

void write_alerts(JsonWriter& json, const telemetry::AlertState& state) {
  const auto write = [&](const telemetry::Incident& incident) { json.fields(incident); };
  json.key("alerts").begin_object().text("run", state.run).field("started_at", state.started_at);
  json.field("has_webhook", state.has_webhook).objects("present", state.present, write);
  json.objects("announced", state.announced, write).end_object();
}

telemetry::AlertState alerts_in(Json json) {
  telemetry::AlertState state{.run = std::string(json["run"].text()),
                              .has_webhook = json["has_webhook"].is_true()};
  from_value(json["started_at"].value(), state.started_at);
  json["present"].for_each_item([&](Json item) { item.read_fields(state.present.emplace_back()); });
  json["announced"].for_each_item(
      [&](Json item) { item.read_fields(state.announced.emplace_back()); });
  return state;
}

}  // namespace

std::string to_text(const SyncMessage& sync_message) {
  const StateDelta& delta = sync_message.delta;
  std::string text;
  JsonWriter json(text);
  json.begin_object().field("from", as_json(sync_message.from));
  if (sync_message.asks_for_levels) json.field("asks_for_levels", true);
  write_uses(json, "tenants", delta.tenants);
  write_uses(json, "targets", delta.targets);
  write_uses(json, "tenant_levels", sync_message.levels.tenants);
  write_uses(json, "target_levels", sync_message.levels.targets);
  write_list(json, "hedging", delta.routes, [&](const auto& each) {
    json.field("route", as_json(each.first))
        .field("change", each.second.change)
        .field("usual_cost", each.second.usual_cost);
  });
  write_list(json, "placements", delta.placements, [&](const StateDelta::Placement& each) {
    json.field("route", as_json(each.route)).field("target", as_json(each.target));
    json.field("undone", each.undone).key("marks").begin_array();
    for (const routing::PrefixMark& mark : each.marks) json.value(as_json(mark.hash));
    json.end_array();
  });
  write_list(json, "answers", sync_message.cache, [&](const CacheUpdate& each) {
    json.field("cache", as_json(each.cache)).text("key", hex(each.key));
    if (each.retracts_meaning) json.field("retracts_meaning", true);
    if (each.meaning) write_meaning(json, *each.meaning);
  });
  write_list(json, "ids", sync_message.resources,
             [&](const Resource& each) { json.text("member", to_text(each)); });
  write_spend(json, delta);
  if (sync_message.alerts) write_alerts(json, *sync_message.alerts);
  json.end_object();
  return text;
}

std::optional<SyncMessage> sync_message_in(std::string_view text) {
  thread_local JsonParser parser;
  const Json json = parser.parse(text);
  SyncMessage sync_message{
      .from = number_in(json["from"]),
      .asks_for_levels = json["asks_for_levels"].is_true(),
      .delta = {.tenants = uses_in(json["tenants"]), .targets = uses_in(json["targets"])},
      .levels = {.tenants = uses_in(json["tenant_levels"]),
                 .targets = uses_in(json["target_levels"])}};
  if (sync_message.from == 0) return std::nullopt;
  json["hedging"].for_each_item([&](Json item) {
    sync_message.delta.routes[number_in(item["route"])] = {amount_in(item["change"]),
                                                           amount_in(item["usual_cost"])};
  });
  json["placements"].for_each_item([&](Json item) {
    StateDelta::Placement placement{.route = number_in(item["route"]),
                                    .target = number_in(item["target"]),
                                    .undone = item["undone"].is_true()};
    item["marks"].for_each_item([&](Json mark) { placement.marks.push_back({number_in(mark)}); });
    sync_message.delta.placements.push_back(std::move(placement));
  });
  json["answers"].for_each_item([&](Json item) {
    sync_message.cache.push_back({number_in(item["cache"]), bytes_in(item["key"]), meaning_in(item),
                                  item["retracts_meaning"].is_true()});
  });
  json["ids"].for_each_item([&](Json item) {
    if (const auto resource = resource_in(item["member"].text()))
      sync_message.resources.push_back(*resource);
  });
  read_spend(json, sync_message.from, sync_message.delta);
  if (json.has("alerts")) sync_message.alerts = alerts_in(json["alerts"]);
  return sync_message;
}

std::string redis_key_of(std::uint64_t cache, std::string_view key) {
  return fmt::format("tokenpace:answer:{:016x}:{}", cache, hex(key));
}

std::string to_text(const cache::Answer& answer, const Epoch& clock) {
  std::string text;
  JsonWriter json(text);
  json.begin_object().field("stream", answer.stream).field("with_usage", answer.with_usage);
  json.text("target", answer.target).field("made_at", clock.date(answer.made_at));
  json.field("took_ms", answer.took_ms).field("cost_usd", answer.cost_usd).end_object();
  return text + '\n' + answer.body;
}

std::optional<cache::Answer> answer_in(std::string_view text, const Epoch& clock, Instant at) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  thread_local JsonParser parser;
  const Json json = parser.parse(text.substr(0, end));
  const std::optional<WallTime> made_at = parse_time(json["made_at"].text());
  const std::string_view target = json["target"].text();
  // It goes into a header.
  const bool plain = std::ranges::all_of(target, [](char c) { return c >= ' ' && c <= '~'; });
  if (!made_at || !plain) return std::nullopt;
  const auto age = std::clamp<WallTime::duration>(clock.date(at) - *made_at, 0s, 100 * 365 * 24h);
  return cache::Answer{.body = std::string(text.substr(end + 1)),
                       .stream = json["stream"].is_true(),
                       .with_usage = json["with_usage"].is_true(),
                       .target = std::string(target),
                       .made_at = at - age,
                       .took_ms = json["took_ms"].amount().value_or(0),
                       .cost_usd = json["cost_usd"].amount()};
}

}  // namespace tokenpace::gateway
