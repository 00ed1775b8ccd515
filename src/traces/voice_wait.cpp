#include "traces/voice_wait.h"

#include <algorithm>

#include "traces/conventions.h"

namespace tokenpace::traces {
namespace {

// LiveKit keeps these spans outside the turn, but gives their lengths on it. They overlap: the
// turn cannot end before its transcript has come.
void add_user_stages(std::vector<Stage>& stages, const SpanFacts& turn, double wait_ms) {
  const auto add = [&](const char* name, double from_ms, std::optional<double> to_ms) {
    if (!to_ms || *to_ms <= from_ms || *to_ms > wait_ms) return;
    Stage& stage = stages.emplace_back();
    stage.kind = Stage::Kind::span;
    stage.name = name;
    stage.start_ms = from_ms;
    stage.ms = *to_ms - from_ms;
  };
  add("transcription", 0, turn.transcript_ms);
  add("end of turn", turn.transcript_ms.value_or(0), turn.end_of_turn_ms);
}

}  // namespace

VoiceWait wait_of_turn(std::span<const Node> tree, std::size_t turn) {
  VoiceWait wait;
  std::optional<WallTime> sound, heard;
  for (std::size_t place = turn + 1; place < tree[turn].after; place = tree[place].after) {
    const Node& node = tree[place];
    if (!sound && marks_first_sound(node.span->name)) sound = node.start;
    if (wait.speech) continue;
    if (node.span->role == Role::transcription) heard = node.start;
    if (node.span->role == Role::speech && node.span->known().first_ms) wait.speech = place;
  }
  const std::optional<double> wait_ms = tree[turn].span->known().turn_ms;
  if (wait.speech) {
    const Node& speech = tree[*wait.speech];
    const double first_ms = speech.span->known().first_ms.value_or(0);
    // LiveKit opens the span at the model's first token, and times it from the first sentence.
    wait.spoken_from = sound ? std::max(speech.start, time_after(*sound, -first_ms)) : speech.start;
    if (!sound && !heard) sound = time_after(speech.start, first_ms);
  }
  wait.start = sound && wait_ms ? time_after(*sound, -*wait_ms) : heard;
  return wait;
}

void fit_stages_to_wait(std::vector<Stage>& stages, std::span<const Node> tree, std::size_t turn,
                        const VoiceWait& wait) {
  const SpanFacts& facts = tree[turn].span->known();
  if (!wait.start || !facts.turn_ms) {
    for (Stage& stage : stages) stage.background = true;
    return;
  }
  const double wait_ms = *facts.turn_ms;
  const double spoken_ms = wait.speech ? ms_between(*wait.start, wait.spoken_from) : wait_ms;
  for (std::size_t place = turn; Stage & stage : stages) {
    const Span& span = *tree[++place].span;
    const double end_ms = stage.start_ms + stage.ms;
    if (wait.speech && place >= *wait.speech && place < tree[*wait.speech].after) {
      stage.start_ms = std::clamp(spoken_ms, stage.start_ms, std::max(end_ms, stage.start_ms));
      stage.ms = end_ms - stage.start_ms;
      stage.background = stage.start_ms >= wait_ms;
      if (!stage.background && end_ms > wait_ms) stage.handoff_ms = wait_ms - stage.start_ms;
    } else if (stage.start_ms >= spoken_ms || span.role == Role::speech ||
               marks_first_sound(span.name) || (!wait.speech && end_ms > wait_ms)) {
      // Without the speech's span, nothing says when a model that was still writing handed off.
      stage.background = true;
    } else if (end_ms > spoken_ms) {
      stage.handoff_ms = spoken_ms - stage.start_ms;
    }
  }
  add_user_stages(stages, facts, wait_ms);
}

}  // namespace tokenpace::traces
