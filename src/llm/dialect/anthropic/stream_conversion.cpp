// Anthropic's messages, between their whole and their streamed form.

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/json_writer.h"
#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/merged_object.h"

namespace tokenpace::llm::anthropic {
namespace {

void append_event(std::string& out, std::string_view type, std::string_view members) {
  out += fmt::format("event: {0}\ndata: {{\"type\":\"{0}\"{1}}}\n\n", type, on_one_line(members));
}

// A block of any other type, such as redacted thinking, comes whole in its first event.
void append_block(std::string& out, std::size_t index, JsonSpan block) {
  MergedObject start(block);
  std::vector<std::string> deltas;
  const auto add = [&](std::string_view type, std::string_view name, std::string_view json) {
    deltas.push_back(fmt::format(R"({{"type":"{}_delta","{}":{}}})", type, name, json));
  };
  const auto stream_text = [&](const std::string& name) {
    if (!block[name].is_string()) return;
    start.set(name, R"("")");
    if (!block[name].is("")) add(name, name, block[name].raw());
  };
  const JsonSpan type = block["type"];
  if (type.is("text")) {
    for (const JsonSpan citation : block["citations"].items()) {
      start.set("citations", "[]");
      add("citations", "citation", citation.raw());
    }
    stream_text("text");
  } else if (type.is("thinking")) {
    stream_text("thinking");
    stream_text("signature");
  } else if ((type.is("tool_use") || type.is("server_tool_use")) && block["input"].is_object()) {
    start.set("input", "{}");
    add("input_json", "partial_json", json_string(block["input"].raw()));
  }
  const std::string place = fmt::format(R"(,"index":{})", index);
  append_event(out, "content_block_start", place + R"(,"content_block":)" + start.json());
  for (const std::string& delta : deltas)
    append_event(out, "content_block_delta", fmt::format(R"({},"delta":{})", place, delta));
  append_event(out, "content_block_stop", place);
}

class StreamedMessage {
 public:
  bool read(const JsonObject& event) {
    const JsonSpan type = event["type"];
    if (type.is("message_start")) {
      message_.overlay(event["message"]);
      usage_.overlay(event["message"]["usage"]);
      return event["message"]["content"].items().empty();
    }
    if (type.is("content_block_start")) {
      blocks_.push_back({.members = MergedObject(event["content_block"])});
      return event["index"].count() == std::ssize(blocks_) - 1;
    }
    if (type.is("content_block_delta")) {
      const auto index = static_cast<std::size_t>(event["index"].count().value_or(-1));
      return index < blocks_.size() && read_delta(blocks_[index], event["delta"]);
    }
    if (type.is("message_delta") || type.is("message_stop")) {
      message_.overlay(event["delta"]);
      usage_.overlay(event["usage"]);
      for (const auto& [name, value] : event.members) {
        if (!name.is("type") && !name.is("delta") && !name.is("usage"))
          message_.set(name.text(), value.raw());
      }
      return true;
    }
    return type.is("content_block_stop") || type.is("ping");
  }

  std::optional<std::string> json() {
    std::vector<std::string> content;
    for (Block& block : blocks_) {
      // A tool's input may have been cut off by max_tokens.
      if (const std::string input = block.input["json"].text(); !input.empty()) {
        if (!scan_object(input)) return std::nullopt;
        block.members.set("input", trim(input));
      }
      content.push_back(block.members.json());
    }
    if (usage_["output_tokens"]) message_.set("usage", usage_.json());
    return message_.set("content", "[" + join(content, ",") + "]").json();
  }

 private:
  struct Block {
    MergedObject members, input;
  };

  static bool read_delta(Block& block, JsonSpan delta) {
    if (delta.members().size() != 2) return false;
    const JsonSpan type = delta["type"];
    if (type.is("text_delta") && delta["text"]) return block.members.append("text", delta["text"]);
    if (type.is("thinking_delta") && delta["thinking"])
      return block.members.append("thinking", delta["thinking"]);
    if (type.is("signature_delta") && delta["signature"])
      return block.members.set_once("signature", delta["signature"]);
    if (type.is("input_json_delta")) return block.input.append("json", delta["partial_json"]);
    const std::string citations = fmt::format("[{}]", delta["citation"].raw());
    return type.is("citations_delta") && block.members.append("citations", JsonSpan(citations));
  }

  MergedObject message_, usage_;
  std::vector<Block> blocks_;
};

}  // namespace

std::optional<std::string> as_stream(JsonSpan reply, bool /*with_usage*/) {
  if (!reply["content"].is_array() || !reply["usage"].is_object()) return std::nullopt;
  MergedObject start(reply);
  MergedObject ending;
  for (const char* name : {"stop_reason", "stop_sequence", "stop_details"}) {
    if (reply[name].raw().empty()) continue;
    start.set(name, "null");
    ending.set(name, reply[name].raw());
  }
  // Some clients add the first event's count to the last one's.
  start.set("usage", MergedObject(reply["usage"]).set("output_tokens", "0").json());
  std::string out;
  append_event(out, "message_start", R"(,"message":)" + start.set("content", "[]").json());
  std::size_t index = 0;
  for (const JsonSpan block : reply["content"].items()) append_block(out, index++, block);
  append_event(out, "message_delta",
               fmt::format(R"(,"delta":{},"usage":{})", ending.json(), reply["usage"].raw()));
  append_event(out, "message_stop", "");
  return out;
}

std::optional<std::string> as_whole(std::span<const std::string> events) {
  StreamedMessage message;
  const bool understood = std::ranges::all_of(
      events, [&](const std::string& event) { return message.read(scan_object(event)); });
  return understood ? message.json() : std::nullopt;
}

}  // namespace tokenpace::llm::anthropic
