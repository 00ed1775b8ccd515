// Takes another model's reasoning out of a request for Anthropic, which refuses what it did not
// sign.
#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/signatures.h"

namespace tokenpace::llm::anthropic {
namespace {

// Moves past the next `word` and any space. A word in quotes cannot be inside a JSON string.
bool skip_past(std::string_view& text, std::string_view word) {
  const void* found = memmem(text.data(), text.size(), word.data(), word.size());
  if (found == nullptr) return false;
  text = trim(text.substr(static_cast<const char*>(found) - text.data() + word.size()));
  return true;
}

// Every relayed request comes here, so the text is searched before any of it is parsed.
bool may_need_cleaning(const JsonObject& body, bool hosted) {
  const std::string_view messages = body["messages"].raw();
  if (messages.empty()) return false;
  std::int64_t blocks = 0;
  for (std::string_view rest = messages; skip_past(rest, R"("thinking")");)
    blocks += rest.starts_with(':') ? 0 : 1;
  if (std::string_view rest = messages; blocks == 0)
    return hosted && body["thinking"]["budget_tokens"] && skip_past(rest, R"("tool_result")");
  for (std::string_view rest = messages; skip_past(rest, R"("signature")");) {
    if (!rest.starts_with(':')) continue;
    rest = trim(rest.substr(1));
    if (!rest.starts_with('"') || rest.starts_with(R"("")")) continue;
    if (is_wrapped_signature(rest.substr(1))) return true;
    --blocks;
  }
  return hosted && blocks > 0;
}

std::string list_of_json(std::span<const std::string> items) {
  return "[" + join(items, ",") + "]";
}

class Cleaner {
 public:
  explicit Cleaner(bool hosted) : hosted_(hosted) {}

  void read(JsonSpan message) {
    const JsonObject object = scan_object(message.raw());
    const std::vector<JsonSpan> blocks = object["content"].items();
    std::vector<std::string> kept;
    bool answers_a_call = false;
    for (const JsonSpan block : blocks) {
      const JsonSpan type = block["type"];
      if (type.is("thinking") && is_foreign(block["signature"].escaped())) continue;
      kept.emplace_back(block.raw());
      answers_a_call = answers_a_call || type.is("tool_result");
      has_thought_ = has_thought_ || type.is("thinking") || type.is("redacted_thinking");
    }
    if (object["role"].is("user")) {
      in_loop_ = answers_a_call;
      has_thought_ = has_thought_ && in_loop_;
    }
    changed = changed || kept.size() < blocks.size();
    if (kept.size() == blocks.size()) {
      messages.emplace_back(message.raw());
    } else if (!kept.empty()) {
      messages.push_back(
          with_members(object, std::array{BodyField{"content", list_of_json(kept)}}));
    }
  }

  [[nodiscard]] bool in_loop_without_thinking() const { return in_loop_ && !has_thought_; }

  std::vector<std::string> messages;
  bool changed = false;

 private:
  [[nodiscard]] bool is_foreign(std::string_view signature) const {
    return signature.empty() ? hosted_ : is_wrapped_signature(signature);
  }

  bool hosted_, in_loop_ = false, has_thought_ = false;
};

// An edit that clears thinking is refused where thinking is off.
void turn_thinking_off(BodyEdits& edits) {
  edits.replace("thinking", R"({"type":"disabled"})");
  const JsonSpan asked = edits.body["context_management"]["edits"];
  if (!asked) return;
  std::vector<std::string> kept;
  for (const JsonSpan edit : asked.items()) {
    if (!edit["type"].escaped().starts_with("clear_thinking")) kept.emplace_back(edit.raw());
  }
  edits.set("context_management", R"({"edits":)" + list_of_json(kept) + "}");
}

}  // namespace

std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool hosted) {
  // A proxy of the user's own may stand in front of Anthropic.
  hosted = hosted || contains(body["model"].escaped(), "claude");
  if (!may_need_cleaning(body, hosted)) return std::nullopt;
  Cleaner cleaner(hosted);
  for (const JsonSpan message : body["messages"].items()) cleaner.read(message);
  BodyEdits edits(body);
  if (cleaner.changed) edits.replace("messages", list_of_json(cleaner.messages));
  // With a budget, a tool loop must have begun with Anthropic's own thinking.
  if (hosted && body["thinking"]["budget_tokens"] && cleaner.in_loop_without_thinking())
    turn_thinking_off(edits);
  return edits.empty() ? std::nullopt : std::optional(edits.apply());
}

}  // namespace tokenpace::llm::anthropic
