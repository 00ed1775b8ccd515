#pragma once

// Sets the output cap or the reasoning effort that lets a reply end within the budget's total.

#include "config/gateway_settings.h"

namespace tokenpace::gateway::output_limit {

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

}  // namespace tokenpace::gateway::output_limit
