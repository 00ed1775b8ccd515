#include "llm/translate/reply_parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json_writer.h"
#include "base/random.h"

namespace tokenpace::translate {
namespace {

using PieceKind = Piece::Kind;

// Arguments as the text of a string, whether they came as one or as an object.
std::string arguments_in(JsonSpan arguments) {
  if (!arguments.is_object()) return std::string(arguments.escaped());
  std::string quoted;
  append_json_string(quoted, arguments.raw());
  return quoted.substr(1, quoted.size() - 2);
}

JsonSpan first_of(JsonSpan list) {
  const std::vector<JsonSpan> items = list.items();
  return items.empty() ? JsonSpan() : items.front();
}

}  // namespace

void gather(std::vector<Piece>& blocks, Piece piece) {
  auto block = blocks.end();
  if (piece.kind == PieceKind::call) {
    block = std::ranges::find_if(blocks, [&](const Piece& each) {
      return each.kind == PieceKind::call && each.call == piece.call;
    });
  } else if (!blocks.empty() && blocks.back().kind == piece.kind &&
             blocks.back().signature.empty() && piece.kind != PieceKind::redacted_thinking) {
    --block;
  }
  if (block == blocks.end()) {
    blocks.push_back(std::move(piece));
    return;
  }
  block->text += piece.text;
  block->signature += piece.signature;
}

void PieceReader::add_text(PieceKind kind, JsonSpan text, JsonSpan signature) {
  if (text.escaped().empty() && signature.escaped().empty()) return;
  pieces_.push_back({.kind = kind,
                     .text = std::string(text.escaped()),
                     .signature = std::string(signature.escaped())});
}

Piece& PieceReader::begin_call(JsonSpan id, JsonSpan name, JsonSpan arguments) {
  return pieces_.emplace_back(Piece{.kind = PieceKind::call,
                                    .text = arguments_in(arguments),
                                    .call = calls_++,
                                    .id = id.escaped().empty()
                                              ? fmt::format("call_{:016x}", fresh_seed())
                                              : std::string(id.escaped()),
                                    .name = std::string(name.escaped())});
}

// Some servers give no index, or the same one for every call; some repeat the id in every piece.
void PieceReader::read_openai_call(JsonSpan call) {
  const JsonSpan function = call["function"];
  const std::int64_t index = call["index"].count().value_or(0);
  const std::string_view id = call["id"].escaped();
  const auto open = by_index_.find(index);
  if (open == by_index_.end() ||
      (!id.empty() && id != open->second.second && !function["name"].escaped().empty())) {
    by_index_[index] = {calls_, std::string(id)};
    begin_call(call["id"], function["name"], function["arguments"]);
  } else {
    pieces_.push_back({.kind = PieceKind::call,
                       .text = arguments_in(function["arguments"]),
                       .call = open->second.first});
  }
}

void PieceReader::read_openai(JsonSpan message, bool whole) {
  const JsonSpan reasoning = message["reasoning_content"];
  add_text(PieceKind::thinking, reasoning.escaped().empty() ? message["reasoning"] : reasoning);
  add_text(PieceKind::text, message["content"]);
  for (const JsonSpan part : message["content"].items()) {
    add_text(PieceKind::thinking, part["thinking"]);
    for (const JsonSpan inner : part["thinking"].items())
      add_text(PieceKind::thinking, inner["text"]);
    add_text(PieceKind::text, part["text"]);
  }
  add_text(PieceKind::text, message["refusal"]);
  for (const JsonSpan call : message["tool_calls"].items()) {
    if (whole) {
      begin_call(call["id"], call["function"]["name"], call["function"]["arguments"]);
    } else {
      read_openai_call(call);
    }
  }
}

void PieceReader::read_anthropic_block(JsonSpan block, bool whole) {
  const JsonSpan type = block["type"];
  add_text(PieceKind::text, block["text"]);
  add_text(PieceKind::thinking, block["thinking"], block["signature"]);
  if (type.is("redacted_thinking")) add_text(PieceKind::redacted_thinking, block["data"]);
  if (type.is("tool_use")) {
    begin_call(block["id"], block["name"], whole ? block["input"] : JsonSpan());
    in_call_ = call_is_empty_ = !whole;
  } else if (const std::string_view more = block["partial_json"].escaped();
             in_call_ && !more.empty()) {
    call_is_empty_ = false;
    pieces_.push_back({.kind = PieceKind::call, .text = std::string(more), .call = calls_ - 1});
  }
}

void PieceReader::read_anthropic(const JsonObject& event) {
  const JsonSpan type = event["type"];
  if (type.is("content_block_start")) read_anthropic_block(event["content_block"], false);
  if (type.is("content_block_delta")) read_anthropic_block(event["delta"], false);
  // A call with no arguments streams none, where OpenAI's clients expect an object.
  if (type.is("content_block_stop") && std::exchange(in_call_, false) && call_is_empty_)
    pieces_.push_back({.kind = PieceKind::call, .text = "{}", .call = calls_ - 1});
  for (const JsonSpan block : event["content"].items()) read_anthropic_block(block, true);
}

void PieceReader::read_gemini(JsonSpan part) {
  add_text(part["thought"].is_true() ? PieceKind::thinking : PieceKind::text, part["text"]);
  const JsonSpan call = part["functionCall"];
  if (!call) return;
  begin_call(call["id"], call["name"], call["args"] ? call["args"] : JsonSpan("{}")).signature =
      part["thoughtSignature"].escaped();
}

std::vector<Piece> PieceReader::read(const JsonObject& event) {
  if (api_ == Api::anthropic) {
    read_anthropic(event);
  } else if (api_ == Api::gemini) {
    for (const JsonSpan part : first_of(event["candidates"])["content"]["parts"].items())
      read_gemini(part);
  } else {
    const JsonSpan choice = first_of(event["choices"]);
    const JsonSpan delta = choice["delta"];
    read_openai(delta ? delta : choice["message"], !delta);
    if (pieces_.empty()) add_text(PieceKind::text, choice["text"]);
  }
  return std::exchange(pieces_, {});
}

}  // namespace tokenpace::translate
