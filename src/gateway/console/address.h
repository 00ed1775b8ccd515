#pragma once

// Reads the query of the console's address. docs/reference/console.md lists its parameters.

#include <optional>
#include <string>

#include "results/export/live_pages.h"
#include "results/history/scanner.h"

namespace tokenpace::console {

using Viewer = std::optional<std::string>;  // a key's name, unless it sees everyone's traffic

struct Address {
  history::Selection selection;
  std::optional<std::string> since, id;
  bool of_another_tenant = false;  // than the viewer, so it selects nothing
};

history::Selection all_seen_by(const Viewer& viewer);
// With no `since`, the selection begins at the epoch. Throws Error.
Address parse_address(const results::LivePages::Question& question, WallTime at);

}  // namespace tokenpace::console
