#pragma once
// Fits the model of a server to requests that were measured from outside it.
#include <optional>
#include <span>

#include "commands/plan/server_model.h"
#include "commands/plan/traffic.h"

namespace tokenpace::plan {

constexpr std::int64_t fewest_to_fit = 10;

// All their targets are taken to be alike. Nothing where too few requests succeeded.
std::optional<ServerModel> fit_server(std::span<const Traffic> measured);

}  // namespace tokenpace::plan
