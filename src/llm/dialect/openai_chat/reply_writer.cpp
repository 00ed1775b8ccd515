// Writes a translated reply in OpenAI's chat API.
#include <algorithm>
#include <array>

#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

using PieceKind = Piece::Kind;

// A client that offers `functions`, the forerunner of `tools`, reads one call, in function_call.
bool takes_function_call(const Envelope& envelope) {
  return !JsonSpan(envelope.echoes)["functions"].items().empty();
}

std::string_view reason_for(Finish finish, bool function_call) {
  return std::array{"stop", "length", function_call ? "function_call" : "tool_calls",
                    "content_filter"}
      .at(static_cast<std::size_t>(finish));
}

bool has_usage(const ReplyFacts& facts) { return facts.input_tokens && facts.output_tokens; }

void write_usage(JsonWriter& json, const ReplyFacts& facts) {
  json.key("usage")
      .begin_object()
      .field("prompt_tokens", facts.input_tokens)
      .field("completion_tokens", facts.output_tokens);
  json.field("total_tokens", *facts.input_tokens + *facts.output_tokens);
  if (facts.cached_tokens) {
    json.key("prompt_tokens_details").begin_object().field("cached_tokens", facts.cached_tokens);
    if (facts.cache_write_tokens) json.field("cache_write_tokens", facts.cache_write_tokens);
    json.end_object();
  }
  if (facts.reasoning_tokens)
    json.key("completion_tokens_details")
        .begin_object()
        .field("reasoning_tokens", facts.reasoning_tokens)
        .end_object();
  json.end_object();
}

void write_function(JsonWriter& json, std::string_view name, const Piece& call) {
  json.key(name).begin_object();
  if (!call.id.empty()) put_text(json, "name", call.name);
  put_text(json, call.custom ? "input" : "arguments", call.text);
  json.end_object();
}

void write_call(JsonWriter& json, const Piece& call, bool streamed) {
  const std::string_view type = call.custom ? "custom" : "function";
  json.begin_object();
  if (streamed) json.field("index", call.call);
  if (!call.id.empty()) put_text(json.text("type", type), "id", call.id);
  write_function(json, type, call);
  if (!call.signature.empty()) write_extra_content(json, call.signature);
  json.end_object();
}

bool must_go_back(const Piece& block) {
  return block.kind == PieceKind::redacted_thinking ||
         (block.kind == PieceKind::thinking && !block.signature.empty());
}

// Anthropic wants these back, unchanged, with the results of the calls that follow them.
void write_signed(JsonWriter& json, std::span<const Piece> blocks) {
  if (std::ranges::none_of(blocks, must_go_back)) return;
  json.key("thinking_blocks").begin_array();
  for (const Piece& block : blocks) {
    if (!must_go_back(block)) continue;
    const bool redacted = block.kind == PieceKind::redacted_thinking;
    put_text(json.begin_object().text("type", redacted ? "redacted_thinking" : "thinking"),
             redacted ? "data" : "thinking", redacted ? block.signature : block.text);
    if (!redacted) put_text(json, "signature", block.signature);
    json.end_object();
  }
  json.end_array();
}

void begin_envelope(JsonWriter& json, const Envelope& envelope) {
  json.begin_object()
      .text("id", envelope.id)
      .text("object", envelope.stream ? "chat.completion.chunk" : "chat.completion");
  json.field("created", envelope.created)
      .text("model", envelope.model)
      .key("choices")
      .begin_array();
}

class StreamWriter final : public ReplyWriter {
 public:
  StreamWriter(Envelope envelope, std::string& out)
      : envelope_(std::move(envelope)), function_call_(takes_function_call(envelope_)) {
    JsonWriter start(chunk_start_);
    begin_envelope(start, envelope_);
    start.begin_object().key("index").raw("0").key("delta");
    chunk(out, {}, [](JsonWriter& json) { json.text("role", "assistant").text("content", ""); });
  }

  void add(Piece piece, std::string& out) override {
    if (piece.kind == PieceKind::call) {
      add_call(piece, out);
      return;
    }
    if (piece.kind != PieceKind::redacted_thinking && !piece.text.empty()) {
      out.append(chunk_start_)
          .append(piece.kind == PieceKind::text ? R"({"content":")" : R"({"reasoning_content":")")
          .append(piece.text)
          .append("\"},\"finish_reason\":null}]}\n\n");
    }
    if (piece.kind != PieceKind::text) gather(thinking_, std::move(piece));
  }

  void end(const ReplyEnd& ending, std::string& out) override {
    chunk(out, reason_for(ending.finish, function_call_),
          [&](JsonWriter& json) { write_signed(json, thinking_); });
    if (envelope_.with_usage && has_usage(ending.facts)) {
      JsonWriter json(out += "data: ");
      begin_envelope(json, envelope_);
      write_usage(json.end_array(), ending.facts);
      json.end_object();
      out += "\n\n";
    }
    out += "data: [DONE]\n\n";
  }

 private:
  void add_call(const Piece& call, std::string& out) const {
    if (!function_call_) {
      chunk(out, {}, [&](JsonWriter& json) {
        write_call(json.key("tool_calls").begin_array(), call, true);
        json.end_array();
      });
    } else if (call.call == 0) {
      chunk(out, {}, [&](JsonWriter& json) { write_function(json, "function_call", call); });
    }
  }

  void chunk(std::string& out, std::string_view reason, const auto& write_delta) const {
    JsonWriter json(out += chunk_start_);
    write_delta(json.begin_object());
    json.end_object().field("finish_reason", reason.empty() ? Value{} : std::string(reason));
    json.end_object().end_array().end_object();
    out += "\n\n";
  }

  Envelope envelope_;
  bool function_call_;
  std::string chunk_start_ = "data: ";  // up to its delta
  std::vector<Piece> thinking_;
};

class WholeWriter final : public ReplyWriter {
 public:
  explicit WholeWriter(Envelope envelope) : envelope_(std::move(envelope)) {}

  void add(Piece piece, std::string& /*out*/) override { gather(blocks_, std::move(piece)); }

  void end(const ReplyEnd& ending, std::string& out) override {
    JsonWriter json(out);
    begin_envelope(json, envelope_);
    write_message(json.begin_object().key("index").raw("0").key("message").begin_object().text(
        "role", "assistant"));
    json.end_object()
        .text("finish_reason", reason_for(ending.finish, takes_function_call(envelope_)))
        .end_object()
        .end_array();
    if (has_usage(ending.facts)) write_usage(json, ending.facts);
    json.end_object();
  }

 private:
  [[nodiscard]] std::string all_of(PieceKind kind) const {
    std::string text;
    for (const Piece& block : blocks_) {
      if (block.kind == kind) text += block.text;
    }
    return text;
  }

  void write_message(JsonWriter& json) const {
    const bool called = std::ranges::count(blocks_, PieceKind::call, &Piece::kind) > 0;
    if (const std::string text = all_of(PieceKind::text); text.empty() && called) {
      json.key("content").value({});
    } else {
      put_text(json, "content", text);
    }
    if (const std::string reasoning = all_of(PieceKind::thinking); !reasoning.empty())
      put_text(json, "reasoning_content", reasoning);
    write_signed(json, blocks_);
    if (!called) return;
    if (takes_function_call(envelope_)) {
      write_function(json, "function_call",
                     *std::ranges::find(blocks_, PieceKind::call, &Piece::kind));
      return;
    }
    json.key("tool_calls").begin_array();
    for (const Piece& block : blocks_) {
      if (block.kind == PieceKind::call) write_call(json, block, false);
    }
    json.end_array();
  }

  Envelope envelope_;
  std::vector<Piece> blocks_;
};

}  // namespace

std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out) {
  if (envelope.stream) return std::make_unique<StreamWriter>(envelope, out);
  return std::make_unique<WholeWriter>(envelope);
}

}  // namespace tokenpace::llm::openai_chat
