// Reads a reply in OpenAI's Responses API into pieces, for translation.
#include <map>

#include "base/text.h"
#include "llm/dialect/openai_responses/openai_responses.h"

namespace tokenpace::llm::openai_responses {
namespace {

constexpr std::string_view paragraph_break = R"("\n\n")";

class ResponseReader final : public PieceReader {
  // What has been passed on of an output item.
  struct Progress {
    std::optional<std::int64_t> call;
    bool has_text = false, done = false;
  };

  void read_event(const JsonObject& event) override {
    const JsonSpan type = event["type"];
    if (type.is("response.output_text.delta") || type.is("response.refusal.delta")) {
      if (type.is("response.refusal.delta")) note_refusal();
      add_delta(Piece::Kind::text, event);
    } else if (type.is("response.reasoning_summary_text.delta") ||
               type.is("response.reasoning_text.delta")) {
      add_delta(Piece::Kind::thinking, event);
    } else if (type.is("response.function_call_arguments.delta")) {
      add_delta(Piece::Kind::call, event);
    } else if (type.is("response.reasoning_summary_part.added")) {
      if (event["summary_index"].count() > 0)
        add_text(Piece::Kind::thinking, JsonSpan(paragraph_break));
    } else if (type.is("response.output_item.added")) {
      const JsonObject item = scanned(event["item"]);
      begin_item(item, new_item(id_of(item), event["output_index"]));
    } else if (type.is("response.output_item.done")) {
      const JsonObject item = scanned(event["item"]);
      end_item(item, progress_of(id_of(item), event["output_index"]));
    } else if (type.is("response.audio.delta")) {
      throw Untranslatable("sound");
    } else if (type.is("response.completed") || type.is("response.incomplete") || !type) {
      if (event["status"].is("queued") || event["status"].is("in_progress"))
        refuse_kind("an unfinished response, with the status", event["status"]);
      read_output(type ? event["response"]["output"] : event["output"]);
    }
  }

  // The last event repeats the items, which is all that there is of them in a whole reply.
  void read_output(JsonSpan output) {
    const bool streamed = !items_.empty();
    std::size_t index = 0;
    for (const JsonSpan each : output.items()) {
      const JsonObject item = scanned(each);
      const std::string place = std::to_string(index++);
      if (!streamed) {
        end_item(item, items_.emplace_back());
      } else if (Progress* progress = find(id_of(item), JsonSpan(place))) {
        end_item(item, *progress);
      }
    }
  }

  void add_delta(Piece::Kind kind, const JsonObject& event) {
    const JsonSpan delta = event["delta"];
    if (delta.escaped().empty()) return;
    Progress& progress = progress_of(event["item_id"], event["output_index"]);
    if (kind != Piece::Kind::call) {
      add_text(kind, delta);
    } else if (progress.call) {
      continue_call(*progress.call, delta);
    } else {
      return;
    }
    progress.has_text = true;
  }

  void begin_item(const JsonObject& item, Progress& progress) {
    const JsonSpan type = item["type"];
    if (type.is("function_call") && !progress.call) {
      progress = {.call = calls()};
      begin_call(item["call_id"], item["name"], {});
    }
    // Any other item comes of a tool that the provider ran, and a message gives its outcome.
    if (is_one_of(type.escaped(),
                  {"image_generation_call", "custom_tool_call", "computer_call", "apply_patch_call",
                   "local_shell_call", "shell_call", "mcp_approval_request"}))
      refuse_kind("an item of type", type);
  }

  void end_item(const JsonObject& item, Progress& progress) {
    if (progress.done) return;
    begin_item(item, progress);
    progress.done = true;
    const bool reasoning = item["type"].is("reasoning");
    if (!progress.has_text && progress.call) {
      const JsonSpan arguments = item["arguments"];
      continue_call(*progress.call, arguments && !arguments.is("") ? arguments : JsonSpan("{}"));
    } else if (!progress.has_text && reasoning) {
      add_reasoning(item[item["content"].items().empty() ? "summary" : "content"]);
    } else if (!progress.has_text && item["type"].is("message")) {
      for (const JsonSpan part : item["content"].items()) {
        const bool refusal = part["type"].is("refusal");
        if (refusal) note_refusal();
        add_text(Piece::Kind::text, part[refusal ? "refusal" : "text"]);
      }
    }
    if (reasoning) add_text(Piece::Kind::thinking, {}, item["encrypted_content"]);
  }

  void add_reasoning(JsonSpan parts) {
    JsonSpan separator;
    for (const JsonSpan part : parts.items()) {
      add_text(Piece::Kind::thinking, std::exchange(separator, JsonSpan(paragraph_break)));
      add_text(Piece::Kind::thinking, part["text"]);
    }
  }

  static JsonSpan id_of(const JsonObject& item) { return item[item["id"] ? "id" : "call_id"]; }

  // Some servers give no index, and some proxies change an item's id from event to event.
  Progress* find(JsonSpan id, JsonSpan index) {
    for (const JsonSpan key : {id, index}) {
      if (const auto found = by_key_.find(key.raw()); found != by_key_.end())
        return &items_[found->second];
    }
    return id || index || items_.empty() ? nullptr : &items_.back();
  }

  Progress& new_item(JsonSpan id, JsonSpan index) {
    for (const JsonSpan key : {id, index}) {
      if (key) by_key_[std::string(key.raw())] = items_.size();
    }
    return items_.emplace_back();
  }

  Progress& progress_of(JsonSpan id, JsonSpan index) {
    Progress* known = find(id, index);
    return known != nullptr ? *known : new_item(id, index);
  }

  std::vector<Progress> items_;
  std::map<std::string, std::size_t, std::less<>> by_key_;  // an id or an index, as JSON
};

}  // namespace

std::unique_ptr<PieceReader> reply_reader() { return std::make_unique<ResponseReader>(); }

}  // namespace tokenpace::llm::openai_responses
