#pragma once

// A selection's figures, as the console's JSON.

#include "base/json_writer.h"
#include "results/history/figures.h"

namespace tokenpace::console {

void write_totals(JsonWriter& json, const history::Totals& totals);  // into an open object

}  // namespace tokenpace::console
