// Writes a translated reply, and errors, in Ollama's chat API.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "llm/dialect/arguments.h"
#include "llm/dialect/ollama/ollama.h"

namespace tokenpace::llm::ollama {
namespace {

// Nothing unless they are a whole object.
std::optional<std::string> arguments_of(const Piece& call) {
  const std::string quoted = '"' + call.text + '"';
  const std::string text = JsonSpan(quoted).text();
  if (trim(text).empty()) return "{}";
  return is_sound_object(text) ? std::optional(on_one_line(trim(text))) : std::nullopt;
}

void write_figures(JsonWriter& json, const ReplyFacts& facts) {
  const auto duration = [&](std::string_view name, std::optional<double> ms) {
    if (ms && *ms <= 1e9) json.field(name, std::int64_t{std::llround(*ms * 1e6)});
  };
  duration("load_duration", facts.load_ms);
  if (facts.input_tokens) json.field("prompt_eval_count", facts.input_tokens);
  if (facts.cached_tokens) json.field("prompt_eval_cached_count", facts.cached_tokens);
  duration("prompt_eval_duration", facts.prefill_ms);
  if (facts.output_tokens) json.field("eval_count", facts.output_tokens);
  duration("eval_duration", facts.decode_ms);
}

// A whole reply is the last line of a stream in which nothing was sent earlier.
class LineWriter final : public ReplyWriter {
 public:
  explicit LineWriter(const Envelope& envelope)
      : stream_(envelope.stream),
        opening_(fmt::format(
            R"({{"model":{},"created_at":"{}","message":{{"role":"assistant","content":")",
            json_string(envelope.model),
            format_time(WallTime(std::chrono::seconds(envelope.created))))) {}

  void add(Piece piece, std::string& out) override {
    if (piece.kind == Piece::Kind::call) {
      add_to_call(std::move(piece));
    } else if (piece.kind != Piece::Kind::redacted_thinking) {
      (piece.kind == Piece::Kind::text ? text_ : thinking_) += piece.text;
    }
    if (!stream_ || (text_.empty() && thinking_.empty() && whole_calls_.empty())) return;
    write_message(out);
    out += ",\"done\":false}\n";
  }

  void end(const ReplyEnd& ending, std::string& out) override {
    for (const Piece& call : calls_) {
      // Half a call cannot be written, and "length" tells the client that something is missing.
      if (take_if_whole(call) || ending.finish == Finish::length) continue;
      throw Untranslatable("a tool call whose arguments are not a JSON object");
    }
    write_message(out);
    std::string rest;
    JsonWriter json(rest);
    const char* reason = ending.finish == Finish::filtered ? "content_filter" : "stop";
    json.begin_object().field("done", true);
    write_figures(json.text("done_reason", ending.finish == Finish::length ? "length" : reason),
                  ending.facts);
    json.end_object();
    out.append(",").append(rest, 1).append(stream_ ? "\n" : "");
  }

 private:
  // Ollama's clients take a call only whole, so each is sent once its arguments close.
  void add_to_call(Piece piece) {
    const std::int64_t number = piece.call;
    const bool may_close = piece.text.ends_with('}');
    if (piece.id.empty() && std::ranges::count(calls_, number, &Piece::call) == 0) {
      if (trim(JsonSpan('"' + piece.text + '"').text()).empty()) return;
      throw Untranslatable("a tool call whose arguments are not a JSON object");
    }
    gather(calls_, std::move(piece));
    if (may_close && calls_.front().call == number && take_if_whole(calls_.front()))
      calls_.erase(calls_.begin());
  }

  bool take_if_whole(const Piece& call) {
    const std::optional<std::string> arguments = arguments_of(call);
    if (!arguments) return false;
    whole_calls_ +=
        fmt::format(R"({}{{"id":"{}","function":{{"index":{},"name":"{}","arguments":{}}}}})",
                    whole_calls_.empty() ? "" : ",", call.id, call.call, call.name, *arguments);
    return true;
  }

  void write_message(std::string& out) {
    out.append(opening_).append(text_).append("\"");
    if (!thinking_.empty()) out.append(R"(,"thinking":")").append(thinking_).append("\"");
    if (!whole_calls_.empty()) out.append(R"(,"tool_calls":[)").append(whole_calls_).append("]");
    out += '}';
    text_.clear();
    thinking_.clear();
    whole_calls_.clear();
  }

  bool stream_;
  std::string opening_;
  std::string text_, thinking_, whole_calls_;  // not yet written
  std::vector<Piece> calls_;                   // not yet whole, or behind one that is not
};

}  // namespace

std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& /*out*/) {
  return std::make_unique<LineWriter>(envelope);
}

// Its clients take an empty error for none.
std::string error_object(const Problem& problem) {
  return fmt::format(
      R"({{"error":{}}})",
      json_string(printable(problem.message.empty() ? problem.code : problem.message)));
}

std::string error_line(const Problem& problem) { return error_object(problem) + "\n"; }

}  // namespace tokenpace::llm::ollama
