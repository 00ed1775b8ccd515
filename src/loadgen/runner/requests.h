#pragma once
// Turns a BenchmarkSpec's workload into requests.

#include <cstdint>
#include <memory>
#include <optional>

#include "base/random.h"
#include "loadgen/generator/task.h"
#include "loadgen/runner/benchmark_spec.h"
#include "loadgen/runner/call_inputs.h"
#include "loadgen/workload/arrivals.h"

namespace tokenpace::loadgen {

// It uses what was known of the target when it was constructed.
class RequestMaker {
 public:
  // `prefix` fixes the text that a warm run shares, and that a trace's blocks stand for. It never
  // comes from --seed: the same command twice must not find its own prompts cached.
  RequestMaker(const BenchmarkSpec& spec, std::uint64_t prefix);

  std::optional<Task> next_task();  // Throws Error, where a file has changed since it was checked.

  Request plain(Chat chat, std::int64_t output_cap);  // with room for any reasoning on top

  // One-token requests, which are not measured.
  Request sizing_probe(std::int64_t words);
  Request tool_probe();                           // with a tool, a call of it and the result
  Request typical_probe(bool warm, bool stream);  // like the workload, and new but for its prefix
  Request image_probe();                          // sizing_probe(0), with the images

  Request typical_turn();  // of a pipeline
  Chat typical_input();    // of a call that generates no text

  // What a prompt of this workload is sized to; nothing for the user's own.
  [[nodiscard]] static std::optional<std::int64_t> tokens_to_size(const BenchmarkSpec& spec);
  [[nodiscard]] static PromptSizer& sizer_for(const BenchmarkSpec& spec);

 private:
  struct Sender;
  struct Draft;
  struct Dialogue;

  Draft made_up(std::int64_t words, std::int64_t output_tokens, bool share_prefix);
  Draft from_trace(const TraceRow& row);
  std::optional<Task> next_recorded_task();
  [[nodiscard]] Duration arrival_of(Duration recorded) const;
  Draft from_file(UserPrompt prompt, bool salted);
  Draft next_call(Task& task);
  Draft next_turn(Task& task);
  void attach_images(Draft& draft, bool shared);
  std::shared_ptr<const audio::Clip> next_clip(Task& task);  // null where there is no speech
  std::optional<Draft> next_draft(Task& task);
  UserPrompt next_prompt(Task& task);
  std::optional<TraceRow> next_row();
  void skip_others();

  Conditions conditions_;
  Workload workload_;
  std::shared_ptr<const Sender> sender_;
  CallInputs calls_;
  ImageTokens image_tokens_;
  std::uint64_t prefix_;
  Random salts_{fresh_seed()};
  Random lengths_;
  Share share_;
  std::int64_t tasks_ = 0;  // of every rank
  std::optional<Arrivals> arrivals_;
  std::shared_ptr<PromptReader> prompts_;
  std::int64_t prompts_used_;
  std::shared_ptr<TraceReader> trace_;
};

}  // namespace tokenpace::loadgen
