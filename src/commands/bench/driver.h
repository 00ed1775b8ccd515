#pragma once
// Runs `bench`, for that command and for `demo`.
#include <string>

#include "commands/common/bench_options.h"
#include "commands/common/cluster_options.h"

namespace tokenpace::bench {

// `source` is the command that the run is stored under.
ExitStatus run_bench(const BenchOptions& options, const std::string& source,
                     const ClusterOptions& cluster = {});

}  // namespace tokenpace::bench
