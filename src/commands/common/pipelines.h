#pragma once
// Opens a pipeline's stages as targets, and fits a command's flags to it. These throw Error.

#include <functional>
#include <string>
#include <vector>

#include "commands/common/bench_options.h"

namespace tokenpace::inline commands {

using TargetOpener = std::function<OpenTarget(const std::string& name, const TargetOptions&)>;

// `names` are all of the command's targets, some of which may draw on the same quotas.
OpenTarget open_pipeline(const std::string& name, const std::vector<std::string>& names,
                         const config::Config& config, const TargetOptions& options,
                         const TargetOpener& open_stage);

// Refuses what has no meaning for a turn, and completes the spec's conditions.
void fit_to_pipeline(loadgen::BenchmarkSpec& spec, const BenchOptions& options);

}  // namespace tokenpace::inline commands
