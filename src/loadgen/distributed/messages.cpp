#include "loadgen/distributed/messages.h"

#include <fmt/format.h>

#include <map>

#include "base/hash.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/version.h"
#include "config/targets.h"
#include "loadgen/runner/pipeline_state.h"

namespace tokenpace::distributed {
namespace {

void write_record(JsonWriter& json, const Record& record) {
  json.begin_object();
  Record::fields(record, [&](std::string_view name, const auto& field) {
    const Value value = to_value(field);
    if (!std::holds_alternative<std::monostate>(value)) json.field(name, value);
  });
  json.end_object();
}

}  // namespace

std::string to_text(const RankCommand& command) { return fields_json(command); }

std::string to_text(const Report& report) {
  const loadgen::PollResult& polled = report.polled;
  std::string text;
  JsonWriter json(text);
  json.begin_object().fields(report);
  if (polled.elapsed) json.field("elapsed_ms", to_ms(std::max(*polled.elapsed, Duration{})));
  json.key("starts").begin_array();
  for (const WallTime start : polled.starts)
    json.value(std::int64_t{start.time_since_epoch().count()});
  json.end_array().key("records").begin_array();
  for (const Record& record : polled.records) write_record(json, record);
  json.end_array().end_object();
  return text;
}

RankCommand command_in(std::string_view text) {
  RankCommand command;
  JsonParser().parse(text).read_fields(command);
  return command;
}

Report report_in(std::string_view text) {
  thread_local JsonParser parser;
  const Json json = parser.parse(text);
  Report report{.why = "it sent what this version cannot read"};
  json.read_fields(report);
  loadgen::PollResult& polled = report.polled;
  if (const auto ms = json["elapsed_ms"].amount()) polled.elapsed = from_ms(std::min(*ms, 1e12));
  json["starts"].for_each_item([&](Json item) {
    const Value value = item.value();
    if (const auto* us = std::get_if<std::int64_t>(&value))
      polled.starts.emplace_back(std::chrono::microseconds(*us));
  });
  json["records"].for_each_item(
      [&](Json item) { item.read_fields(polled.records.emplace_back()); });
  return report;
}

std::string terms_of(std::span<const loadgen::BenchmarkSpec> plan, std::optional<double> max_cost) {
  std::map<std::string_view, std::uint64_t> hashes;
  const auto add = [&](std::string_view name, const auto& field) {
    hashes[name] = hash_of(json_text(to_value(field)), hashes[name]);
  };
  add("version", std::string(version()));
  add("max_cost", max_cost);
  for (const loadgen::BenchmarkSpec& spec : plan) {
    // Every rank uses rank 0's seed, and the rest may differ between machines.
    Conditions::fields(spec.conditions, [&](std::string_view name, const auto& field) {
      if (!contains(" seed region threads proxy series ", fmt::format(" {} ", name)))
        add(name, field);
    });
    const Target& target = spec.target_state->target;
    add("model", target.model);
    if (const auto& pipeline = spec.target_state->pipeline)
      add("pipeline", pipeline->fingerprint());
    add("timeout_ms", to_ms(spec.timeout.value_or(0s)));
    add("headers or extra_body", std::to_string(hash_of(config::additions_of(target))));
  }
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const auto& [name, hash] : hashes) json.text(name, fmt::format("{:x}", hash));
  json.end_object();
  return text;
}

std::vector<std::string> differing_terms(std::string_view one, std::string_view other) {
  std::array<JsonParser, 2> parsers;
  const Json ours = parsers[0].parse(one);
  const Json theirs = parsers[1].parse(other);
  if (ours["version"].text() != theirs["version"].text()) return {"version"};
  std::vector<std::string> names;
  ours.for_each_member([&](std::string_view name, Json hash) {
    if (hash.text() != theirs[name].text()) names.emplace_back(name);
  });
  return names;
}

}  // namespace tokenpace::distributed
