// Writes a translated reply in OpenAI's Responses API.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/random.h"
#include "base/text.h"
#include "llm/dialect/arguments.h"
#include "llm/dialect/openai_responses/openai_responses.h"
#include "llm/dialect/openai_responses/tools.h"

namespace tokenpace::llm::openai_responses {
namespace {

// What the API calls one kind of output item and its parts.
struct ItemNames {
  std::string_view type, id_prefix;
  std::string_view text_events, text;        // less ".delta" or ".done"; the whole text's member
  std::string_view part_events, part_index;  // where the text is in a part of the item
};

constexpr ItemNames message_names{
    "message", "msg", "response.output_text", "text", "response.content_part", "content_index"};
// Clients show a summary and send it back. Most ignore a reasoning item's content.
constexpr ItemNames reasoning_names{"reasoning",
                                    "rs",
                                    "response.reasoning_summary_text",
                                    "text",
                                    "response.reasoning_summary_part",
                                    "summary_index"};
constexpr ItemNames function_names{"function_call", "fc", "response.function_call_arguments",
                                   "arguments"};
constexpr ItemNames custom_names{"custom_tool_call", "ctc", "response.custom_tool_call_input",
                                 "input"};

const ItemNames& names_for(const Piece& piece) {
  if (piece.kind == Piece::Kind::call) return piece.custom ? custom_names : function_names;
  return piece.kind == Piece::Kind::text ? message_names : reasoning_names;
}

struct OutputItem {
  Piece content;  // so far
  std::string id;
  std::int64_t index = 0;
  const BuiltInTool* built_in = nullptr;
  std::string_view status = "in_progress";
  std::string delta_start;  // each delta's event, up to its text

  [[nodiscard]] bool is_call() const { return content.kind == Piece::Kind::call; }
  [[nodiscard]] std::optional<std::string> arguments() const {
    const std::string text = JsonSpan('"' + content.text + '"').text();
    return is_sound_object(text) ? std::optional(on_one_line(trim(text))) : std::nullopt;
  }
};

void write_text_part(JsonWriter& json, const Piece& content) {
  const bool answer = content.kind == Piece::Kind::text;
  put_text(json.begin_object().text("type", answer ? "output_text" : "summary_text"), "text",
           content.text);
  if (answer) json.key("annotations").raw("[]").key("logprobs").raw("[]");
  json.end_object();
}

void write_output_item(JsonWriter& json, const OutputItem& item) {
  const Piece& content = item.content;
  const ItemNames& names = names_for(content);
  json.begin_object().text("id", item.id);
  if (item.built_in != nullptr) {
    json.text("type", fmt::format("{}_call", item.built_in->type)).text("status", item.status);
    put_text(json, "call_id", content.id);
    if (item.built_in->type == "tool_search") json.text("execution", "client");
    json.key(item.built_in->arguments).raw(item.arguments().value_or("{}"));
  } else if (item.is_call()) {
    put_text(json.text("type", names.type).text("status", item.status), "call_id", content.id);
    put_text(json, "name", content.name);
    if (!content.space.empty()) put_text(json, "namespace", content.space);
    put_text(json, names.text, content.text);
  } else {
    const bool answer = content.kind == Piece::Kind::text;
    json.text("type", names.type);
    // OpenAI refuses a reasoning item that comes back with a status.
    if (answer) json.text("status", item.status).text("role", "assistant");
    if (!content.signature.empty()) put_text(json, "encrypted_content", content.signature);
    json.key(answer ? "content" : "summary").begin_array();
    if (!content.text.empty()) write_text_part(json, content);
    json.end_array();
  }
  json.end_object();
}

void write_usage(JsonWriter& json, const ReplyFacts& facts) {
  json.begin_object().field("input_tokens", facts.input_tokens);
  json.key("input_tokens_details").begin_object();
  json.field("cached_tokens", facts.cached_tokens.value_or(0));
  json.field("cache_write_tokens", facts.cache_write_tokens.value_or(0)).end_object();
  json.field("output_tokens", facts.output_tokens).key("output_tokens_details").begin_object();
  json.field("reasoning_tokens", facts.reasoning_tokens.value_or(0)).end_object();
  json.field("total_tokens", facts.input_tokens.value_or(0) + facts.output_tokens.value_or(0));
  json.end_object();
}

// The SDKs' types require these in a response, whether or not the request had them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> required_echoes{
    {{"tools", "[]"}, {"tool_choice", R"("auto")"}, {"parallel_tool_calls", "true"}}};

bool is_cut_short(Finish finish) { return finish == Finish::length || finish == Finish::filtered; }

// A whole reply is a stream's last response, with none of its events.
class ResponseWriter final : public ReplyWriter {
 public:
  ResponseWriter(Envelope envelope, std::string& out) : envelope_(std::move(envelope)) {
    // Whoever has a stored response's id can continue it, so the target's own will not do.
    envelope_.id = fmt::format("{}{:016x}{:016x}", gateway_id_infix, fresh_seed(), fresh_seed());
    for (const char* type : {"response.created", "response.in_progress"})
      event(out, type, [&](JsonWriter& json) { write_response(json.key("response"), nullptr); });
  }

  void add(Piece piece, std::string& out) override {
    if (piece.kind != Piece::Kind::call && piece.text.empty() && piece.signature.empty()) return;
    OutputItem& item = item_for(piece, out);
    add_text(item, piece.text, out);
    if (piece.signature.empty()) return;
    item.content.signature = std::move(piece.signature);
    close_before_calls(out);
  }

  void end(const ReplyEnd& ending, std::string& out) override {
    const bool cut = is_cut_short(ending.finish);
    for (; closed_ < items_.size(); ++closed_) {
      OutputItem& item = items_[closed_];
      const bool takes_object = item.is_call() && !item.content.custom;
      if (takes_object && !cut && item.content.text.empty()) add_text(item, "{}", out);
      const bool whole = !cut || (takes_object && item.arguments());
      close(item, whole ? "completed" : "incomplete", out);
    }
    event(out, cut ? "response.incomplete" : "response.completed",
          [&](JsonWriter& json) { write_response(json.key("response"), &ending); });
    if (envelope_.stream) return;
    JsonWriter json(out);
    write_response(json, &ending);
  }

 private:
  OutputItem& item_for(const Piece& piece, std::string& out) {
    if (piece.kind == Piece::Kind::call) {
      if (const auto found = calls_.find(piece.call); found != calls_.end())
        return items_[found->second];
    } else if (!items_.empty() && items_.back().content.kind == piece.kind &&
               items_.back().content.signature.empty()) {
      return items_.back();
    }
    close_before_calls(out);
    if (piece.kind == Piece::Kind::call) calls_[piece.call] = items_.size();
    const auto index = static_cast<std::int64_t>(items_.size());
    OutputItem& item = items_.emplace_back(OutputItem{
        .content = piece,
        .id = fmt::format("{}{}_{}", names_for(piece).id_prefix, envelope_.id, index),
        .index = index,
        .built_in = piece.space == built_in_space ? built_in_tool(piece.name) : nullptr});
    item.content.text.clear();
    // A built-in tool's call has no valid form without its arguments.
    if (item.built_in == nullptr) item_event(out, "response.output_item.added", item);
    return item;
  }

  void add_text(OutputItem& item, std::string_view text, std::string& out) {
    if (text.empty()) return;
    if (envelope_.stream && item.built_in == nullptr) {
      if (item.content.text.empty()) begin_text(item, out);
      const fmt::format_int number(sequence_++);
      out.append(item.delta_start).append(text).append(R"(","sequence_number":)");
      out.append(number.data(), number.size()).append("}\n\n");
    }
    item.content.text += text;
  }

  void begin_text(OutputItem& item, std::string& out) {
    if (!item.is_call()) part_event(out, ".added", item);
    JsonWriter json =
        begin_event(item.delta_start, fmt::format("{}.delta", names_for(item.content).text_events));
    write_place(json, item);
    if (item.content.kind == Piece::Kind::text) json.key("logprobs").raw("[]");
    json.key("delta").raw("\"");
  }

  // More of a call may come at any time, so it stays open to the end. So does all that follows it,
  // since clients keep items in the order in which they are done.
  void close_before_calls(std::string& out) {
    for (; closed_ < items_.size() && !items_[closed_].is_call(); ++closed_)
      close(items_[closed_], "completed", out);
  }

  void close(OutputItem& item, std::string_view status, std::string& out) {
    const ItemNames& names = names_for(item.content);
    if (item.built_in != nullptr) {
      item_event(out, "response.output_item.added", item);
    } else if (item.is_call() || !item.content.text.empty()) {
      event(out, fmt::format("{}.done", names.text_events), [&](JsonWriter& json) {
        write_place(json, item);
        put_text(json, names.text, item.content.text);
        if (item.is_call()) put_text(json, "name", item.content.name);
        if (item.content.kind == Piece::Kind::text) json.key("logprobs").raw("[]");
      });
      if (!item.is_call()) part_event(out, ".done", item);
    }
    item.status = status;
    item_event(out, "response.output_item.done", item);
  }

  static JsonWriter begin_event(std::string& out, std::string_view type) {
    JsonWriter json(out.append("event: ").append(type).append("\ndata: "));
    json.begin_object().text("type", type);
    return json;
  }

  static void write_place(JsonWriter& json, const OutputItem& item) {
    json.text("item_id", item.id).field("output_index", item.index);
    if (!item.is_call()) json.key(names_for(item.content).part_index).raw("0");
  }

  void event(std::string& out, std::string_view type, const auto& write_rest) {
    if (!envelope_.stream) return;
    JsonWriter json = begin_event(out, type);
    write_rest(json);
    json.field("sequence_number", sequence_++).end_object();
    out += "\n\n";
  }

  void item_event(std::string& out, std::string_view type, const OutputItem& item) {
    event(out, type, [&](JsonWriter& json) {
      write_output_item(json.field("output_index", item.index).key("item"), item);
    });
  }

  void part_event(std::string& out, std::string_view suffix, const OutputItem& item) {
    event(out, fmt::format("{}{}", names_for(item.content).part_events, suffix),
          [&](JsonWriter& json) {
            write_place(json, item);
            write_text_part(json.key("part"), item.content);
          });
  }

  // `ending` is null while the reply is in progress.
  void write_response(JsonWriter& json, const ReplyEnd* ending) const {
    const bool cut = ending != nullptr && is_cut_short(ending->finish);
    const std::string_view last_status = cut ? "incomplete" : "completed";
    json.begin_object().text("id", "resp" + envelope_.id).text("object", "response");
    json.field("created_at", envelope_.created).text("model", envelope_.model);
    json.text("status", ending == nullptr ? "in_progress" : last_status);
    json.key("error").value({}).key("incomplete_details");
    if (cut) {
      const bool capped = ending->finish == Finish::length;
      json.begin_object().text("reason", capped ? "max_output_tokens" : "content_filter");
      json.end_object();
    } else {
      json.value({});
    }
    json.key("output").begin_array();
    for (const OutputItem& item : items_) write_output_item(json, item);
    json.end_array().key("usage");
    if (ending != nullptr && ending->facts.input_tokens && ending->facts.output_tokens) {
      write_usage(json, ending->facts);
    } else {
      json.value({});
    }
    const JsonObject echoes = scan_object(envelope_.echoes);
    for (const auto& [name, value] : echoes.members) put_json(json, name.escaped(), value);
    for (const auto& [name, usual] : required_echoes) {
      if (!echoes[name]) json.key(name).raw(usual);
    }
    json.end_object();
  }

  Envelope envelope_;  // its id is what follows the prefix in the response's and its items'
  std::vector<OutputItem> items_;
  std::map<std::int64_t, std::size_t> calls_;  // each one's item
  std::size_t closed_ = 0;                     // items, from the first
  std::int64_t sequence_ = 0;
};

}  // namespace

std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out) {
  return std::make_unique<ResponseWriter>(envelope, out);
}

}  // namespace tokenpace::llm::openai_responses
