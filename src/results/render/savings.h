#pragma once
// What the gateway's techniques saved, for the terminal.
#include <span>
#include <string>

#include "results/render/style.h"
#include "results/summary/savings.h"

namespace tokenpace::results {

std::string render_savings(std::span<const Saving> savings, const Style& style);

}  // namespace tokenpace::results
