#pragma once
// The output of `pick`, as text and JSON.
#include <string>

#include "commands/pick/ranking.h"
#include "results/render/headline.h"
#include "results/render/style.h"

namespace tokenpace::pick {

results::Headline headline_of(const Pick& pick);
std::string render_pick(const Pick& pick, const results::Style& style);
// `router` is JSON.
std::string render_pick_json(const Pick& pick, const results::RunSummary& summary,
                             std::string_view router = "null");

}  // namespace tokenpace::pick
