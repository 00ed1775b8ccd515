#pragma once

// Keeps a resource table in a file, through restarts and crashes.

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "gateway/ownership/resource_table.h"
#include "gateway/telemetry/log.h"
#include "store/resource_file.h"

namespace tokenpace::gateway {

// It also loads what other gateways add to the same file, as an old one does while it drains. Any
// thread may call it.
class ResourceStore {
 public:
  // Fills the table from the file. Throws Error.
  ResourceStore(std::string path, ResourceTable& table, telemetry::Log& log);

  // A new id is in the file when this returns, unless that would have meant waiting for a lock or a
  // network. Then it is written later, as all else is.
  void save(const ResourceChanges& changes);
  void save_later(const ResourceChanges& changes);

 private:
  void open();
  void load_new_rows();
  void write_pending();
  void maintain();

  std::string path_;
  ResourceTable& table_;
  telemetry::Log& log_;

  std::mutex mutex_;
  std::unique_ptr<store::ResourceFile> nonblocking_;  // may be null
  ResourceChanges pending_;
  bool overflowed_ = false;

  // Only the background thread uses these.
  std::optional<store::ResourceFile> blocking_;
  bool failing_ = false;
  std::jthread thread_;
};

}  // namespace tokenpace::gateway
