#pragma once
// Checks the techniques of a route's configuration.

#include <functional>
#include <string>

#include "gateway/proxy/config_snapshot.h"

namespace tokenpace::serve {

// Opens a target by the name that a file gives it, if that has not been done, and says what it is
// called from then on.
using TargetOpener = std::function<std::string(const std::string& name)>;

// Checks a route's techniques against its targets, which are open, and completes them: the targets
// that they name, both tiers, the router. Throws Error.
void prepare_techniques(const std::string& name, gateway::Setup& setup, const TargetOpener& open);

}  // namespace tokenpace::serve
