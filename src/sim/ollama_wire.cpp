// Ollama's chat API: lines of JSON, with a tool call sent whole and its timings in the last.
#include <fmt/format.h>

#include "sim/wire.h"

namespace tokenpace::sim {
namespace {

class OllamaWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  [[nodiscard]] std::string line(std::string_view reasoning, std::string_view answer, bool call,
                                 bool last) const {
    std::string message = fmt::format(R"("role":"assistant","content":"{}")", call ? "" : answer);
    if (!reasoning.empty()) message += fmt::format(R"(,"thinking":"{}")", reasoning);
    if (call) {
      message += fmt::format(R"(,"tool_calls":[{{"function":{{"name":{},"arguments":{}}}}}])",
                             json_string(job_.tool), arguments());
    }
    return fmt::format(R"({{"model":{},"created_at":"{}","message":{{{}}},"done":{}{}}})", model(),
                       format_time(wall_now()), message, last, last ? totals() : "");
  }

  [[nodiscard]] std::string totals() const {
    // Its time to load includes the wait for a slot.
    const Duration load = timings_.queue + timings_.load;
    std::string out = fmt::format(
        R"(,"done_reason":"{}","total_duration":{},"load_duration":{},"prompt_eval_duration":{},"eval_duration":{})",
        job_.capped ? "length" : "stop", (load + timings_.prefill + timings_.decode).count(),
        load.count(), timings_.prefill.count(), timings_.decode.count());
    if (job_.include_usage) {
      out += fmt::format(R"(,"prompt_eval_count":{},"eval_count":{})", counts().input,
                         counts().output);
    }
    return out;
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    const Part part = part_at(first);
    if (part == Part::tool_call && first + count < job_.output_tokens) return;
    const std::string words = text(first, count);
    const bool reasoning = part == Part::reasoning;
    event(out,
          line(reasoning ? words : "", reasoning ? "" : words, part == Part::tool_call, false));
  }

  void ending(std::string& out) override { event(out, line("", "", false, true)); }

  std::string whole_reply() override {
    return line(whole_reasoning(), whole_answer(), calls_tool(), true);
  }
};

void write_ollama_refusal(JsonWriter& json, const Refusal& refusal) {
  json.text("error", refusal.message);
}

void write_ollama_models(JsonWriter& json, const std::string& model) {
  json.key("models").begin_array().begin_object().text("name", model).text("model", model);
}

}  // namespace

constexpr WireFormat ollama_wire{.api = Api::ollama,
                                 .make = make_wire<OllamaWire>,
                                 .cap = "num_predict",
                                 .options = "options",
                                 .event_end = "\n",
                                 .json_lines = true,
                                 .streams_by_default = true,
                                 .write_refusal = write_ollama_refusal,
                                 .write_models = write_ollama_models};

}  // namespace tokenpace::sim
