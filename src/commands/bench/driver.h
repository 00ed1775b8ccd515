#pragma once
// Runs `bench`, for that command and for `demo`.
#include <string>

#include "cli/bench_flags.h"
#include "cli/cluster_flags.h"

namespace tokenpace::cli {

// `source` is the command that the run is stored under.
ExitStatus run_bench(const BenchFlags& flags, const std::string& source,
                     const ClusterFlags& cluster = {});

}  // namespace tokenpace::cli
