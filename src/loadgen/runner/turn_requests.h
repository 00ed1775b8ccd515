#pragma once
// Makes the requests of a pipeline's turns from the user's side of each.

#include <cstdint>
#include <string>

#include "base/random.h"
#include "loadgen/generator/task.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

// `input` has the user's speech or question, and the cap on an answer less any reasoning.
Request turn_request(const BenchmarkSpec& spec, Chat input);

// One that a search and a model can take as they would a user's, and that no cache has seen.
std::string made_up_question(Random& random);

}  // namespace tokenpace::loadgen
