// OpenAI's Responses API.
#include <fmt/format.h>

#include "sim/wire.h"

namespace tokenpace::sim {
namespace {

class ResponsesWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  void say(std::string& out, std::string_view name, std::string_view members) {
    const std::string type = fmt::format("response.{}", name);
    event(out,
          fmt::format(R"({{"type":"{}","sequence_number":{},{}{}}})", type, sequence_++, lane_,
                      members),
          type);
  }

  [[nodiscard]] int index_of(Part part) const {
    return part != Part::reasoning && answer_start() > 0 ? 1 : 0;
  }

  [[nodiscard]] std::string place(Part part) const {
    return fmt::format(R"("item_id":"item-{0}","output_index":{0}{1})", index_of(part),
                       part == Part::tool_call ? "" : R"(,"content_index":0)");
  }

  static std::string text_part(std::string_view words) {
    return fmt::format(R"({{"type":"output_text","text":"{}","annotations":[]}})", words);
  }

  [[nodiscard]] std::string item(Part part, bool done) const {
    const std::string common = fmt::format(R"("id":"item-{}","status":"{}")", index_of(part),
                                           done ? "completed" : "in_progress");
    if (part == Part::reasoning) {
      const std::string words = done ? whole_reasoning() : "";
      return fmt::format(
          R"({{"type":"reasoning",{},"summary":[],"content":[{}]}})", common,
          words.empty() ? "" : fmt::format(R"({{"type":"reasoning_text","text":"{}"}})", words));
    }
    if (part == Part::tool_call) {
      return fmt::format(
          R"({{"type":"function_call",{},"call_id":"call-{}","name":{},"arguments":"{}"}})", common,
          job_.id, json_string(job_.tool), done ? whole_answer() : "");
    }
    return fmt::format(R"({{"type":"message",{},"role":"assistant","content":[{}]}})", common,
                       done ? text_part(whole_answer()) : "");
  }

  [[nodiscard]] std::string response(std::string_view status, std::string_view rest) const {
    return fmt::format(
        R"({{"id":"{}","object":"response","created_at":{},"model":{},"status":"{}",)"
        R"("parallel_tool_calls":true,"tool_choice":"auto","tools":[],{}}})",
        job_.id, wall_now().time_since_epoch() / 1s, model(), status, rest);
  }

  // A hidden part has no tokens of its own to open it.
  void move_to(std::string& out, Part part) {
    if (open_ == Part::none && part != Part::reasoning && answer_start() > 0)
      move_to(out, Part::reasoning);
    if (open_ == Part::text) {
      say(out, "output_text.done",
          fmt::format(R"({},"text":"{}","logprobs":[])", place(open_), whole_answer()));
      say(out, "content_part.done",
          fmt::format(R"({},"part":{})", place(open_), text_part(whole_answer())));
    } else if (open_ == Part::tool_call) {
      say(out, "function_call_arguments.done",
          fmt::format(R"({},"name":{},"arguments":"{}")", place(open_), json_string(job_.tool),
                      whole_answer()));
    }
    if (open_ != Part::none) {
      say(out, "output_item.done",
          fmt::format(R"("output_index":{},"item":{})", index_of(open_), item(open_, true)));
    }
    open_ = part;
    if (part == Part::none) return;
    say(out, "output_item.added",
        fmt::format(R"("output_index":{},"item":{})", index_of(part), item(part, false)));
    if (part == Part::text)
      say(out, "content_part.added", fmt::format(R"({},"part":{})", place(part), text_part("")));
  }

  void preamble(std::string& out) override {
    for (const char* name : {"created", "in_progress"}) {
      say(out, name, R"("response":)" + response("in_progress", R"("output":[])"));
    }
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    const Part part = part_at(first);
    if (part != open_) move_to(out, part);
    const char* other =
        part == Part::reasoning ? "reasoning_text.delta" : "function_call_arguments.delta";
    say(out, part == Part::text ? "output_text.delta" : other,
        fmt::format(R"({},"delta":"{}"{})", place(part), text(first, count),
                    part == Part::text ? R"(,"logprobs":[])" : ""));
  }

  void error(std::string& out) override {
    say(out, "failed",
        R"("response":)" +
            response("failed",
                     fmt::format(R"("output":[],"error":{{"code":"server_error","message":"{}"}})",
                                 simulated_failure().message)));
  }

  void ending(std::string& out) override {
    move_to(out, Part::none);
    say(out, job_.capped ? "incomplete" : "completed", R"("response":)" + whole_reply());
  }

  std::string whole_reply() override {
    const auto [input, cached, output, reasoning] = counts();
    std::string items = answer_start() > 0 ? item(Part::reasoning, true) : "";
    if (output > answer_start())
      items += (items.empty() ? "" : ",") + item(part_at(answer_start()), true);
    std::string rest = fmt::format(R"("output":[{}])", items);
    if (job_.capped) rest += R"(,"incomplete_details":{"reason":"max_output_tokens"})";
    if (job_.include_usage) {
      rest +=
          fmt::format(R"(,"usage":{{"input_tokens":{},"input_tokens_details":{{"cached_tokens":{},)"
                      R"("cache_write_tokens":0}},"output_tokens":{},)"
                      R"("output_tokens_details":{{"reasoning_tokens":{}}},"total_tokens":{}}})",
                      input, cached, output, reasoning, input + output);
    }
    return response(job_.capped ? "incomplete" : "completed", rest);
  }

  std::string lane_ =
      job_.lane.empty() ? "" : fmt::format(R"("stream_id":{},)", json_string(job_.lane));
  Part open_ = Part::none;
  std::int64_t sequence_ = 0;
};

}  // namespace

constexpr WireFormat responses_wire{.api = Api::openai_responses,
                                    .make = make_wire<ResponsesWire>,
                                    .turns = "input",
                                    .system = "instructions",
                                    .cap = "max_output_tokens",
                                    .count_path = "/responses/input_tokens"};
constexpr WireFormat responses_socket_wire = [] {
  WireFormat format = responses_wire;
  format.event_end = "\n";
  format.json_lines = true;
  return format;
}();

}  // namespace tokenpace::sim
