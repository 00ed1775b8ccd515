// Takes the signatures that the gateway added to a message out of a request for a provider, which
// may refuse members that it does not know.
#include <cstring>

#include "base/text.h"
#include "llm/dialect/openai_chat/openai_chat.h"
#include "llm/dialect/signatures.h"

namespace tokenpace::llm::openai_chat {
namespace {

// Much faster than a string_view's search, where the first character is a common one.
bool holds(std::string_view text, std::string_view word) {
  return memmem(text.data(), text.size(), word.data(), word.size()) != nullptr;
}

// Gemini's own servers, and proxies in front of Gemini or Claude, want that model's back.
std::string without_signatures(JsonSpan message, std::string_view model) {
  const JsonObject object = scan_object(message.raw());
  std::vector<BodyField> changes;
  if (const JsonSpan blocks = object["thinking_blocks"];
      blocks && (!contains(model, "claude") || contains(blocks.raw(), wrapped_signature_start)))
    changes.push_back({"thinking_blocks", ""});
  bool has_changed_a_call = false;
  std::vector<std::string> calls;
  for (const JsonSpan call : object["tool_calls"].items()) {
    calls.emplace_back(call.raw());
    if (!call["extra_content"]["google"] || contains(model, "gemini")) continue;
    calls.back() =
        with_members(scan_object(call.raw()), std::array{BodyField{"extra_content", ""}});
    has_changed_a_call = true;
  }
  if (has_changed_a_call) changes.push_back({"tool_calls", "[" + join(calls, ",") + "]"});
  if (changes.empty()) return std::string(message.raw());
  // DeepSeek refuses a tool loop without it.
  if (!contains(model, "deepseek")) changes.push_back({"reasoning_content", ""});
  return with_members(object, changes);
}

}  // namespace

std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool hosted) {
  if (!hosted) return std::nullopt;
  const JsonSpan list = body["messages"];
  if (!list ||
      (!holds(list.raw(), R"("thinking_blocks")") && !holds(list.raw(), R"("extra_content")")))
    return std::nullopt;
  const std::string model = lower(body["model"].text());
  std::vector<std::string> messages;
  bool changed = false;
  for (const JsonSpan message : list.items()) {
    messages.push_back(without_signatures(message, model));
    changed = changed || messages.back() != message.raw();
  }
  if (!changed) return std::nullopt;
  return with_members(body, std::array{BodyField{"messages", "[" + join(messages, ",") + "]"}});
}

}  // namespace tokenpace::llm::openai_chat
