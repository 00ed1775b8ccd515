#include "llm/dialect/gemini/foreign_reasoning.h"

#include "base/base64.h"
#include "base/text.h"
#include "llm/dialect/arguments.h"
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/gemini.h"
#include "llm/dialect/signatures.h"

namespace tokenpace::llm::gemini {
namespace {

// It begins as any wrapped signature does.
constexpr std::string_view packed_start = "tokenpace thoughts ";

std::string with_member(JsonSpan object, std::string name, std::string json) {
  return with_members(scan_object(object.raw()), {{{std::move(name), std::move(json)}}});
}

// The parts that Gemini can take, as a list. Its own unsigned thoughts are only summaries, which it
// does not need back.
std::string native_parts(JsonSpan parts, bool& found) {
  std::string out;
  JsonWriter json(out);
  json.begin_array();
  for (const JsonSpan item : repeated(parts)) {
    const Fields part(item);
    const JsonSpan signature = part["thoughtSignature"];
    const bool foreign = is_wrapped_signature(signature.escaped());
    found = found || foreign;
    if (part["thought"].is_true() && (foreign || !signature)) continue;
    if (!foreign) {
      json.raw(item.raw());
    } else if (!part["text"].is("")) {
      json.raw(with_member(item, part.spelling_of("thoughtSignature"),
                           part["functionCall"] ? json_string(unsigned_call) : ""));
    }
  }
  json.end_array();
  return out;
}

std::optional<std::string> with_native_contents(const JsonObject& request) {
  bool found = false;
  std::string contents;
  JsonWriter json(contents);
  json.begin_array();
  for (const JsonSpan content : repeated(request["contents"])) {
    if (!content["role"].is("model")) {
      json.raw(content.raw());
    } else if (std::string parts = native_parts(content["parts"], found); parts != "[]") {
      json.raw(with_member(content, "parts", std::move(parts)));
    }
  }
  json.end_array();
  if (!found) return std::nullopt;
  return with_members(request, {{{"contents", std::move(contents)}}});
}

}  // namespace

std::string pack_reasoning(std::span<const Piece> thoughts) {
  std::string plain(packed_start);
  JsonWriter json(plain);
  json.begin_object().key("all").begin_array();
  for (const Piece& thought : thoughts) {
    put_text(json.begin_object(), "text", thought.text);
    put_text(json, "signature", thought.signature);
    json.end_object();
  }
  json.end_array().end_object();
  return to_base64(plain);
}

std::optional<std::vector<Part>> unpack_reasoning(JsonSpan signature, CanonicalRequest& ask) {
  if (!is_wrapped_signature(signature.escaped())) return std::nullopt;
  const std::string plain = from_base64(signature.text()).value_or("");
  if (!plain.starts_with(packed_start)) return std::nullopt;
  const std::string_view object = ask.keep(plain.substr(packed_start.size()));
  // Its strings go into a request as they are, and nothing has checked them yet.
  if (!is_sound_object(object) || !is_utf8(object)) return std::nullopt;
  std::vector<Part> thoughts;
  for (const JsonSpan thought : scan_object(object)["all"].items()) {
    thoughts.push_back({.kind = Part::Kind::thinking,
                        .text = thought["text"].escaped(),
                        .signature = thought["signature"].escaped()});
  }
  return thoughts;
}

std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool /*hosted*/) {
  if (!contains(body.text, wrapped_signature_start)) return std::nullopt;
  const JsonSpan counted = member_of(body, "generateContentRequest");
  if (!counted.is_object()) return with_native_contents(body);
  const auto inner = with_native_contents(scan_object(counted.raw()));
  if (!inner) return std::nullopt;
  return with_members(body, {{{Fields(body).spelling_of("generateContentRequest"), *inner}}});
}

}  // namespace tokenpace::llm::gemini
