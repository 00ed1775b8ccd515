#include "model/run.h"

#include <algorithm>

#include "base/json.h"
#include "base/json_writer.h"

namespace tokenpace::inline model {

bool Conditions::knows(std::string_view name) const {
  return std::ranges::find(unknown, name) == unknown.end();
}

void Conditions::forget(std::string_view name) {
  fields(*this, [&](std::string_view own, auto& field) {
    if (own != name || from_value({}, field) || !knows(name)) return;
    if (!from_value("unknown", field)) field = {};
    unknown.emplace_back(name);
  });
}

std::vector<std::pair<std::string_view, Value>> Conditions::values() const {
  std::vector<std::pair<std::string_view, Value>> all;
  fields(*this, [&](std::string_view name, const auto& field) {
    all.emplace_back(name, knows(name) ? to_value(field) : Value{});
  });
  return all;
}

std::optional<Budget> Conditions::parsed_budget() const {
  return budget ? std::optional(parse_budget(*budget)) : std::nullopt;
}

std::string to_json(const Conditions& conditions) {
  std::string out;
  JsonWriter(out).members(conditions.values());
  return out;
}

std::string to_json(const std::vector<Warning>& warnings) {
  std::string out;
  JsonWriter json(out);
  json.begin_array();
  for (const Warning& warning : warnings) json.begin_object().fields(warning).end_object();
  json.end_array();
  return out;
}

std::string to_json(const Tags& tags) {
  std::string out;
  JsonWriter(out).members(tags);
  return out;
}

Conditions conditions_in(const Json& json) {
  Conditions conditions;
  json.read_fields(conditions);
  json.for_each_member([&](std::string_view name, Json value) {
    if (!value) conditions.forget(name);
  });
  return conditions;
}

std::vector<Warning> warnings_in(const Json& json) {
  std::vector<Warning> warnings;
  json.for_each_item([&](Json item) { item.read_fields(warnings.emplace_back()); });
  return warnings;
}

Tags tags_in(const Json& json) {
  Tags tags;
  json.for_each_member([&](std::string_view key, Json value) {
    tags.emplace(key, value.is_string() ? std::string(value.text()) : value.dump());
  });
  return tags;
}

}  // namespace tokenpace::inline model
