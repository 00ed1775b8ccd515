#include "llm/dialect/strict_schema.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "base/text.h"

namespace tokenpace::llm {
namespace {

// The schemas directly inside one, in the order of its text.
std::vector<JsonSpan> subschemas(const JsonObject& schema) {
  std::vector<JsonSpan> found;
  for (const auto& [name, value] : schema.members) {
    if (is_one_of(name.escaped(), {"properties", "$defs", "definitions"})) {
      for (const JsonMember& member : value.members()) found.push_back(member.value);
    } else if (is_one_of(name.escaped(), {"anyOf", "allOf", "oneOf", "prefixItems"})) {
      std::ranges::copy(value.items(), std::back_inserter(found));
    } else if (name.is("items")) {
      found.push_back(value);
    }
  }
  return found;
}

bool describes_an_object(const JsonObject& schema) {
  return schema["properties"] || contains(schema["type"].raw(), R"("object")");
}

bool is_strict_throughout(JsonSpan raw) {
  const JsonObject schema{.members = raw.members()};
  if (schema["oneOf"] || schema["allOf"]) return false;
  if (describes_an_object(schema) &&
      (!schema["additionalProperties"].is_false() ||
       schema["required"].items().size() != schema["properties"].members().size()))
    return false;
  return std::ranges::all_of(subschemas(schema), is_strict_throughout);
}

std::vector<BodyField> bounds_in_words(const JsonObject& schema) {
  std::vector<BodyField> changes;
  std::vector<std::string> bounds;
  for (const auto& [name, value] : schema.members) {
    if (!is_one_of(name.escaped(),
                   {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
                    "minLength", "maxLength", "maxItems", "uniqueItems"}) &&
        !(name.is("minItems") && value.number() > 1))
      continue;
    changes.push_back({name.text(), ""});
    bounds.push_back(fmt::format("{}: {}", name.text(), value.raw()));
  }
  if (bounds.empty()) return changes;
  const std::string words =
      fmt::format("{} ({})", schema["description"].text(), join(bounds, ", "));
  changes.push_back({"description", json_string(trim(words))});
  return changes;
}

}  // namespace

bool is_strict(JsonSpan schema) {
  return schema["type"].is("object") && is_strict_throughout(schema);
}

std::optional<std::string> closed_schema(JsonSpan schema) {
  if (!schema.is_object()) return std::string(schema.raw());
  const JsonObject object{.members = schema.members()};
  std::vector<BodyField> changes = bounds_in_words(object);
  if (const JsonSpan others = object["additionalProperties"];
      describes_an_object(object) && !others.is_false()) {
    if (others || !object["properties"]) return std::nullopt;
    changes.push_back({"additionalProperties", "false"});
  }
  std::string text;
  const char* done = schema.raw().data();
  for (const JsonSpan inner : subschemas(object)) {
    const std::optional<std::string> closed = closed_schema(inner);
    if (!closed) return std::nullopt;
    text.append(done, static_cast<std::size_t>(inner.raw().data() - done)).append(*closed);
    done = inner.raw().data() + inner.raw().size();
  }
  text.append(done, schema.raw().data() + schema.raw().size());
  return with_members(scan_object(text), changes);
}

}  // namespace tokenpace::llm
