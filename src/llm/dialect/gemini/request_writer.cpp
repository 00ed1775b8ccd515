// Writes a CanonicalRequest in Google's Gemini API.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm::gemini {
namespace {

using Kind = Part::Kind;
using CallNames = std::map<std::string_view, std::string_view>;  // by id

std::string media_type_at(const Part& part) {
  if (part.kind == Kind::document) return "application/pdf";
  const std::string path = lower(part.url.substr(0, part.url.find('?')));
  for (const std::string ending : {"png", "webp", "gif", "heic"}) {
    if (path.ends_with("." + ending)) return "image/" + ending;
  }
  return "image/jpeg";
}

void write_media(JsonWriter& json, const Part& part) {
  const bool within = part.url.empty();
  json.begin_object().key(within ? "inlineData" : "fileData").begin_object();
  put_text(json, "mimeType", within ? std::string(part.media_type) : media_type_at(part));
  put_text(json, within ? "data" : "fileUri", within ? part.text : part.url);
  json.end_object().end_object();
}

void write_part(JsonWriter& json, const Part& part, CallNames& names) {
  if (part.kind == Kind::text && !part.text.empty()) {
    put_text(json.begin_object(), "text", part.text);
    json.end_object();
  } else if (part.kind == Kind::image || part.kind == Kind::document) {
    write_media(json, part);
  } else if (part.kind == Kind::call) {
    names[part.id] = part.name;
    put_text(json.begin_object().key("functionCall").begin_object(), "name", part.name);
    json.key("args").raw(part.arguments).end_object();
    put_text(json, "thoughtSignature", part.signature.empty() ? unsigned_call : part.signature);
    json.end_object();
  } else if (part.kind == Kind::result) {
    if (!names.contains(part.id))
      throw Untranslatable("a tool's result whose call is not in the messages");
    put_text(json.begin_object().key("functionResponse").begin_object(), "name", names[part.id]);
    put_text(json.key("response").begin_object(), part.failed ? "error" : "output",
             joined_text(part.content));
    json.end_object().end_object().end_object();
    for (const Part& inner : part.content) {
      if (inner.kind != Kind::text) write_part(json, inner, names);
    }
  }
}

void write_contents(JsonWriter& json, const CanonicalRequest& ask) {
  const auto says_something = [](const Part& part) {
    return part.kind == Kind::text
               ? !part.text.empty()
               : part.kind != Kind::thinking && part.kind != Kind::redacted_thinking;
  };
  CallNames names;
  json.key("contents").begin_array();
  for (const Turn& turn : ask.turns) {
    if (std::ranges::none_of(turn.parts, says_something)) continue;
    json.begin_object().text("role", turn.assistant ? "model" : "user").key("parts").begin_array();
    for (const Part& part : turn.parts) write_part(json, part, names);
    json.end_array().end_object();
  }
  json.end_array();
}

void write_tools(JsonWriter& json, const CanonicalRequest& ask) {
  if (ask.tools.empty()) return;
  if (ask.one_call_at_most) throw Untranslatable("a ban on parallel tool calls");
  json.key("tools").begin_array().begin_object().key("functionDeclarations").begin_array();
  for (const Function& tool : ask.tools) {
    put_text(json.begin_object(), "name", tool.name);
    put_json(json, "description", tool.description);
    put_json(json, "parametersJsonSchema", tool.schema);
    json.end_object();
  }
  json.end_array().end_object().end_array();
  if (ask.choice == CanonicalRequest::Choice::unsaid) return;
  constexpr std::array modes{"", "AUTO", "ANY", "NONE", "ANY"};
  json.key("toolConfig").begin_object().key("functionCallingConfig").begin_object();
  json.text("mode", modes.at(static_cast<std::size_t>(ask.choice)));
  if (ask.choice == CanonicalRequest::Choice::named)
    json.key("allowedFunctionNames").begin_array().escaped(ask.chosen_tool).end_array();
  json.end_object().end_object();
}

void write_thinking(JsonWriter& json, const CanonicalRequest& ask, const Destination& to) {
  if (!ask.thinks && ask.effort.empty()) return;
  json.key("thinkingConfig").begin_object();
  if (ask.thinks) json.field("includeThoughts", true);
  if (ask.effort == "none") {
    json.field("thinkingBudget", std::int64_t{0});
  } else if (ask.thinking_budget ||
             (!ask.effort.empty() && contains(to.model.value_or(""), "gemini-2"))) {
    json.field("thinkingBudget", ask.budget_for_effort());
  } else if (!ask.effort.empty()) {
    const std::map<std::string, std::string> levels{
        {"minimal", "MINIMAL"}, {"low", "LOW"}, {"medium", "MEDIUM"}};
    json.text("thinkingLevel", levels.contains(ask.effort) ? levels.at(ask.effort) : "HIGH");
  }
  json.end_object();
}

std::string in_camel_case(std::string_view name) {
  std::string out(name);
  if (const std::size_t at = out.find('_'); at != std::string::npos) {
    out.erase(at, 1);
    out[at] = static_cast<char>(out[at] - 'a' + 'A');
  }
  return out;
}

}  // namespace

std::string write_request(const CanonicalRequest& ask, const Destination& to) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (const std::string system = joined_text(ask.system); !system.empty()) {
    put_text(json.key("systemInstruction").begin_object().key("parts").begin_array().begin_object(),
             "text", system);
    json.end_object().end_array().end_object();
  }
  write_contents(json, ask);
  write_tools(json, ask);
  json.key("generationConfig").begin_object();
  if (ask.output_cap) json.field("maxOutputTokens", ask.output_cap);
  for (const auto& [name, value] : ask.sampling) put_json(json, in_camel_case(name), value);
  put_stops(json, "stopSequences", ask);
  if (ask.wants_json) json.text("responseMimeType", "application/json");
  put_json(json, "responseJsonSchema", ask.schema);
  write_thinking(json, ask, to);
  json.end_object().end_object();
  return out;
}

}  // namespace tokenpace::llm::gemini
