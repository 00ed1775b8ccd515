#pragma once

// Keeps each trial's state in the store, so that a stop holds for every replica and after a
// restart.

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "gateway/proxy/config_snapshot.h"
#include "gateway/telemetry/log.h"
#include "store/database.h"

namespace tokenpace::gateway {

class TrialSync {
 public:
  TrialSync(std::string location, std::string run, telemetry::Log& log)
      : location_(std::move(location)), run_(std::move(run)), log_(log) {}

  // It also logs a trial that has won, once. Any thread may call it, and it may wait for the store.
  void sync(const ConfigSnapshot& snapshot);

 private:
  std::string location_, run_;
  telemetry::Log& log_;
  std::mutex mutex_;
  std::unique_ptr<store::Database> database_;
  std::map<std::string, std::string> saved_;
  std::set<std::string> won_;
};

}  // namespace tokenpace::gateway
