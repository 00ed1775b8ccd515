#pragma once
// Places the user's wait among the spans of a voice turn. A framework gives only its length.

#include <optional>
#include <span>
#include <vector>

#include "model/stage.h"
#include "traces/span_tree.h"

namespace tokenpace::traces {

struct VoiceWait {
  std::optional<WallTime> start;      // the end of the user's speech
  std::optional<std::size_t> speech;  // the place of the span that made the first sound
  WallTime spoken_from;               // when that had its first sentence
};

VoiceWait wait_of_turn(std::span<const Node> tree, std::size_t turn);

// `stages` are those of the nodes under `turn`, in order, with times from the wait's start.
void fit_stages_to_wait(std::vector<Stage>& stages, std::span<const Node> tree, std::size_t turn,
                        const VoiceWait& wait);

}  // namespace tokenpace::traces
