#pragma once
// Runs `bench` as one rank of many, under --cluster.
#include <optional>

#include "cli/bench_flags.h"
#include "cli/cluster_flags.h"
#include "loadgen/distributed/settings.h"

namespace tokenpace::cli {

// Nothing without that flag. Throws Error.
std::optional<distributed::Settings> cluster_settings(const ClusterFlags& cluster,
                                                      const BenchFlags& flags);

// For every rank but 0, which has the result and its exit status. Throws Error.
ExitStatus run_follower(const BenchFlags& flags, const distributed::Settings& settings);

}  // namespace tokenpace::cli
