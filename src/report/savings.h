#pragma once
#include <span>
#include <string>

#include "analysis/savings.h"
#include "core/json_writer.h"
#include "report/style.h"

namespace tokenpace {

void write_savings(JsonWriter& json, std::span<const Saving> savings);
std::string render_savings(std::span<const Saving> savings, const Style& style);

}  // namespace tokenpace
