#pragma once
// The output of `tune`, as text and JSON.
#include <string>

#include "commands/tune/tuning.h"
#include "results/render/style.h"

namespace tokenpace::tune {

std::string render_launch(const Launch& launch,
                          const results::Style& style);  // one line, as it ends
std::string render_tuning(const Tuning& tuning, const results::Style& style);

// One result for each variant that has figures, with its launches taken together.
results::RunSummary summary_of(const Tuning& tuning, const Run& run);
std::string render_tuning_json(const Tuning& tuning, const results::RunSummary& summary);

}  // namespace tokenpace::tune
