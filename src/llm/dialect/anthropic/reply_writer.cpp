// Writes a translated reply in Anthropic's Messages API.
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

// `text` is all of it in a whole reply, and nothing at the start of a streamed block.
void write_block(JsonWriter& json, const Piece& block, const std::string& text) {
  json.begin_object();
  if (block.kind == PieceKind::call) {
    put_text(json.text("type", "tool_use"), "id", block.id);
    put_text(json, "name", block.name);
    // Arguments that the token cap cut short are not a valid object; the stop reason says so.
    const std::string input = JsonSpan('"' + text + '"').text();
    json.key("input").raw(is_sound_object(input) ? trim(input) : "{}");
  } else if (block.kind == PieceKind::text) {
    put_text(json.text("type", "text"), "text", text);
  } else {
    put_text(json.text("type", "thinking").text("signature", ""), "thinking", text);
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

// Blocks cannot overlap, and parallel calls may: once a call is open, all else waits for the end.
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
    if (open_ == PieceKind::call && (piece.kind != PieceKind::call || piece.call > 0)) {
      gather(waiting_, std::move(piece));
      return;
    }
    if (open_ != piece.kind) open(piece, out);
    write_delta(piece, out);
  }

  void end(const ReplyEnd& ending, std::string& out) override {
    for (const Piece& block : waiting_) {
      open(block, out);
      write_delta(block, out);
    }
    close(out);
    event(out, "message_delta", [&](JsonWriter& json) {
      write_reason(json.key("delta").begin_object(), ending.finish);
      write_usage(json.end_object(), ending);
    });
    event(out, "message_stop", [](JsonWriter& /*json*/) {});
  }

 private:
  void close(std::string& out) {
    if (open_)
      event(out, "content_block_stop", [&](JsonWriter& json) { json.field("index", index_++); });
  }

  void open(const Piece& piece, std::string& out) {
    close(out);
    open_ = piece.kind;
    event(out, "content_block_start", [&](JsonWriter& json) {
      write_block(json.field("index", index_).key("content_block"), piece, "");
    });
  }

  void write_delta(const Piece& piece, std::string& out) const {
    if (piece.text.empty()) return;
    event(out, "content_block_delta", [&](JsonWriter& json) {
      json.field("index", index_).key("delta").begin_object();
      if (piece.kind == PieceKind::call) {
        put_text(json.text("type", "input_json_delta"), "partial_json", piece.text);
      } else {
        const std::string name = piece.kind == PieceKind::text ? "text" : "thinking";
        put_text(json.text("type", name + "_delta"), name, piece.text);
      }
      json.end_object();
    });
  }

  std::optional<PieceKind> open_;
  std::int64_t index_ = 0;
  std::vector<Piece> waiting_;
};

class WholeWriter final : public ReplyWriter {
 public:
  explicit WholeWriter(Envelope envelope) : envelope_(std::move(envelope)) {}

  void add(Piece piece, std::string& /*out*/) override { gather(blocks_, std::move(piece)); }

  void end(const ReplyEnd& ending, std::string& out) override {
    JsonWriter json(out);
    begin_message(json, envelope_);
    for (const Piece& block : blocks_) write_block(json, block, block.text);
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
