#pragma once

// Finds the requests that have one request, response or trace id, for the console.

#include <string>

#include "gateway/console/address.h"

namespace tokenpace::console {

std::string search_json(history::Catalog& catalog, const std::string& id,
                        const Viewer& viewer);  // Throws Error.

}  // namespace tokenpace::console
