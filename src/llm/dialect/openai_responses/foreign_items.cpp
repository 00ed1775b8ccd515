// Takes out of a request what the gateway made from another API's replies, and OpenAI would refuse.
#include <array>

#include "base/text.h"
#include "llm/dialect/openai_responses/openai_responses.h"
#include "llm/dialect/signatures.h"

namespace tokenpace::llm::openai_responses {

// Engines refuse encrypted reasoning too, so they get the same.
std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool /*hosted*/) {
  const JsonSpan input = body["input"];
  // Some clients send items back without their ids, and some without their signatures. The
  // search starts at a capital, since it stops at each occurrence of its first letter.
  if (!input.is_array() ||
      !contains_any(input.raw(), {gateway_id_infix, wrapped_signature_start.substr(1)}))
    return std::nullopt;
  bool changed = false;
  std::string items;
  JsonWriter json(items);
  json.begin_array();
  for (const JsonSpan each : input.items()) {
    const JsonObject item = scanned(each);
    // A reference is nothing without its id, so the target is left to refuse it.
    const bool is_reference = item["type"] ? item["type"].is("item_reference") : !item["role"];
    const bool has_our_id = !is_reference && contains(item["id"].escaped(), gateway_id_infix);
    if (item["type"].is("reasoning") &&
        (has_our_id || is_wrapped_signature(item["encrypted_content"].escaped()))) {
      changed = true;
    } else if (has_our_id) {
      changed = true;
      json.raw(with_members(item, std::array{BodyField{"id", ""}}));
    } else {
      json.raw(each.raw());
    }
  }
  json.end_array();
  if (!changed) return std::nullopt;
  return with_members(body, std::array{BodyField{"input", std::move(items)}});
}

}  // namespace tokenpace::llm::openai_responses
