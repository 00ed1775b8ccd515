#include "llm/dialect/gemini/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/json_writer.h"
#include "base/text.h"
#include "llm/dialect/gemini/fields.h"

namespace tokenpace::llm::gemini {
namespace {

// Protobuf writes a 64-bit integer as a string, and Gemini's enums hold only strings.
std::string_view unquoted_number(JsonSpan value) {
  const std::string object = fmt::format(R"({{"n":{}}})", value.escaped());
  const JsonObject scanned = scan_object(object);
  const JsonSpan number = scanned["n"];
  return number.number() && number.raw() == value.escaped() ? value.escaped() : value.raw();
}

class SchemaWriter {
 public:
  SchemaWriter(std::string& out, bool closed) : json_(out), closed_(closed) {}

  void write(JsonSpan schema) {
    if (!schema.is_object()) {
      json_.raw(schema.raw());
      return;
    }
    const Fields fields(schema);
    const bool nullable = fields["nullable"].is_true();
    const bool wraps = nullable && !fields["type"].is_string();
    if (wraps) json_.begin_object().key("anyOf").begin_array();
    json_.begin_object();
    for (const auto& [name, value] : fields.members) {
      if (value || name.is("default")) write_member(name, value, fields, nullable && !wraps);
    }
    if (closed_ && fields["properties"] && !fields["additionalProperties"])
      json_.field("additionalProperties", false);
    json_.end_object();
    if (wraps) json_.raw(R"({"type":"null"})").end_array().end_object();
  }

 private:
  void write_member(JsonSpan spelled, JsonSpan value, const Fields& schema, bool nullable) {
    const std::string name = in_camel_case(spelled.text());
    if (is_one_of(name, {"nullable", "propertyOrdering"}) || (name == "format" && value.is("enum")))
      return;
    if (name == "type") {
      write_type(value, nullable);
    } else if (name == "enum") {
      write_enum(value, lower(schema["type"].escaped()), nullable);
    } else if (name == "properties") {
      write_each(name, in_order(value, schema["propertyOrdering"]));
    } else if (name == "defs" || name == "$defs") {
      write_each("$defs", value.members());
    } else if (name == "ref" || name == "$ref") {
      json_.text("$ref", replaced(value.text(), "#/defs/", "#/$defs/"));
    } else if (name == "items" || name == "additionalProperties") {
      json_.key(name);
      write(value);
    } else if (name == "anyOf") {
      json_.key(name).begin_array();
      for (const JsonSpan choice : repeated(value)) write(choice);
      json_.end_array();
    } else if (name == "example") {
      json_.key("examples").begin_array().raw(value.raw()).end_array();
    } else if (name.starts_with("min") || name.starts_with("max")) {
      json_.key(name).raw(unquoted_number(value));
    } else {
      json_.key(spelled.text()).raw(value.raw());
    }
  }

  void write_type(JsonSpan type, bool nullable) {
    if (is_unset(type)) return;
    const std::string name = lower(type.raw());
    json_.key("type").raw(nullable && name != R"("null")" ? "[" + name + R"(,"null"])" : name);
  }

  void write_enum(JsonSpan values, std::string_view type, bool nullable) {
    const bool numeric = type == "integer" || type == "number";
    json_.key("enum").begin_array();
    for (const JsonSpan value : repeated(values))
      json_.raw(numeric ? unquoted_number(value) : value.raw());
    if (nullable) json_.raw("null");
    json_.end_array();
  }

  void write_each(std::string_view name, const std::vector<JsonMember>& schemas) {
    json_.key(name).begin_object();
    for (const JsonMember& each : schemas) {
      json_.key(each.name.text());
      write(each.value);
    }
    json_.end_object();
  }

  // Other providers generate properties in the order in which they are written.
  static std::vector<JsonMember> in_order(JsonSpan properties, JsonSpan ordering) {
    std::map<std::string_view, std::size_t> places;
    for (const JsonSpan name : ordering.items()) places.emplace(name.raw(), places.size());
    std::vector<JsonMember> members = properties.members();
    std::ranges::sort(members, {}, [&](const JsonMember& member) {
      const auto found = places.find(member.name.raw());
      return std::pair(found == places.end() ? places.size() : found->second,
                       member.name.raw().data());
    });
    return members;
  }

  JsonWriter json_;
  bool closed_;
};

}  // namespace

std::string as_json_schema(JsonSpan schema, bool closed) {
  std::string out;
  SchemaWriter(out, closed).write(schema);
  return out;
}

}  // namespace tokenpace::llm::gemini
