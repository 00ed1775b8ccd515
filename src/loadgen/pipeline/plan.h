#pragma once
// All that a turn needs to know of its pipeline.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "llm/client/call.h"
#include "loadgen/pipeline/layout.h"
#include "model/price.h"

namespace tokenpace::pipeline {

constexpr std::size_t most_passages = 1'000;
constexpr std::size_t most_handed_bytes = std::size_t{1} << 20U;  // of each kind of output
constexpr std::size_t most_spoken_bytes = 4'096;  // in one call, which is OpenAI's limit
constexpr std::int64_t most_speech_calls = 256;
constexpr std::int64_t usual_passages = 3;  // that a rerank keeps

struct StagePlan {
  net::Route route;
  llm::CallSettings call;
  std::function<std::string(const Chat&)> render;  // the bytes of its request
  std::optional<Price> price;
  bool hosted = false;
  std::int64_t reasoning_allowance = 0;
  // Its template holds the opening <think>, so its reasoning looks like an answer until it ends.
  bool unmarked_reasoning = false;
};

// Where a text model's prompt gets a number that no earlier prompt had.
enum class Salt : std::uint8_t { none, before_system, after_system };

struct TurnPlan {
  Layout layout;
  std::vector<StagePlan> stages;  // as in the layout
  Salt salt = Salt::before_system;
  std::optional<std::string> cache_key;
  std::int64_t speech_calls = most_speech_calls;  // the last of them has the rest of the answer
  // A stall probe's models are cut short, so a fixed sentence stands for what they say.
  bool probe = false;
  // Optional. It gets each call that has ended, by the place of its stage, before the turn does.
  std::function<void(std::size_t, const Chat& input, llm::Call::Outcome&)> on_call;
};

}  // namespace tokenpace::pipeline
