// Anthropic's Messages API.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "sim/wire.h"

namespace tokenpace::sim {
namespace {

class AnthropicWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  void say(std::string& out, std::string_view type, std::string_view members = {}) const {
    event(out, fmt::format(R"({{"type":"{}"{}{}}})", type, members.empty() ? "" : ",", members),
          type);
  }

  [[nodiscard]] std::string usage(bool final) const {
    if (!job_.include_usage) return R"("usage":{})";
    const auto [input, cached, output, reasoning] = counts();
    const std::int64_t cacheable = job_.prompt.cacheable_tokens();
    const std::int64_t written =
        cacheable < settings_.least_cached ? 0 : std::max<std::int64_t>(cacheable - cached, 0);
    return fmt::format(R"("usage":{{"input_tokens":{},"cache_read_input_tokens":{},)"
                       R"("cache_creation_input_tokens":{},"output_tokens":{},)"
                       R"("output_tokens_details":{{"thinking_tokens":{}}}}})",
                       input - cached - written, cached, written, final ? output : 1,
                       final ? reasoning : 0);
  }

  [[nodiscard]] std::string stop_reason() const {
    const char* own_end = calls_tool() ? "tool_use" : "end_turn";
    return fmt::format(R"("stop_reason":"{}","stop_sequence":null)",
                       job_.capped ? "max_tokens" : own_end);
  }

  [[nodiscard]] std::string block(Part part, bool whole) const {
    if (part == Part::reasoning) {
      return fmt::format(R"({{"type":"thinking","thinking":"{}","signature":"{}"}})",
                         whole ? whole_reasoning() : "", whole ? "simulated" : "");
    }
    if (part == Part::text)
      return fmt::format(R"({{"type":"text","text":"{}"}})", whole ? whole_answer() : "");
    return fmt::format(R"({{"type":"tool_use","id":"call-{}","name":{},"input":{}}})", job_.id,
                       json_string(job_.tool), whole ? arguments() : "{}");
  }

  [[nodiscard]] std::string message(std::string_view content, bool whole) const {
    return fmt::format(
        R"({{"id":"{}","type":"message","role":"assistant","model":{},"content":[{}],{},{}}})",
        job_.id, model(), content,
        whole ? stop_reason() : R"("stop_reason":null,"stop_sequence":null)", usage(whole));
  }

  void delta(std::string& out, std::string_view type, std::string_view name,
             std::string_view words) const {
    say(out, "content_block_delta",
        fmt::format(R"("index":{},"delta":{{"type":"{}_delta","{}":"{}"}})", index_, type, name,
                    words));
  }

  // Hidden thinking is a block with a signature and no text.
  void move_to(std::string& out, Part part) {
    if (open_ == Part::none && part != Part::reasoning && answer_start() > 0)
      move_to(out, Part::reasoning);
    if (open_ == Part::reasoning) delta(out, "signature", "signature", "simulated");
    if (open_ != Part::none) say(out, "content_block_stop", fmt::format(R"("index":{})", index_++));
    open_ = part;
    if (part == Part::none) return;
    say(out, "content_block_start",
        fmt::format(R"("index":{},"content_block":{})", index_, block(part, false)));
  }

  void preamble(std::string& out) override {
    say(out, "message_start", R"("message":)" + message("", false));
    say(out, "ping");
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    const Part part = part_at(first);
    if (part != open_) move_to(out, part);
    const char* name = part == Part::text ? "text" : "thinking";
    const bool call = part == Part::tool_call;
    delta(out, call ? "input_json" : name, call ? "partial_json" : name, text(first, count));
  }

  void ending(std::string& out) override {
    move_to(out, Part::none);
    say(out, "message_delta", fmt::format(R"("delta":{{{}}},{})", stop_reason(), usage(true)));
    say(out, "message_stop");
  }

  std::string whole_reply() override {
    std::string content = answer_start() > 0 ? block(Part::reasoning, true) : "";
    if (job_.output_tokens > answer_start()) {
      content += (content.empty() ? "" : ",") + block(part_at(answer_start()), true);
    }
    return message(content, true);
  }

  Part open_ = Part::none;
  int index_ = 0;
};

void write_anthropic_refusal(JsonWriter& json, const Refusal& refusal) {
  const std::map<int, const char*> types{{400, "invalid_request_error"},
                                         {401, "authentication_error"},
                                         {404, "not_found_error"},
                                         {429, "rate_limit_error"},
                                         {503, "overloaded_error"}};
  json.text("type", "error").key("error").begin_object().text("message", refusal.message);
  json.text("type", types.contains(refusal.status) ? types.at(refusal.status) : "api_error")
      .end_object();
}

}  // namespace

constexpr WireFormat anthropic_wire{.api = Api::anthropic,
                                    .make = make_wire<AnthropicWire>,
                                    .system = "system",
                                    .count_path = "/messages/count_tokens",
                                    .error_event = "error",
                                    .needs_cap = true,
                                    .caches_only_marked = true,
                                    .write_refusal = write_anthropic_refusal};

}  // namespace tokenpace::sim
