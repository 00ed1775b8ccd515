// The events of one response in OpenAI's Realtime API, under today's names or the beta's.
#include <fmt/format.h>

#include <iterator>

#include "sim/wire.h"
#include "sim/words.h"

namespace tokenpace::sim {
namespace {

class RealtimeWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  void open(std::string& out, std::string_view type) {
    fmt::format_to(std::back_inserter(out), R"({{"type":"{}","event_id":"{}-{}",)", type, job_.id,
                   ++events_);
  }

  void say(std::string& out, std::string_view type, std::string_view members) {
    open(out, type);
    out.append(members).append("}\n");
  }

  [[nodiscard]] std::string output_type(std::string_view name) const {
    return fmt::format("response.{}{}", beta_ ? "" : "output_", name);
  }

  [[nodiscard]] std::string_view kind() const { return job_.speech ? "audio" : "text"; }
  [[nodiscard]] std::string_view words_name() const { return job_.speech ? "transcript" : "text"; }

  // A transcript is sent whole, with the first sound.
  [[nodiscard]] std::int64_t words_sent() const {
    return job_.speech && sent_ > 0 ? job_.output_tokens : sent_;
  }

  [[nodiscard]] std::string words() const {
    return made_up_text(words_sent(), settings_.sentence_tokens);
  }

  [[nodiscard]] std::string part(std::string_view prefix = {}) const {
    return fmt::format(R"({{"type":"{}{}","{}":"{}"}})", prefix, kind(), words_name(), words());
  }

  [[nodiscard]] std::string item(std::string_view status) const {
    return fmt::format(R"({{"id":"item-{}","object":"realtime.item","type":"message",)"
                       R"("role":"assistant","status":"{}","content":[{}]}})",
                       job_.id, status, sent_ == 0 ? "" : part(beta_ ? "" : "output_"));
  }

  [[nodiscard]] std::string item_event(std::string_view status) const {
    return fmt::format(R"("response_id":"{}","output_index":0,"item":{})", job_.id, item(status));
  }

  [[nodiscard]] std::string response(std::string_view status, std::string_view rest) const {
    return fmt::format(R"("response":{{"id":"{}","object":"realtime.response","status":"{}",{}}})",
                       job_.id, status, rest);
  }

  [[nodiscard]] std::string usage() const {
    if (!job_.include_usage) return {};
    const Counts all = counts();
    const std::int64_t heard = audio_tokens(job_.heard_ms);
    const std::int64_t spoken = job_.speech ? audio_tokens(job_.speech->ms_in(sent_)) : 0;
    return fmt::format(
        R"(,"usage":{{"total_tokens":{},"input_tokens":{},"output_tokens":{},)"
        R"("input_token_details":{{"text_tokens":{},"audio_tokens":{},"cached_tokens":{}}},)"
        R"("output_token_details":{{"text_tokens":{},"audio_tokens":{}}}}})",
        all.input + words_sent() + spoken, all.input, words_sent() + spoken, all.input - heard,
        heard, all.cached, words_sent(), spoken);
  }

  void preamble(std::string& out) override {
    say(out, "response.created", response("in_progress", R"("output":[])"));
    say(out, "response.output_item.added", item_event("in_progress"));
    say(out, beta_ ? "conversation.item.created" : "conversation.item.added",
        R"("item":)" + item("in_progress"));
    say(out, "response.content_part.added", fmt::format(R"({},"part":{})", place_, part()));
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    sent_ = first + count;
    if (!job_.speech) {
      say(out, output_type("text.delta"),
          fmt::format(R"({},"delta":"{}")", place_, text(first, count).substr(first == 0 ? 1 : 0)));
      return;
    }
    if (first == 0) {
      say(out, output_type("audio_transcript.delta"),
          fmt::format(R"({},"delta":"{}")", place_, words()));
    }
    open(out, beta_ ? "response.audio.delta" : "response.output_audio.delta");
    out.append(place_).append(R"(,"delta":")");
    job_.speech->append_base64(out, first, count);
    out += "\"}\n";
  }

  void done(std::string& out, std::string_view status, std::string_view details) {
    const char* of_item = status == "completed" ? "completed" : "incomplete";
    if (job_.speech) say(out, output_type("audio.done"), place_);
    say(out, output_type(job_.speech ? "audio_transcript.done" : "text.done"),
        fmt::format(R"({},"{}":"{}")", place_, words_name(), words()));
    say(out, "response.content_part.done", fmt::format(R"({},"part":{})", place_, part()));
    if (!beta_) say(out, "conversation.item.done", R"("item":)" + item(of_item));
    say(out, "response.output_item.done", item_event(of_item));
    const std::string why =
        details.empty() ? "null" : fmt::format(R"({{"type":"{}",{}}})", status, details);
    say(out, "response.done",
        response(status, fmt::format(R"("status_details":{},"output":[{}]{})", why, item(of_item),
                                     usage())));
  }

  void error(std::string& out) override {
    done(out, "failed",
         fmt::format(R"("error":{{"type":"{0}","code":"{0}","message":"{1}"}})",
                     simulated_failure().code, simulated_failure().message));
  }

  void interrupted(std::string& out, std::string_view reason) override {
    done(out, "cancelled", fmt::format(R"("reason":"{}")", reason));
  }

  void ending(std::string& out) override {
    done(out, job_.capped ? "incomplete" : "completed",
         job_.capped ? R"("reason":"max_output_tokens")" : "");
  }

  std::string whole_reply() override { return {}; }  // it always streams

  bool beta_ = settings_.beta_events;
  std::string place_ = fmt::format(
      R"("response_id":"{0}","item_id":"item-{0}","output_index":0,"content_index":0)", job_.id);
  std::int64_t events_ = 0, sent_ = 0;
};

}  // namespace

constexpr WireFormat realtime_wire{.api = Api::openai_realtime,
                                   .make = make_wire<RealtimeWire>,
                                   .event_end = "\n",
                                   .json_lines = true};

}  // namespace tokenpace::sim
