#pragma once
// The options of `sim`, and the function that runs it.
#include <optional>
#include <string>

#include "base/error.h"
#include "sim/endpoint.h"

namespace tokenpace::sim {

struct SimOptions {
  Settings settings = profile("fast");
  Listening listening{.port = 4002};
  std::optional<std::string> certificate, key;
};

ExitStatus run_sim(SimOptions& options);

}  // namespace tokenpace::sim
