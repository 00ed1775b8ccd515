#pragma once
// A candidate's outcome in words and JSON, for `pick` and `tune` alike.
#include <optional>
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "commands/pick/ranking.h"

namespace tokenpace::pick {

// What follows "Must".
std::string demands_text(const Conditions& conditions, std::optional<double> min_quality);
std::string failures_reason(const results::ResultSummary& result);  // of one that has some
std::string quality_text(const std::optional<results::Quality>& quality);
std::string quality_reason(const Candidate& candidate, double least);
// Why it is out or undecided; nothing for one that fits.
std::vector<std::string> reasons_for(const Candidate& candidate, const PickRule& rule);

// As members of an open object.
void write_quality(JsonWriter& json, const std::optional<results::Quality>& known);

}  // namespace tokenpace::pick
