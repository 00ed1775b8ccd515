#pragma once
// The wire formats of the simulator's replies.

#include <memory>
#include <string>
#include <string_view>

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
  void begin(std::string& out);
  // These are all of one kind: reasoning, or the answer.
  virtual void tokens(std::string& out, std::int64_t first, std::int64_t count) = 0;
  virtual void error(std::string& out);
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
  [[nodiscard]] std::string model() const { return quoted(settings_.model); }
  [[nodiscard]] Counts counts() const;
  [[nodiscard]] bool calls_tool() const {
    return part_at(job_.output_tokens - 1) == Part::tool_call;
  }
  static std::string quoted(std::string_view text);

  const Settings& settings_;
  const Job& job_;
  const ReplyTimings& timings_;
};

std::unique_ptr<Wire> make_wire(const Settings& settings, const Job& job,
                                const ReplyTimings& timings);
std::unique_ptr<Wire> openai_wire(const Settings& settings, const Job& job,
                                  const ReplyTimings& timings);
std::unique_ptr<Wire> responses_wire(const Settings& settings, const Job& job,
                                     const ReplyTimings& timings);
std::unique_ptr<Wire> anthropic_wire(const Settings& settings, const Job& job,
                                     const ReplyTimings& timings);
std::unique_ptr<Wire> gemini_wire(const Settings& settings, const Job& job,
                                  const ReplyTimings& timings);
std::unique_ptr<Wire> ollama_wire(const Settings& settings, const Job& job,
                                  const ReplyTimings& timings);

Refusal simulated_failure();
std::string refusal_body(Api api, const Refusal& refusal);
std::string models_body(Api api, const Settings& settings);

}  // namespace tokenpace::sim
