// Google's Gemini API, which sends a tool call whole and has no end marker.
#include <fmt/format.h>

#include <map>

#include "sim/wire.h"

namespace tokenpace::sim {
namespace {

class GeminiWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  [[nodiscard]] std::string part(Part kind, std::string_view words) const {
    if (kind == Part::tool_call) {
      return fmt::format(R"({{"functionCall":{{"name":{},"args":{}}}}})", json_string(job_.tool),
                         arguments());
    }
    return fmt::format(R"({{"text":"{}"{}}})", words,
                       kind == Part::reasoning ? R"(,"thought":true)" : "");
  }

  [[nodiscard]] std::string usage() const {
    if (!job_.include_usage) return {};
    const auto [input, cached, output, reasoning] = counts();
    // It leaves out a count that is zero.
    const auto member = [](std::string_view name, std::int64_t count) {
      return count > 0 ? fmt::format(R"(,"{}TokenCount":{})", name, count) : "";
    };
    return fmt::format(R"(,"usageMetadata":{{"promptTokenCount":{}{}{}{}{}}})", input,
                       member("cachedContent", cached), member("candidates", output - reasoning),
                       member("thoughts", reasoning), member("total", input + output));
  }

  [[nodiscard]] std::string chunk(std::string_view parts, bool last) const {
    const char* finish =
        job_.capped ? R"(,"finishReason":"MAX_TOKENS")" : R"(,"finishReason":"STOP")";
    return fmt::format(
        R"({{"candidates":[{{"content":{{"parts":[{}],"role":"model"}},"index":0{}}}]{},)"
        R"("modelVersion":{},"responseId":"{}"}})",
        parts, last ? finish : "", last ? usage() : "", model(), job_.id);
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    const Part kind = part_at(first);
    if (kind == Part::tool_call && first + count < job_.output_tokens) return;
    event(out, chunk(part(kind, text(first, count)), false));
  }

  void ending(std::string& out) override { event(out, chunk(part(Part::text, ""), true)); }

  std::string whole_reply() override {
    const std::string reasoning = whole_reasoning();
    return chunk((reasoning.empty() ? "" : part(Part::reasoning, reasoning) + ",") +
                     part(calls_tool() ? Part::tool_call : Part::text, whole_answer()),
                 true);
  }
};

void write_gemini_refusal(JsonWriter& json, const Refusal& refusal) {
  const std::map<int, const char*> names{{400, "INVALID_ARGUMENT"},
                                         {401, "UNAUTHENTICATED"},
                                         {404, "NOT_FOUND"},
                                         {429, "RESOURCE_EXHAUSTED"},
                                         {503, "UNAVAILABLE"}};
  json.key("error")
      .begin_object()
      .text("message", refusal.message)
      .field("code", std::int64_t{refusal.status});
  json.text("status", names.contains(refusal.status) ? names.at(refusal.status) : "INTERNAL")
      .end_object();
}

void write_gemini_models(JsonWriter& json, const std::string& model) {
  json.key("models").begin_array().begin_object().text("name", "models/" + model);
}

}  // namespace

constexpr WireFormat gemini_wire{.api = Api::gemini,
                                 .make = make_wire<GeminiWire>,
                                 .turns = "contents",
                                 .system = "systemInstruction",
                                 .cap = "maxOutputTokens",
                                 .options = "generationConfig",
                                 .count_path = ":countTokens",
                                 .count_member = "totalTokens",
                                 .event_end = "\r\n\r\n",
                                 .write_refusal = write_gemini_refusal,
                                 .write_models = write_gemini_models};

}  // namespace tokenpace::sim
