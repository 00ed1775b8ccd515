#pragma once
// Adjusts a model until the measured requests, played through it again, meet what they met.
#include <span>

#include "commands/plan/server_model.h"
#include "commands/plan/timelines.h"

namespace tokenpace::plan {

// It may also change how prompts are read, and find slots and memory that `rough` lacks.
ServerModel calibrated(const ServerModel& rough, std::span<const Timeline> timelines);

}  // namespace tokenpace::plan
