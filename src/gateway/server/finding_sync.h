#pragma once

// Keeps in the store what trials and checks have found. So a trial stays stopped for every replica
// and after a restart.

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "gateway/proxy/config_snapshot.h"
#include "gateway/telemetry/log.h"
#include "store/database.h"

namespace tokenpace::gateway {

class FindingSync {
 public:
  FindingSync(std::string location, std::string run, telemetry::Log& log)
      : location_(std::move(location)), run_(std::move(run)), log_(log) {}

  // It also logs a trial that has won, once. Any thread may call it, and it may wait for the store.
  void sync(const ConfigSnapshot& snapshot);

 private:
  store::Database& database();
  void save(const std::string& name, const std::string& json);
  void sync_trial(const Route& route);

  std::string location_, run_;
  telemetry::Log& log_;
  std::mutex mutex_;
  std::unique_ptr<store::Database> database_;
  std::map<std::string, std::string> saved_;
  std::set<std::string> won_;
};

}  // namespace tokenpace::gateway
