#pragma once
// Splits a stage that is no call by the spans that count under its name, such as its HTTP requests.
#include <optional>
#include <span>

#include "commands/explain/explanation.h"
#include "commands/explain/stage_waits.h"

namespace tokenpace::explain {

// The times add up to the share's. Nothing where no such span was on the critical path.
std::optional<StageSpans> spans_inside(const results::StageShare& share,
                                       std::span<const Turn> turns);

}  // namespace tokenpace::explain
