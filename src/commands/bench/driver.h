#pragma once
// Runs `bench`, for that command and for `demo`.

#include "commands/common/bench_options.h"
#include "commands/common/cluster_options.h"
#include "model/source.h"

namespace tokenpace::bench {

// `source` is the command that the run is stored under.
ExitStatus run_bench(const BenchOptions& options, Source source,
                     const ClusterOptions& cluster = {});

}  // namespace tokenpace::bench
