#pragma once
// Makes the input of a call that generates no text smaller or larger, to find what its size costs.
#include <vector>

#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::explain {

// `size` is that of the spec's own input, as in input_size.h. With it, the sizes returned are far
// enough apart for a curve. There are none where the input has no size.
std::vector<loadgen::BenchmarkSpec> at_other_sizes(const loadgen::BenchmarkSpec& spec, double size);

}  // namespace tokenpace::explain
