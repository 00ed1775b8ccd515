#pragma once

// The list of techniques.

#include <span>

#include "config/gateway_settings.h"

namespace tokenpace::gateway {

std::span<const config::TechniqueTable> technique_tables();

}  // namespace tokenpace::gateway
