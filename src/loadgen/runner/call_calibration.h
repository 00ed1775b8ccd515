#pragma once
// Learns how to call a target that generates no text: embeddings, rerank, transcription, speech or
// a service.

#include <optional>

#include "loadgen/runner/prober.h"

namespace tokenpace::loadgen {

// Finds the path, the fields and the audio format that the server takes, and checks that it takes
// the workload's own input. Returns why there is no point in measuring, if so. Throws Error.
std::optional<Record> calibrate_call(const BenchmarkSpec& spec, Prober& prober);

}  // namespace tokenpace::loadgen
