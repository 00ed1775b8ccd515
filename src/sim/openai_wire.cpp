// OpenAI's chat and completions APIs.
#include <fmt/format.h>

#include "sim/wire.h"

namespace tokenpace::sim {
namespace {

class OpenAiWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  [[nodiscard]] std::string opening() const {
    const char* chat_object = job_.stream ? "chat.completion.chunk" : "chat.completion";
    return fmt::format(R"({{"id":"{}","object":"{}","created":{},"model":{},"choices":[)", job_.id,
                       chat_ ? chat_object : "text_completion", wall_now().time_since_epoch() / 1s,
                       model());
  }

  [[nodiscard]] std::string call_opening() const {
    return fmt::format(R"("id":"call-{}","type":"function","function":{{"name":{},)", job_.id,
                       json_string(job_.tool));
  }

  [[nodiscard]] std::string_view finish_reason() const {
    if (job_.capped) return "length";
    return calls_tool() ? "tool_calls" : "stop";
  }

  [[nodiscard]] std::string usage() const {
    const auto [input, cached, output, reasoning] = counts();
    std::string out;
    if (job_.include_usage) {
      out +=
          fmt::format(R"(,"usage":{{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                      R"("prompt_tokens_details":{{"cached_tokens":{}}},)"
                      R"("completion_tokens_details":{{"reasoning_tokens":{}}}}})",
                      input, output, input + output, cached, reasoning);
    }
    if (settings_.report_timings) {
      out += fmt::format(
          R"(,"metrics":{{"queue_time_ms":{},"time_to_first_token_ms":{},"generation_time_ms":{}}})",
          to_ms(timings_.queue), to_ms(timings_.prefill), to_ms(timings_.decode));
    }
    return out;
  }

  void preamble(std::string& out) override {
    if (!chat_) return;
    event(out, opening_ +
                   R"({"index":0,"delta":{"role":"assistant","content":"","tool_calls":null},)"
                   R"("finish_reason":null}]})");
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    const Part part = part_at(first);
    open_event(out);
    out += opening_;
    if (!chat_) {
      out += R"({"index":0,"text":")";
    } else if (part == Part::tool_call) {
      out += R"({"index":0,"delta":{"tool_calls":[{"index":0,)";
      out.append(first == answer_start() ? call_opening() : R"("function":{)")
          .append(R"("arguments":")");
    } else {
      out += part == Part::text ? R"({"index":0,"delta":{"content":")"
                                : R"({"index":0,"delta":{"reasoning_content":")";
    }
    append_text(out, first, count);
    out += part == Part::tool_call ? R"("}}])" : "\"";
    out.append(chat_ ? "}" : "").append(R"(,"finish_reason":null}]})");
    close_event(out);
  }

  void error(std::string& out) override {
    Wire::error(out);
    event(out, "[DONE]");
  }

  void ending(std::string& out) override {
    event(out, fmt::format(R"({}{{"index":0,{},"finish_reason":"{}"}}]}})", opening_,
                           chat_ ? R"("delta":{})" : R"("text":"")", finish_reason()));
    if (const std::string counted = usage(); !counted.empty())
      event(out, opening_ + "]" + counted + "}");
    event(out, "[DONE]");
  }

  std::string whole_reply() override {
    std::string said = fmt::format(R"("{}":"{}")", chat_ ? "content" : "text", whole_answer());
    if (calls_tool()) {
      said = fmt::format(R"("content":null,"tool_calls":[{{{}"arguments":"{}"}}}}])",
                         call_opening(), whole_answer());
    }
    if (const std::string reasoning = whole_reasoning(); !reasoning.empty()) {
      said += fmt::format(R"(,"reasoning_content":"{}")", reasoning);
    }
    if (chat_) said = R"("message":{"role":"assistant",)" + said + "}";
    return fmt::format(R"({}{{"index":0,{},"finish_reason":"{}"}}]{}}})", opening_, said,
                       finish_reason(), usage());
  }

  bool chat_ = job_.format == &chat_wire;
  std::string opening_ = opening();  // what every chunk starts with
};

}  // namespace

void write_openai_refusal(JsonWriter& json, const Refusal& refusal) {
  json.key("error").begin_object().text("message", refusal.message);
  json.text("type", refusal.code).text("code", refusal.code).end_object();
}

// OpenAI's list and Anthropic's share a path, so one answer has the members of both.
void write_openai_models(JsonWriter& json, const std::string& model) {
  json.text("object", "list").field("has_more", false).key("data").begin_array().begin_object();
  json.text("id", model).text("object", "model").key("created").raw("0");
  json.text("type", "model").text("display_name", model).text("created_at", "2024-01-01T00:00:00Z");
}

constexpr WireFormat chat_wire{.api = Api::openai_chat,
                               .make = make_wire<OpenAiWire>,
                               .count_path = "/tokenize",
                               .count_member = "count",
                               .usage_is_optional = true};
constexpr WireFormat completions_wire{.api = Api::openai_completions,
                                      .make = make_wire<OpenAiWire>,
                                      .turns = "prompt",
                                      .usage_is_optional = true,
                                      .reasons_in_tags = true};

}  // namespace tokenpace::sim
