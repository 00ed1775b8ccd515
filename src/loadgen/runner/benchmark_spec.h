#pragma once
// What to measure: a target, a workload and the conditions.

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <functional>
#include "llm/client/microphone.h"
#include "loadgen/generator/rate_limiter.h"
#include "loadgen/generator/share.h"
#include "loadgen/workload/lengths.h"
#include "loadgen/workload/prompt_file.h"
#include "loadgen/workload/sizing.h"
#include "loadgen/workload/task_trace.h"
#include "loadgen/workload/trace_file.h"
#include "model/record.h"
#include "model/run.h"
#include "model/target.h"
#include "net/route.h"

namespace tokenpace::loadgen {

struct PipelineState;

// A target, and what one command has learnt about it. Every result of that target shares it.
struct TargetState {
  TargetState(Target endpoint, net::Route way)
      : target(std::move(endpoint)), route(std::move(way)) {}

  Target target;
  net::Route route;
  RateLimiter rate_limiter{target.limits};

  // Null unless it is a pipeline. `target` then only names it, and its stages are what is called.
  std::shared_ptr<PipelineState> pipeline;

  bool met = false;  // it has accepted a request
  bool simulated = false;
  bool reasons = target.reasoning && target.reasoning != "none";
  std::optional<bool> takes_tools;  // unknown until an agent's task needs them
  std::optional<std::string> answers_as, engine;
  std::optional<double> listing_ms, cold_start_ms;
  std::optional<Instant> first_token_at;  // of the first request that it accepted
  std::vector<Warning> notes;
  // By whether a system message holds the prefix, and by the digits in the length asked for.
  std::map<std::pair<bool, std::size_t>, PromptSizer> sizers;
  std::int64_t prompts_used = 0;
  std::shared_ptr<llm::SpeechCache> encoded_speech = std::make_shared<llm::SpeechCache>();
  std::optional<std::int64_t> image_tokens;  // of all the images in one prompt
  // See llm::CallSettings.
  std::shared_ptr<std::atomic<double>> quickest_upload = std::make_shared<std::atomic<double>>(1e9);
  std::shared_ptr<const Chat> accepted_input;  // of a call that generates no text
};

using Clips = std::vector<std::shared_ptr<const audio::Clip>>;

// What is sent: the user's prompts, a trace's lengths, or made-up prompts of these lengths.
struct Workload {
  std::shared_ptr<const PromptFile> prompts;
  std::shared_ptr<const TraceFile> trace;
  std::shared_ptr<const TaskTrace> tasks;  // in place of that
  std::vector<Warning> notes;              // on how they were read
  Lengths input = Lengths::exactly(500);
  Lengths output = Lengths::exactly(200);
  bool output_chosen = false;  // by the user, so it overrides a file's own

  std::shared_ptr<const Clips> clips;  // the user's speech, each in turn
  // For a call that generates no text.
  std::shared_ptr<const Chat> chat;  // the input of every one, in place of a made-up one
  bool sends_documents = false;
  std::int64_t dimensions = 0;  // of a made-up embedding

  // Null unless it is a replay.
  [[nodiscard]] const TraceTotals* replayed() const {
    return tasks ? &tasks->totals() : trace.get();
  }
};

// One result to measure.
struct BenchmarkSpec {
  TargetState* target_state = nullptr;
  Conditions conditions;  // the user's, and no limits where they gave none
  Workload workload;
  std::optional<Duration> timeout;
  std::optional<std::int64_t> reasoning_allowance;
  bool one_of_many = false;   // so a server that has gone silent must not hold up the rest
  bool times_priming = true;  // for the gain from a cache or a stream, where that is reported
  std::int64_t most_open = 1'000'000;
  // Sets `correct` from the record's answer. It returns false once no more cases are needed.
  std::function<bool(Record&)> grade;
  // Called at each check of the stop rule. Once it returns true, the result ends as `decided`.
  std::function<bool()> enough;

  // Under --cluster: this process, and the seeds of what all ranks must draw alike.
  std::int64_t rank = 0;
  std::optional<std::int64_t> prefix, schedule;

  // A rank that gets no virtual user takes no part.
  [[nodiscard]] Share share() const {
    const std::int64_t all = conditions.ranks.value_or(1);
    const std::int64_t ranks = std::min(all, conditions.concurrency.value_or(all));
    return {rank, ranks, conditions.open_loop() ? ranks : conditions.virtual_users()};
  }

  [[nodiscard]] bool sends_tools() const {
    return conditions.tool_messages && target_state->takes_tools.value_or(false);
  }

  // The user's, else the usual one for a model that is known to reason.
  [[nodiscard]] std::int64_t allowance() const {
    return reasoning_allowance.value_or(target_state->reasons ? 2'048 : 0);
  }
};

}  // namespace tokenpace::loadgen
