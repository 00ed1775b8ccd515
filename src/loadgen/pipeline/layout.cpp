#include "loadgen/pipeline/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tokenpace::pipeline {
namespace {

bool any_before(const Layout& layout, const StageLayout& stage, auto matches) {
  return std::ranges::any_of(layout.stages, [&](const StageLayout& other) {
    return other.step < stage.step && matches(other);
  });
}

auto does(Operation operation) {
  return [operation](const StageLayout& stage) { return stage.operation == operation; };
}

// A text model uses up the passages that came before it.
bool has_passages(const Layout& layout, const StageLayout& stage) {
  return any_before(layout, stage, [&](const StageLayout& source) {
    return source.gives_output && !any_before(layout, stage, [&](const StageLayout& other) {
             return other.operation == Operation::generation && other.step > source.step;
           });
  });
}

void check_place(const Layout& layout, const StageLayout& stage) {
  const bool alone = std::ranges::count(layout.stages, stage.step, &StageLayout::step) == 1;
  if (stage.operation == Operation::realtime) {
    throw Error(
        fmt::format("{} is a realtime target, which is a whole turn by itself.", stage.name),
        "Measure it alone, or use a transcription, a text model and speech.");
  }
  if (stage.operation == Operation::transcription && (stage.step > 0 || !alone)) {
    throw Error(fmt::format("{} takes the user's speech, and every other stage needs its "
                            "transcript.",
                            stage.name),
                "Put it first, by itself.");
  }
  if (stage.operation == Operation::speech && (stage.step + 1 < layout.steps() || !alone)) {
    throw Error(fmt::format("{} gives sound, which no other stage can take.", stage.name),
                "Put it last, by itself.");
  }
  for (const StageLayout& other : layout.stages) {
    if (&other == &stage || other.step != stage.step || other.operation != stage.operation ||
        stage.operation == Operation::service)
      continue;
    throw Error(fmt::format("{} and {} give the same kind of output side by side, and only one "
                            "can be handed on.",
                            stage.name, other.name),
                "Put one after the other, or measure each in a pipeline of its own.");
  }
}

void check_input(const Layout& layout, const StageLayout& stage) {
  if (stage.takes_embedding && !any_before(layout, stage, does(Operation::embeddings))) {
    throw Error(fmt::format("the body of {} needs an embedding, and no stage before it gives one.",
                            stage.name),
                "Put an embeddings target before it.");
  }
  if ((stage.operation == Operation::rerank || stage.takes_passages) &&
      !has_passages(layout, stage)) {
    throw Error(fmt::format("{} has no passages to work on.", stage.name),
                "Put a search before it: an http target whose output points to the passages.");
  }
  if (stage.operation == Operation::speech && !layout.last(Operation::generation) &&
      !has_passages(layout, stage)) {
    throw Error(fmt::format("{} has no answer to speak.", stage.name),
                "Put a text model before it, or an http target whose output points to the answer.");
  }
}

void check_output(const Layout& layout, const StageLayout& stage) {
  if (stage.operation != Operation::embeddings || stage.step + 1 == layout.steps()) return;
  if (std::ranges::any_of(layout.stages, [&](const StageLayout& other) {
        return other.step > stage.step && other.takes_embedding;
      }))
    return;
  throw Error(fmt::format("{} gives an embedding, and no stage after it takes one.", stage.name),
              "Follow it with an http target that has the embedding in its body, or leave it out.");
}

}  // namespace

std::optional<std::size_t> Layout::last(Operation operation) const {
  for (std::size_t place = stages.size(); place-- > 0;) {
    if (stages[place].operation == operation) return place;
  }
  return std::nullopt;
}

bool Layout::answers_in_text() const {
  const auto model = last(Operation::generation);
  return model && stages[*model].step + 1 == steps();
}

std::string Layout::text() const {
  std::string all = stages.front().name;
  for (std::size_t i = 1; i < stages.size(); ++i)
    all.append(stages[i].step == stages[i - 1].step ? " + " : " > ").append(stages[i].name);
  return all;
}

void check_layout(const Layout& layout) {
  for (const StageLayout& stage : layout.stages) check_place(layout, stage);
  for (const StageLayout& stage : layout.stages) {
    check_input(layout, stage);
    check_output(layout, stage);
    if (stage.system && stage.operation != Operation::generation) {
      throw Error(fmt::format("{} is no text model, so it takes no system prompt.", stage.name),
                  "Leave that out.");
    }
  }
  if (layout.passages && std::ranges::none_of(layout.stages, &StageLayout::gives_output)) {
    throw Error("passages is set, and no stage gives any.",
                "Add an http target whose output points to them, or leave it out.");
  }
}

}  // namespace tokenpace::pipeline
