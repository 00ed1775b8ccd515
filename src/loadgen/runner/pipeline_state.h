#pragma once
// A pipeline as a target: its stages, and what one command has learnt about them.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "loadgen/pipeline/plan.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

struct StageState {
  std::unique_ptr<TargetState> target_state;
  std::int64_t sharers = 1;  // the command's targets that draw on its quota

  // From calibration's turn.
  std::shared_ptr<const Chat> typical_input;
  std::optional<std::int64_t> input_tokens;
  std::int64_t passages = 0, passage_bytes = 0;  // that it gave
  bool unmarked_reasoning = false;               // see pipeline::StagePlan

  [[nodiscard]] const Target& target() const { return target_state->target; }
};

struct PipelineState {
  pipeline::Layout layout;
  std::vector<StageState> stages;  // as in the layout

  // Differs between two pipelines that would send different requests. It holds no credential.
  [[nodiscard]] std::string fingerprint() const;
};

// The same load on one stage of a pipeline alone. Once the pipeline has been calibrated, it has the
// input that the stage got in a turn; for a text model, made-up prompts of that length.
BenchmarkSpec stage_spec(const BenchmarkSpec& spec, std::size_t place);

// For a spec whose target is a pipeline, with its stages as they are known at this moment.
pipeline::TurnPlan turn_plan(const BenchmarkSpec& spec);

// Makes `call` one turn. A plan that is absent is made from `spec` for each client, and so has what
// calibration has learnt by then.
void send_turns(llm::CallSettings& call, const BenchmarkSpec& spec,
                std::optional<pipeline::TurnPlan> plan = {});

// Notes in `conditions` what the pipeline is.
void describe_pipeline(Conditions& conditions, const PipelineState& state);

}  // namespace tokenpace::loadgen
