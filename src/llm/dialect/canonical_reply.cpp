#include "llm/dialect/canonical_reply.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json_writer.h"
#include "base/random.h"

namespace tokenpace::llm {
namespace {

// Arguments as the text of a string, whether they came as one or as an object.
std::string arguments_in(JsonSpan arguments) {
  if (!arguments.is_object()) return std::string(arguments.escaped());
  std::string quoted;
  append_json_string(quoted, arguments.raw());
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

JsonSpan first_of(JsonSpan list) {
  const std::vector<JsonSpan> items = list.items();
  return items.empty() ? JsonSpan() : items.front();
}

void gather(std::vector<Piece>& blocks, Piece piece) {
  auto block = blocks.end();
  if (piece.kind == Piece::Kind::call) {
    block = std::ranges::find_if(blocks, [&](const Piece& each) {
      return each.kind == Piece::Kind::call && each.call == piece.call;
    });
  } else if (!blocks.empty() && blocks.back().kind == piece.kind &&
             blocks.back().signature.empty() && piece.kind != Piece::Kind::redacted_thinking) {
    --block;
  }
  if (block == blocks.end()) {
    blocks.push_back(std::move(piece));
    return;
  }
  block->text += piece.text;
  block->signature += piece.signature;
}

void PieceReader::add_text(Piece::Kind kind, JsonSpan text, JsonSpan signature) {
  if (text.escaped().empty() && signature.escaped().empty()) return;
  pieces_.push_back({.kind = kind,
                     .text = std::string(text.escaped()),
                     .signature = std::string(signature.escaped())});
}

Piece& PieceReader::begin_call(JsonSpan id, JsonSpan name, JsonSpan arguments) {
  return pieces_.emplace_back(Piece{.kind = Piece::Kind::call,
                                    .text = arguments_in(arguments),
                                    .call = calls_++,
                                    .id = id.escaped().empty()
                                              ? fmt::format("call_{:016x}", fresh_seed())
                                              : std::string(id.escaped()),
                                    .name = std::string(name.escaped())});
}

void PieceReader::continue_call(std::int64_t call, JsonSpan arguments) {
  pieces_.push_back({.kind = Piece::Kind::call, .text = arguments_in(arguments), .call = call});
}

std::vector<Piece> PieceReader::read(const JsonObject& event) {
  read_event(event);
  return std::exchange(pieces_, {});
}

}  // namespace tokenpace::llm
