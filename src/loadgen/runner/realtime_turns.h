#pragma once
// What a run needs in order to measure a realtime target: its calls, and its later turns.

#include <cstdint>
#include <functional>
#include <string>

#include "llm/client/call.h"
#include "loadgen/generator/task.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

void call_in_realtime(llm::CallSettings& call, const BenchmarkSpec& spec);

// Over which a closed loop's callers begin. All are then speaking at once, but each stops at a time
// of its own, as people do.
Duration stagger_of(const BenchmarkSpec& spec);

// A task's `follow`: each turn says the clip after the last, and is billed for those before it too.
std::function<Request(std::string)> later_turns(const Target& target,
                                                std::shared_ptr<const Clips> clips,
                                                const Request& first);

}  // namespace tokenpace::loadgen
