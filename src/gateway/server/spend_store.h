#pragma once

// Keeps what the keys have spent in a file, through restarts and crashes.

#include <optional>
#include <string>
#include <thread>

#include "gateway/routing/dispatcher.h"
#include "gateway/telemetry/log.h"
#include "store/spend_file.h"

namespace tokenpace::gateway {

// It also loads what other gateways add to the same file, as an old one does while it drains.
class SpendStore {
 public:
  // Fills the dispatcher's ledger from the file. Throws Error.
  SpendStore(std::string path, routing::Dispatcher& dispatcher, telemetry::Log& log);

 private:
  void exchange();
  void maintain();

  std::string path_;
  routing::Dispatcher& dispatcher_;
  telemetry::Log& log_;

  // Only the background thread uses these.
  std::optional<store::SpendFile> file_;
  Day pruned_on_;
  bool failing_ = false;
  std::jthread thread_;
};

}  // namespace tokenpace::gateway
