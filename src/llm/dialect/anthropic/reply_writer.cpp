// Writes a translated reply in Anthropic's Messages API.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/arguments.h"

namespace tokenpace::llm::anthropic {
namespace {

using PieceKind = Piece::Kind;

void write_reason(JsonWriter& json, Finish finish) {
  json.text("stop_reason", std::array{"end_turn", "max_tokens", "tool_use", "refusal"}.at(
                               static_cast<std::size_t>(finish)));
  json.key("stop_sequence").value({});
}

// Anthropic's input leaves out what a cache read or wrote.
void write_usage(JsonWriter& json, const ReplyEnd& ending) {
  const ReplyFacts& facts = ending.facts;
  const std::int64_t input = facts.input_tokens.value_or(ending.estimate.input);
  const std::int64_t read = std::min(facts.cached_tokens.value_or(0), input);
  const std::int64_t written = std::min(facts.cache_write_tokens.value_or(0), input - read);
  json.key("usage").begin_object().field("input_tokens", input - read - written);
  if (facts.cached_tokens) json.field("cache_read_input_tokens", read);
  if (facts.cache_write_tokens) json.field("cache_creation_input_tokens", written);
  json.field("output_tokens", facts.output_tokens.value_or(ending.estimate.output));
  if (facts.reasoning_tokens)
    json.key("output_tokens_details")
        .begin_object()
        .field("thinking_tokens", facts.reasoning_tokens)
        .end_object();
  json.end_object();
}

std::string unescaped_arguments(const std::string& text) {
  return JsonSpan('"' + text + '"').text();
}

// An SDK would make a call of whatever part of them it could parse.
void require_whole_arguments(const std::string& text) {
  if (!text.empty() && !is_sound_object(unescaped_arguments(text)))
    throw Untranslatable("a call whose arguments are not a JSON object");
}

void write_block(JsonWriter& json, const Piece& block) {
  json.begin_object();
  if (block.kind == PieceKind::call) {
    put_text(json.text("type", "tool_use"), "id", block.id);
    put_text(json, "name", block.name);
    // Arguments that the token cap cut short are not a valid object; the stop reason says so.
    const std::string input = unescaped_arguments(block.text);
    json.key("input").raw(is_sound_object(input) ? trim(input) : "{}");
  } else if (block.kind == PieceKind::text) {
    put_text(json.text("type", "text"), "text", block.text);
  } else {
    put_text(json.text("type", "thinking"), "thinking", block.text);
    put_text(json, "signature", block.signature);
  }
  json.end_object();
}

void begin_message(JsonWriter& json, const Envelope& envelope) {
  json.begin_object().text("id", envelope.id).text("type", "message").text("role", "assistant");
  json.text("model", envelope.model).key("content").begin_array();
}

void event(std::string& out, std::string_view type, const auto& write_rest) {
  JsonWriter json(out.append("event: ").append(type).append("\ndata: "));
  write_rest(json.begin_object().text("type", type));
  json.end_object();
  out += "\n\n";
}

// Blocks cannot overlap, and parallel calls may. So all else waits while a call is open, until its
// arguments are a whole object.
class StreamWriter final : public ReplyWriter {
 public:
  StreamWriter(const Envelope& envelope, std::string& out) {
    event(out, "message_start", [&](JsonWriter& json) {
      begin_message(json.key("message"), envelope);
      json.end_array().key("stop_reason").value({}).key("stop_sequence").value({});
      json.key("usage").raw(R"({"input_tokens":0,"output_tokens":0})").end_object();
    });
  }

  void add(Piece piece, std::string& out) override {
    const bool is_call = piece.kind == PieceKind::call;
    const bool in_call = open_ == PieceKind::call;
    if (is_call && in_call && piece.call == call_) {
      write_delta(piece, out);
    } else if (is_call && piece.id.empty() && !is_waiting(piece.call)) {
      return;  // space after a whole object
    } else if (in_call) {
      gather(waiting_, std::move(piece));
    } else {
      write(piece, out);
    }
    while (!waiting_.empty() && (open_ != PieceKind::call || call_is_whole())) {
      write(waiting_.front(), out);
      waiting_.erase(waiting_.begin());
    }
  }

  void end(const ReplyEnd& ending, std::string& out) override {
    cut_short_ = ending.finish != Finish::calls;
    for (const Piece& block : waiting_) write(block, out);
    close(out);
    event(out, "message_delta", [&](JsonWriter& json) {
      write_reason(json.key("delta").begin_object(), ending.finish);
      write_usage(json.end_object(), ending);
    });
    event(out, "message_stop", [](JsonWriter& /*json*/) {});
  }

 private:
  [[nodiscard]] bool is_waiting(std::int64_t call) const {
    return std::ranges::any_of(waiting_, [&](const Piece& each) {
      return each.kind == PieceKind::call && each.call == call;
    });
  }

  bool call_is_whole() {
    return std::exchange(may_be_whole_, false) && scan_object(unescaped_arguments(arguments_));
  }

  void close(std::string& out) {
    if (open_ == PieceKind::call && !cut_short_) require_whole_arguments(arguments_);
    if (std::exchange(open_, std::nullopt))
      event(out, "content_block_stop", [&](JsonWriter& json) { json.field("index", index_++); });
  }

  void open(const Piece& piece, std::string& out) {
    close(out);
    open_ = piece.kind;
    call_ = piece.call;
    arguments_.clear();
    event(out, "content_block_start", [&](JsonWriter& json) {
      write_block(json.field("index", index_).key("content_block"),
                  {.kind = piece.kind, .id = piece.id, .name = piece.name});
    });
    delta_start_ = fmt::format(
        "event: content_block_delta\n"
        R"(data: {{"type":"content_block_delta","index":{},"delta":{{"type":)",
        index_);
  }

  void write(const Piece& piece, std::string& out) {
    if (open_ != piece.kind || piece.kind == PieceKind::call) open(piece, out);
    write_delta(piece, out);
    if (piece.kind != PieceKind::thinking || piece.signature.empty()) return;
    append_delta(R"("signature_delta","signature":")", piece.signature, out);
    close(out);
  }

  void write_delta(const Piece& piece, std::string& out) {
    if (piece.text.empty()) return;
    if (piece.kind == PieceKind::text) {
      append_delta(R"("text_delta","text":")", piece.text, out);
    } else if (piece.kind == PieceKind::call) {
      append_delta(R"("input_json_delta","partial_json":")", piece.text, out);
      arguments_ += piece.text;
      may_be_whole_ = may_be_whole_ || contains(piece.text, "}");
    } else {
      append_delta(R"("thinking_delta","thinking":")", piece.text, out);
    }
  }

  void append_delta(std::string_view names, std::string_view text, std::string& out) const {
    out.append(delta_start_).append(names).append(text).append("\"}}\n\n");
  }

  std::optional<PieceKind> open_;
  std::int64_t index_ = 0, call_ = 0;
  std::string delta_start_, arguments_;  // of the open block
  bool may_be_whole_ = false;            // a closing brace has come since the last look
  bool cut_short_ = false;
  std::vector<Piece> waiting_;
};

class WholeWriter final : public ReplyWriter {
 public:
  explicit WholeWriter(Envelope envelope) : envelope_(std::move(envelope)) {}

  void add(Piece piece, std::string& /*out*/) override { gather(blocks_, std::move(piece)); }

  void end(const ReplyEnd& ending, std::string& out) override {
    for (const Piece& block : blocks_) {
      if (block.kind == PieceKind::call && ending.finish == Finish::calls)
        require_whole_arguments(block.text);
    }
    JsonWriter json(out);
    begin_message(json, envelope_);
    for (const Piece& block : blocks_) write_block(json, block);
    write_reason(json.end_array(), ending.finish);
    write_usage(json, ending);
    json.end_object();
  }

 private:
  Envelope envelope_;
  std::vector<Piece> blocks_;
};

}  // namespace

std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out) {
  if (envelope.stream) return std::make_unique<StreamWriter>(envelope, out);
  return std::make_unique<WholeWriter>(envelope);
}

}  // namespace tokenpace::llm::anthropic
