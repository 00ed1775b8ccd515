#pragma once
// Runs `demo`: a tour of bench, explain and pick on simulated models.
#include <optional>
#include <string>

#include "base/error.h"

namespace tokenpace::demo {

ExitStatus run_demo(const std::optional<std::string>& db);

}  // namespace tokenpace::demo
