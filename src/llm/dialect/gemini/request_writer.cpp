// Writes a CanonicalRequest in Google's Gemini API.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm::gemini {
namespace {

using Kind = Part::Kind;

// Gemini wants a type with a URL, where other APIs give none.
std::string media_type_at(const Part& part) {
  if (!part.media_type.empty()) return std::string(part.media_type);
  if (part.kind == Kind::document) return "application/pdf";
  const std::string path = lower(part.url.substr(0, part.url.find('?')));
  const std::string ending = path.substr(path.rfind('.') + 1);
  if (part.kind == Kind::audio)
    return "audio/" + (is_one_of(ending, {"wav", "ogg", "flac", "aac", "aiff"}) ? ending : "mp3");
  if (part.kind == Kind::video)
    return "video/" + (is_one_of(ending, {"webm", "mov", "mpeg", "avi"}) ? ending : "mp4");
  return "image/" + (is_one_of(ending, {"png", "webp", "gif", "heic", "heif"}) ? ending : "jpeg");
}

void write_media(JsonWriter& json, const Part& part) {
  const bool within = part.url.empty();
  json.begin_object().key(within ? "inlineData" : "fileData").begin_object();
  put_text(json, "mimeType", media_type_at(part));
  put_text(json, within ? "data" : "fileUri", within ? part.text : part.url);
  json.end_object().end_object();
}

// Gemini has no use for thinking that it did not sign.
bool says_something(const Part& part) {
  if (part.kind == Kind::text) return !part.text.empty();
  return part.kind != Kind::thinking && part.kind != Kind::redacted_thinking;
}

class ContentsWriter {
 public:
  ContentsWriter(JsonWriter& json, bool older) : json_(json), older_(older) {}

  void write(const Turn& turn) {
    if (std::ranges::none_of(turn.parts, says_something)) return;
    json_.begin_object().text("role", turn.assistant ? "model" : "user").key("parts").begin_array();
    write_results(turn);
    has_call_ = false;
    for (const Part& part : turn.parts) write_part(part);
    write_text("");
    json_.end_array().end_object();
  }

 private:
  struct Call {
    std::string_view name;
    std::int64_t place = 0;
  };

  void write_part(const Part& part) {
    if (part.kind == Kind::text) {
      if (!part.text.empty()) write_text(part.text);
    } else if (part.is_media()) {
      write_media(json_, part);
    } else if (part.kind == Kind::call) {
      write_text("");
      write_call(part);
    } else if (part.kind != Kind::result && !part.signature.empty()) {
      write_text("");
      write_signature(part);
    }
  }

  // An empty text is written only to hold a signature, as at the end of Gemini's own streams.
  void write_text(std::string_view text) {
    if (text.empty() && signature_.empty()) return;
    put_text(json_.begin_object(), "text", text);
    if (!signature_.empty()) put_text(json_, "thoughtSignature", std::exchange(signature_, {}));
    json_.end_object();
  }

  void write_signature(const Part& thinking) {
    if (!thinking.signature.starts_with(signed_thought)) {
      signature_ = thinking.signature;
      return;
    }
    put_text(json_.begin_object(), "text", thinking.text);
    put_text(json_.field("thought", true), "thoughtSignature",
             thinking.signature.substr(signed_thought.size()));
    json_.end_object();
  }

  // Of parallel calls, Gemini signs only the first.
  void write_call(const Part& call) {
    calls_[call.id] = {call.name, ++call_count_};
    put_text(json_.begin_object().key("functionCall").begin_object(), "name", call.name);
    if (!older_) put_text(json_, "id", call.id);
    json_.key("args").raw(call.arguments).end_object();
    if (!std::exchange(has_call_, true) || !call.signature.empty())
      put_text(json_, "thoughtSignature", call.signature.empty() ? unsigned_call : call.signature);
    json_.end_object();
  }

  // They come first and in the order of their calls, which is all that matches them without ids.
  void write_results(const Turn& turn) {
    std::multimap<std::int64_t, const Part*> results;
    for (const Part& part : turn.parts) {
      if (part.kind != Kind::result) continue;
      if (!calls_.contains(part.id))
        throw Untranslatable("a tool's result whose call is not in the messages");
      results.emplace(calls_[part.id].place, &part);
    }
    for (const auto& [place, result] : results) write_result(*result);
    for (const auto& [place, result] : results) {
      for (const Part& inner : result->content) {
        if (inner.is_media() && !fits_in_a_result(inner)) write_media(json_, inner);
      }
    }
  }

  [[nodiscard]] bool fits_in_a_result(const Part& part) const {
    return !older_ && part.url.empty() && (part.kind == Kind::image || part.kind == Kind::document);
  }

  void write_result(const Part& result) {
    json_.begin_object().key("functionResponse").begin_object();
    put_text(json_, "name", calls_[result.id].name);
    if (!older_) put_text(json_, "id", result.id);
    put_text(json_.key("response").begin_object(), result.failed ? "error" : "output",
             joined_text(result.content));
    json_.end_object();
    const auto fits = [&](const Part& part) { return fits_in_a_result(part); };
    if (std::ranges::any_of(result.content, fits)) {
      json_.key("parts").begin_array();
      for (const Part& inner : result.content) {
        if (fits(inner)) write_media(json_, inner);
      }
      json_.end_array();
    }
    json_.end_object().end_object();
  }

  JsonWriter& json_;
  bool older_;
  std::map<std::string_view, Call> calls_;  // by id
  std::int64_t call_count_ = 0;
  bool has_call_ = false;       // in this turn
  std::string_view signature_;  // for the next text
};

// A ban on parallel calls has no field here. It is kept by passing on only a reply's first call.
void write_tools(JsonWriter& json, const CanonicalRequest& ask) {
  if (ask.tools.empty()) return;
  json.key("tools").begin_array().begin_object().key("functionDeclarations").begin_array();
  for (const Function& tool : ask.tools) {
    put_text(json.begin_object(), "name", tool.name);
    put_json(json, "description", tool.description);
    put_json(json, "parametersJsonSchema", tool.schema);
    json.end_object();
  }
  json.end_array().end_object().end_array();
  const bool strict =
      std::ranges::any_of(ask.tools, [](const Function& tool) { return tool.strict.is_true(); });
  if (ask.choice == CanonicalRequest::Choice::unsaid && !strict) return;
  // VALIDATED is AUTO with each call held to its schema, which ANY always does.
  const std::array modes{"VALIDATED", strict ? "VALIDATED" : "AUTO", "ANY", "NONE", "ANY"};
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
             (!ask.effort.empty() && is_before_gemini_3(to.model, to.quirks))) {
    json.field("thinkingBudget", ask.budget_for_effort());
  } else if (!ask.effort.empty()) {
    const std::map<std::string, std::string> levels{
        {"minimal", "MINIMAL"}, {"low", "LOW"}, {"medium", "MEDIUM"}};
    json.text("thinkingLevel", levels.contains(ask.effort) ? levels.at(ask.effort) : "HIGH");
  }
  json.end_object();
}

void write_sampling(JsonWriter& json, const CanonicalRequest& ask) {
  for (const auto& [name, value] : ask.sampling) {
    if (!is_one_of(name, {"temperature", "top_p", "top_k", "seed", "presence_penalty",
                          "frequency_penalty"}))
      throw Untranslatable(std::string(name));
    // To an engine, such a top_k means none.
    if (name != "top_k" || value.number().value_or(1) > 0)
      put_json(json, in_camel_case(name), value);
  }
}

void write_schema(JsonWriter& json, const CanonicalRequest& ask) {
  if (!ask.schema.is_object() || ask.schema_description.escaped().empty()) {
    put_json(json, "responseJsonSchema", ask.schema);
    return;
  }
  const std::string description =
      ask.schema_description.text() + "\n\n" + ask.schema["description"].text();
  json.key("responseJsonSchema")
      .raw(with_members(scan_object(ask.schema.raw()),
                        {{{"description", json_string(trim(description))}}}));
}

// One setting holds for all media, so it is lowered only where each of them asks for that.
bool asks_for_low_detail(const CanonicalRequest& ask) {
  bool any = false;
  bool all = true;
  const auto see = [&](const Part& part) {
    any = any || part.is_media();
    all = all && (!part.is_media() || part.detail == "low");
  };
  for (const Turn& turn : ask.turns) {
    for (const Part& part : turn.parts) {
      see(part);
      std::ranges::for_each(part.content, see);
    }
  }
  return any && all;
}

}  // namespace

std::string write_request(const CanonicalRequest& ask, const Destination& to) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (std::ranges::any_of(ask.system, &Part::is_media))
    throw Untranslatable("an image or a file in the system prompt");
  if (const std::string system = joined_text(ask.system); !system.empty()) {
    put_text(json.key("systemInstruction").begin_object().key("parts").begin_array().begin_object(),
             "text", system);
    json.end_object().end_array().end_object();
  }
  ContentsWriter contents(json, is_before_gemini_3(to.model, to.quirks));
  json.key("contents").begin_array();
  for (const Turn& turn : ask.turns) contents.write(turn);
  json.end_array();
  write_tools(json, ask);
  json.key("generationConfig").begin_object();
  if (ask.output_cap) json.field("maxOutputTokens", ask.output_cap);
  write_sampling(json, ask);
  put_stops(json, "stopSequences", ask);
  if (ask.wants_json) json.text("responseMimeType", "application/json");
  write_schema(json, ask);
  if (asks_for_low_detail(ask)) json.text("mediaResolution", "MEDIA_RESOLUTION_LOW");
  write_thinking(json, ask, to);
  json.end_object().end_object();
  return out;
}

}  // namespace tokenpace::llm::gemini
