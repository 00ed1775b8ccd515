// Writes a translated reply in Gemini's API.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "llm/dialect/arguments.h"
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/foreign_reasoning.h"
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm::gemini {
namespace {

constexpr std::string_view reply_start = R"({"candidates":[{"content":{"role":"model","parts":[)";

// Gemini's output count leaves out the thoughts.
void write_usage(JsonWriter& json, const ReplyFacts& facts) {
  if (!facts.input_tokens || !facts.output_tokens) return;
  const std::int64_t thoughts = std::min(facts.reasoning_tokens.value_or(0), *facts.output_tokens);
  json.key("usageMetadata").begin_object().field("promptTokenCount", facts.input_tokens);
  json.field("candidatesTokenCount", *facts.output_tokens - thoughts);
  if (facts.reasoning_tokens) json.field("thoughtsTokenCount", thoughts);
  if (facts.cached_tokens) json.field("cachedContentTokenCount", facts.cached_tokens);
  json.field("totalTokenCount", *facts.input_tokens + *facts.output_tokens).end_object();
}

// A call whose arguments are still coming.
struct PendingCall {
  std::string id, name, signature;
  std::string arguments;  // escaped

  // Follows the brackets as they come, so that long arguments are parsed only once.
  void append(std::string_view escaped) {
    arguments += escaped;
    for (const char c : JsonSpan(fmt::format("\"{}\"", escaped)).text()) {
      if (std::exchange(after_backslash, false)) continue;
      if (c == '"') in_string = !in_string;
      after_backslash = in_string && c == '\\';
      if (in_string) continue;
      if (c == '{') ++depth;
      if (c == '}' && --depth == 0) complete = true;
    }
  }

  std::int64_t depth = 0;
  bool in_string = false, after_backslash = false, complete = false;
};

class Writer final : public ReplyWriter {
 public:
  explicit Writer(const Envelope& envelope)
      : stream_(envelope.stream),
        identity_(fmt::format(R"("modelVersion":{},"responseId":{})", json_string(envelope.model),
                              json_string(envelope.id))) {
    const Fields config(member_of(scan_object(envelope.echoes), "generationConfig"));
    shows_thoughts_ = Fields(config["thinkingConfig"])["includeThoughts"].is_true();
  }

  void add(Piece piece, std::string& out) override {
    if (stream_) {
      write(std::move(piece), out);
    } else {
      gather(blocks_, std::move(piece));
    }
  }

  void end(const ReplyEnd& ending, std::string& out) override {
    const std::size_t start = out.size();
    if (!stream_) out += reply_start;
    for (Piece& block : blocks_) write(std::move(block), out);
    // Only a reply that was cut short explains a call that is not whole.
    const bool cut = ending.finish == Finish::length || ending.finish == Finish::filtered;
    for (const auto& [number, call] : pending_) {
      if (call.complete || !cut) write_call(call, out);
    }
    if (malformed_ && !cut) {
      out.resize(start);
      throw Untranslatable("a tool call whose arguments are not a JSON object");
    }
    if (stream_) out.append("data: ").append(reply_start);
    if (stream_ || parts_ == 0 || !thoughts_.empty()) {
      if (!stream_ && parts_ > 0) out += ',';
      JsonWriter json(out);
      end_part(json.begin_object().text("text", ""), take_reasoning());
    }
    constexpr std::array reasons{"STOP", "MAX_TOKENS", "STOP", "SAFETY"};
    JsonWriter json(out += "]},");
    json.text("finishReason", reasons.at(static_cast<std::size_t>(ending.finish)));
    write_usage(json.key("index").raw("0").end_object().end_array(), ending.facts);
    json.raw(identity_).end_object();
    if (stream_) out += "\n\n";
  }

 private:
  void write(Piece piece, std::string& out) {
    if (piece.kind == Piece::Kind::call) {
      add_to_call(std::move(piece), out);
      return;
    }
    const bool thought = piece.kind != Piece::Kind::text;
    if (!piece.text.empty() && (!thought || shows_thoughts_)) {
      part(out, [&](JsonWriter& json) {
        put_text(json, "text", piece.text);
        if (thought) json.field("thought", true);
        end_part(json, thought ? std::string() : take_reasoning());
      });
    }
    if (thought) gather(thoughts_, std::move(piece));
  }

  // Calls go out in the order in which they began, since a client may run them in turn.
  void add_to_call(Piece piece, std::string& out) {
    if (piece.call >= calls_) {
      // The first is signed even with no reasoning, so that Gemini can be told it is not its own.
      std::string signature =
          calls_ == 0 && thoughts_.empty() ? pack_reasoning({}) : take_reasoning();
      pending_[piece.call] = {std::move(piece.id), std::move(piece.name), std::move(signature)};
      calls_ = piece.call + 1;
    }
    if (const auto call = pending_.find(piece.call); call != pending_.end()) {
      call->second.append(piece.text);
    } else if (!trim(JsonSpan('"' + piece.text + '"').text()).empty()) {
      malformed_ = true;
    }
    while (!pending_.empty() && pending_.begin()->second.complete) {
      write_call(pending_.begin()->second, out);
      pending_.erase(pending_.begin());
    }
  }

  void write_call(const PendingCall& call, std::string& out) {
    const std::string text = JsonSpan('"' + call.arguments + '"').text();
    const std::string_view arguments = trim(text).empty() ? "{}" : trim(text);
    if (!is_sound_object(arguments)) {
      malformed_ = true;
      return;
    }
    part(out, [&](JsonWriter& json) {
      put_text(json.key("functionCall").begin_object(), "id", call.id);
      put_text(json, "name", call.name);
      end_part(json.key("args").raw(on_one_line(arguments)).end_object(), call.signature);
    });
  }

  // In a stream, each part is an event.
  void part(std::string& out, const auto& write_members) {
    if (stream_) {
      out.append("data: ").append(reply_start);
    } else if (parts_++ > 0) {
      out += ',';
    }
    JsonWriter json(out);
    write_members(json.begin_object());
    if (stream_) out.append(R"(]},"index":0}],)").append(identity_).append("}\n\n");
  }

  static void end_part(JsonWriter& json, std::string_view signature) {
    if (!signature.empty()) put_text(json, "thoughtSignature", signature);
    json.end_object();
  }

  std::string take_reasoning() {
    return thoughts_.empty() ? std::string() : pack_reasoning(std::exchange(thoughts_, {}));
  }

  bool stream_;
  std::string identity_;  // the members that end each event
  bool shows_thoughts_ = false, malformed_ = false;
  std::int64_t parts_ = 0, calls_ = 0;
  std::vector<Piece> blocks_;    // of a whole reply
  std::vector<Piece> thoughts_;  // that no part's signature holds yet
  std::map<std::int64_t, PendingCall> pending_;
};

}  // namespace

std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& /*out*/) {
  return std::make_unique<Writer>(envelope);
}

}  // namespace tokenpace::llm::gemini
