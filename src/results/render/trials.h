#pragma once
// Trials, and the checks of answers, in words and as JSON.
#include <span>
#include <string>

#include "base/json_writer.h"
#include "results/render/headline.h"
#include "results/summary/agreement.h"
#include "results/summary/trial.h"

namespace tokenpace::results {

Headline headline_of(const TrialFinding& trial);
std::string render_trial(const TrialFinding& trial, const Style& style);
std::string render_agreement(std::span<const Agreement> all, const Style& style);

// Each is a member of an open object.
void write_trials(JsonWriter& json, std::span<const TrialFinding> trials);
void write_agreement(JsonWriter& json, std::span<const Agreement> all);

}  // namespace tokenpace::results
