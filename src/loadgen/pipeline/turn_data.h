#pragma once
// What a turn hands from stage to stage. It does no I/O.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "loadgen/pipeline/plan.h"

namespace tokenpace::pipeline {

class TurnData {
 public:
  // `input` has the user's speech, or their question as its last message, and the cap on an answer.
  TurnData(const TurnPlan& plan, std::shared_ptr<const Chat> input, std::uint64_t salt);

  // Nothing for a rerank with no passages, which an app would skip. It is not for speech.
  [[nodiscard]] std::optional<Chat> input_for(std::size_t place) const;
  [[nodiscard]] Chat speech_input(std::string text) const;

  // Takes the output of a stage that has succeeded. Returns why that is of no use, if so.
  std::optional<llm::Cut> take(std::size_t place, const llm::Call::Outcome& outcome);
  void end_step();  // Its outputs are then inputs.

  [[nodiscard]] const std::string& text() const { return text_; }
  // The last text model's answer, or else what the services gave.
  [[nodiscard]] std::string answer() const;

 private:
  [[nodiscard]] Chat prompt_for(std::size_t place) const;
  std::optional<llm::Cut> take_passages(std::size_t place, std::vector<std::string> found);
  void take_ranking(const std::vector<std::size_t>& ranking);

  const TurnPlan& plan_;
  std::shared_ptr<const Chat> input_;
  std::uint64_t salt_;
  std::string text_, embedding_;
  std::vector<std::string> passages_;
  // By stage, so that a prompt does not depend on which of several side by side ended first.
  std::vector<std::vector<std::string>> found_;
  std::size_t found_count_ = 0, found_bytes_ = 0;
};

// Those in a service's reply.
std::vector<std::string> passages_in(const llm::Call::Outcome& outcome);

// What a text model is told where the pipeline and the prompt say nothing.
std::string_view usual_system_prompt(const Layout& layout);

}  // namespace tokenpace::pipeline
