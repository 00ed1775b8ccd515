#pragma once
// The options of `watch`, and the function that runs it.
#include <optional>
#include <string>

#include "commands/common/bench_options.h"
#include "commands/watch/watch.h"

namespace tokenpace::watch {

struct WatchOptions {
  BenchOptions bench;
  WatchSettings settings;
  std::optional<std::string> webhook;
  bool daily_given = false;
  bool no_keys = false;
};

ExitStatus run_watch(WatchOptions& options);

// With its time: an alert to standard output, and the rest to standard error.
void print_event(WatchWorld::Kind kind, const std::string& text);

}  // namespace tokenpace::watch
