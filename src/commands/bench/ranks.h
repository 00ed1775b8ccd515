#pragma once
// Runs `bench` as one rank of many, under --cluster.
#include <optional>

#include "commands/common/bench_options.h"
#include "commands/common/cluster_options.h"
#include "loadgen/distributed/settings.h"

namespace tokenpace::bench {

// Nothing without that flag. Throws Error.
std::optional<distributed::Settings> cluster_settings(const ClusterOptions& cluster,
                                                      const BenchOptions& options);

// For every rank but 0, which has the result and its exit status. Throws Error.
ExitStatus run_follower(const BenchOptions& options, const distributed::Settings& settings);

}  // namespace tokenpace::bench
