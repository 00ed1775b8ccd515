#pragma once
// A plan in words, for a terminal and as JSON.
#include <string>

#include "commands/plan/plan.h"
#include "results/render/headline.h"

namespace tokenpace::plan {

results::Headline headline_of(const Plan& plan);
std::vector<results::Fact> facts_of(const Plan& plan);
std::vector<results::Fact> facts_of(const ServerModel& model);

std::string render_plan(const Plan& plan, const results::Style& style);
// `summary` has the run that was planned for, and the results of any probe.
std::string render_plan_json(const Plan& plan, const results::RunSummary& summary,
                             const std::vector<Warning>& warnings);

}  // namespace tokenpace::plan
