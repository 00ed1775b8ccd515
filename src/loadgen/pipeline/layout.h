#pragma once
// The stages of a pipeline, and the rules for which can feed which.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/api.h"

namespace tokenpace::pipeline {

struct StageLayout {
  std::string name;
  Operation operation = Operation::generation;
  std::size_t step = 0;               // those of one step run side by side
  std::optional<std::string> system;  // a text model's
  bool takes_embedding = false, gives_output = false, takes_passages = false;  // a service's
};

struct Layout {
  std::vector<StageLayout> stages;  // in the order of their steps
  std::optional<std::int64_t> passages;
  bool by_sentence = true;

  [[nodiscard]] std::size_t steps() const { return stages.back().step + 1; }
  [[nodiscard]] bool listens() const {
    return stages.front().operation == Operation::transcription;
  }
  [[nodiscard]] bool speaks() const { return stages.back().operation == Operation::speech; }
  // The place of the last stage that does this.
  [[nodiscard]] std::optional<std::size_t> last(Operation operation) const;
  // Is a text model in the last step, so that a turn ends in its answer?
  [[nodiscard]] bool answers_in_text() const;
  [[nodiscard]] std::string text() const;  // "stt > search + profile > llm > tts"
};

// Throws Error where a stage would lack its input, or its output would be lost.
void check_layout(const Layout& layout);

}  // namespace tokenpace::pipeline
