#pragma once
// What the gateway's techniques saved, for the terminal.
#include <span>
#include <string>

#include "base/json_writer.h"
#include "results/render/style.h"
#include "results/summary/savings.h"

namespace tokenpace::results {

void write_savings(JsonWriter& json, std::span<const Saving> savings);
std::string render_savings(std::span<const Saving> savings, const Style& style);

}  // namespace tokenpace::results
