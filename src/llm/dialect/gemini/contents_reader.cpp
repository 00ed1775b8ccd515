// Reads the contents of a request in Gemini's API into a CanonicalRequest's turns.
#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/foreign_reasoning.h"
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm::gemini {
namespace {

Part::Kind kind_of_media(std::string_view type) {
  if (type.starts_with("audio")) return Part::Kind::audio;
  if (type.starts_with("video")) return Part::Kind::video;
  return type.starts_with("image") ? Part::Kind::image : Part::Kind::document;
}

// Python's SDK writes the URL-safe alphabet, and protobuf needs no padding.
std::string_view in_standard_base64(JsonSpan data, CanonicalRequest& ask) {
  const std::string_view given = text_of(data, "inlineData.data");
  if (given.size() % 4 == 0 && !contains_any(given, {"-", "_", "\\"})) return given;
  std::string text = data.text();
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  std::erase_if(text, [](char c) { return !is_letter(c) && !is_digit(c) && c != '+' && c != '/'; });
  text.resize((text.size() + 3) / 4 * 4, '=');
  return ask.keep(std::move(text));
}

// A value as text for a model, which should not get \u00e9 where the tool said é.
std::string readable(std::string_view json) {
  std::string out;
  for (std::size_t open = 0; (open = json.find('"')) != std::string_view::npos;) {
    std::size_t close = open + 1;
    while (json[close] != '"') close += json[close] == '\\' ? 2 : 1;
    out += json.substr(0, open);
    append_json_string(out, JsonSpan(json.substr(open, close + 1 - open)).text());
    json.remove_prefix(close + 1);
  }
  return out.append(json);
}

class ContentsReader {
 public:
  ContentsReader(std::string_view detail, CanonicalRequest& ask) : detail_(detail), ask_(ask) {}

  void read_system(JsonSpan system) {
    for (const JsonSpan item :
         repeated(Fields(system, "systemInstruction", "role parts")["parts"])) {
      const Fields part(item, "systemInstruction.parts[]", "text partMetadata");
      if (part["text"]) ask_.system.push_back({.text = text_of(part["text"], "a part's text")});
    }
  }

  void read_content(JsonSpan item) {
    const Fields content(item, "contents[]", "role parts");
    const std::string role = lower(content["role"].text());
    if (!is_one_of(role, {"", "user", "model", "function", "tool"}))
      refuse_kind("contents[].role", content["role"]);
    const bool models = role == "model";
    if (models && (ask_.turns.empty() || !ask_.turns.back().assistant)) open_calls_.clear();
    for (const JsonSpan part : repeated(content["parts"])) {
      read_part(Fields(part, "contents[].parts[]",
                       "text thought thoughtSignature inlineData fileData functionCall "
                       "functionResponse mediaResolution partMetadata"),
                models);
    }
  }

 private:
  struct OpenCall {
    std::string_view id, name;
  };

  void read_part(const Fields& part, bool models) {
    const JsonSpan signature = part["thoughtSignature"];
    const std::string_view own = models && restore_reasoning(signature) ? "" : signature.escaped();
    if (const JsonSpan call = part["functionCall"]) {
      if (!models) throw Untranslatable("a functionCall in a user's turn");
      add(true, read_call(call, own));
    } else if (const JsonSpan result = part["functionResponse"]) {
      add(false, read_result(result));
    } else if (part["inlineData"] || part["fileData"]) {
      add(models, read_media(part));
    } else if (models) {
      read_models_text(part, own);
    } else if (part["text"]) {
      add(false, {.text = text_of(part["text"], "a part's text")});
    }
  }

  void add(bool models, Part part) {
    ask_.add(models, {});
    ask_.turns.back().parts.push_back(std::move(part));
    joined_ = nullptr;
  }

  // The packed thoughts replace those that the client was shown.
  bool restore_reasoning(JsonSpan signature) {
    std::optional<std::vector<Part>> thoughts = unpack_reasoning(signature, ask_);
    if (!thoughts || thoughts->empty()) return thoughts.has_value();
    if (last_unsigned(Part::Kind::thinking) != nullptr) ask_.turns.back().parts.pop_back();
    for (Part& thought : *thoughts) add(true, std::move(thought));
    return true;
  }

  Part* last_unsigned(Part::Kind kind) {
    if (ask_.turns.empty() || !ask_.turns.back().assistant) return nullptr;
    Part& last = ask_.turns.back().parts.back();
    return last.kind == kind && last.signature.empty() ? &last : nullptr;
  }

  // The SDKs keep each event of a stream as a part of its own, which may end in mid-word.
  void read_models_text(const Fields& part, std::string_view signature) {
    const bool thought = part["thought"].is_true();
    const Part::Kind kind = thought ? Part::Kind::thinking : Part::Kind::text;
    const std::string_view text = part["text"] ? text_of(part["text"], "a part's text") : "";
    if (!thought && !signature.empty())
      add(true, {.kind = Part::Kind::thinking, .signature = signature});
    if (Part* last = last_unsigned(kind)) {
      if (joined_ == nullptr) joined_ = &ask_.kept.emplace_front(last->text);
      last->text = joined_->append(text);
    } else if (!text.empty() || (thought && !signature.empty())) {
      add(true, {.kind = kind, .text = text});
    }
    if (thought && !signature.empty())
      ask_.turns.back().parts.back().signature =
          ask_.keep(std::string(signed_thought).append(signature));
  }

  Part read_media(const Fields& part) {
    const bool within = static_cast<bool>(part["inlineData"]);
    const Fields media = within
                             ? Fields(part["inlineData"], "inlineData", "mimeType data displayName")
                             : Fields(part["fileData"], "fileData", "mimeType fileUri displayName");
    const std::string_view type = text_of(media["mimeType"], "a part's mimeType");
    Part read{.kind = kind_of_media(type), .media_type = type};
    if (read.kind == Part::Kind::document) read.name = media["displayName"].escaped();
    const JsonSpan level = Fields(part["mediaResolution"], "mediaResolution", "level")["level"];
    if (read.kind == Part::Kind::image) read.detail = is_unset(level) ? detail_ : detail_of(level);
    if (within) {
      read.text = in_standard_base64(media["data"], ask_);
      return read;
    }
    read.url = text_of(media["fileUri"], "fileData.fileUri");
    if (!read.url.starts_with("http") || contains(read.url, "generativelanguage.googleapis.com"))
      throw Untranslatable("fileData that is stored at Google");
    return read;
  }

  // An id that is made up depends only on the call's place, so a prompt's prefix stays the same.
  Part read_call(JsonSpan item, std::string_view signature) {
    const Fields call(item, "functionCall", "id name args");
    const JsonSpan arguments = call["args"];
    if (arguments && !arguments.is_object())
      throw Untranslatable("functionCall.args that are not an object");
    ++calls_;
    const std::string_view id = call["id"].escaped().empty()
                                    ? ask_.keep(fmt::format("call_gemini_{}", calls_))
                                    : call["id"].escaped();
    open_calls_.push_back({id, text_of(call["name"], "functionCall.name")});
    return {.kind = Part::Kind::call,
            .id = id,
            .name = open_calls_.back().name,
            .arguments = std::string(arguments ? arguments.raw() : "{}"),
            .signature = signature};
  }

  // Clients leave out a result's id, or make one up for a call that had none.
  OpenCall take_call(const Fields& result) {
    auto call = std::ranges::find(open_calls_, result["id"].escaped(), &OpenCall::id);
    if (call == open_calls_.end())
      call = std::ranges::find(open_calls_, result["name"].escaped(), &OpenCall::name);
    if (call == open_calls_.end())
      throw Untranslatable("a functionResponse that answers no functionCall");
    const OpenCall taken = *call;
    open_calls_.erase(call);
    return taken;
  }

  Part read_result(JsonSpan item) {
    const Fields result(item, "functionResponse", "id name response parts scheduling");
    const OpenCall call = take_call(result);
    Part read{.kind = Part::Kind::result, .id = call.id, .name = call.name};
    JsonSpan value = result["response"];
    if (const Fields response(value); response.members.size() == 1) {
      read.failed = !is_unset(response["error"]);
      if (read.failed || response["output"]) value = response.members.front().value;
    }
    if (value.is_string()) {
      read.content.push_back({.text = value.escaped()});
    } else if (!value.raw().empty()) {
      read.content.push_back(
          {.text = JsonSpan(ask_.keep(json_string(readable(value.raw())))).escaped()});
    }
    for (const JsonSpan part : repeated(result["parts"])) {
      read.content.push_back(read_media(
          Fields(part, "functionResponse.parts[]", "inlineData fileData mediaResolution")));
    }
    return read;
  }

  std::string_view detail_;
  CanonicalRequest& ask_;
  std::deque<OpenCall> open_calls_;  // of the model's last turn, with no result yet
  std::int64_t calls_ = 0;
  std::string* joined_ = nullptr;  // the last part's text, once it is made of several
};

}  // namespace

std::string_view detail_of(JsonSpan media_resolution) {
  const std::string level = lower(media_resolution.escaped());
  if (level.ends_with("low")) return "low";
  return level.ends_with("high") ? "high" : "";
}

void read_contents(JsonSpan system, JsonSpan contents, std::string_view detail,
                   CanonicalRequest& ask) {
  ContentsReader reader(detail, ask);
  reader.read_system(system);
  for (const JsonSpan content : repeated(contents)) reader.read_content(content);
}

}  // namespace tokenpace::llm::gemini
