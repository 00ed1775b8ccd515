#pragma once
// The wire formats of the simulator's replies.

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "model/api.h"
#include "sim/job.h"

namespace tokenpace::sim {

// What the simulated server knows about a reply by its end.
struct ReplyTimings {
  std::int64_t cached_tokens = 0;
  Duration queue{}, load{}, prefill{}, decode{};
};

// Writes one job's reply in its API's format, appending to `out`. Each API has a file.
class Wire {
 public:
  Wire(const Settings& settings, const Job& job, const ReplyTimings& timings)
      : settings_(settings), job_(job), timings_(timings) {}
  virtual ~Wire() = default;
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;

  // What goes out before any token, with the faults that add an event.
  virtual void begin(std::string& out);
  // These are all of one kind: reasoning, or the answer.
  virtual void tokens(std::string& out, std::int64_t first, std::int64_t count) = 0;
  virtual void error(std::string& out);
  virtual void interrupted(std::string& /*out*/, std::string_view /*reason*/) {}
  virtual void ending(std::string& out) = 0;
  virtual std::string whole_reply() = 0;

 protected:
  enum class Part : std::uint8_t { none, reasoning, text, tool_call };
  struct Counts {
    std::int64_t input, cached, output, reasoning;
  };

  virtual void preamble(std::string& /*out*/) {}

  void open_event(std::string& out, std::string_view name = {}) const;
  void close_event(std::string& out) const;
  void event(std::string& out, std::string_view data, std::string_view name = {}) const;

  [[nodiscard]] Part part_at(std::int64_t token) const;
  [[nodiscard]] std::int64_t answer_start() const;
  // The inside of a JSON string. A tool call's tokens spell out its arguments.
  void append_text(std::string& out, std::int64_t first, std::int64_t count) const;
  [[nodiscard]] std::string text(std::int64_t first, std::int64_t count) const;
  [[nodiscard]] std::string whole_reasoning() const;  // empty unless it has a field of its own
  [[nodiscard]] std::string whole_answer() const;
  [[nodiscard]] std::string arguments() const;  // as an object
  [[nodiscard]] std::string model() const { return json_string(settings_.model); }
  [[nodiscard]] Counts counts() const;
  [[nodiscard]] bool calls_tool() const {
    return part_at(job_.output_tokens - 1) == Part::tool_call;
  }

  const Settings& settings_;
  const Job& job_;
  const ReplyTimings& timings_;
};

// The error, and the list of models, as OpenAI gives them. They write into an open object,
// and the second leaves its list's one model open.
void write_openai_refusal(JsonWriter& json, const Refusal& refusal);
void write_openai_models(JsonWriter& json, const std::string& model);

template <class T>
std::unique_ptr<Wire> make_wire(const Settings& settings, const Job& job,
                                const ReplyTimings& timings) {
  return std::make_unique<T>(settings, job, timings);
}

// All that the simulator knows of one API but for its paths. It is kept apart from the API's
// Dialect, so that a mistake in one is caught by the other.
struct WireFormat {
  Api api;
  std::unique_ptr<Wire> (*make)(const Settings&, const Job&, const ReplyTimings&);
  std::string_view turns = "messages", system, cap = "max_tokens";
  std::string_view options;  // the object that holds the cap, if not the request itself
  std::string_view count_path, count_member = "input_tokens";  // the path's ending
  std::string_view event_end = "\n\n", error_event;
  bool json_lines = false, streams_by_default = false, usage_is_optional = false;
  bool needs_cap = false, caches_only_marked = false, reasons_in_tags = false;
  void (*write_refusal)(JsonWriter&, const Refusal&) = write_openai_refusal;
  void (*write_models)(JsonWriter&, const std::string& model) = write_openai_models;
};

extern const WireFormat chat_wire, completions_wire, responses_wire, anthropic_wire, gemini_wire,
    ollama_wire;
extern const WireFormat responses_socket_wire, realtime_wire;
inline constexpr std::array wire_formats{&chat_wire,      &completions_wire, &responses_wire,
                                         &anthropic_wire, &gemini_wire,      &ollama_wire};

Refusal simulated_failure();
std::string refusal_body(const WireFormat& format, const Refusal& refusal);
std::string models_body(const WireFormat& format, const Settings& settings);

}  // namespace tokenpace::sim
