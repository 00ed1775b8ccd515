#include "gateway/server/spend_store.h"

#include <utility>

#include "base/error.h"
#include "base/periodic_task.h"

namespace tokenpace::gateway {

SpendStore::SpendStore(std::string path, routing::Dispatcher& dispatcher, telemetry::Log& log)
    : path_(std::move(path)), dispatcher_(dispatcher), log_(log) {
  exchange();
  thread_ = periodic_task(250ms, [this](const std::stop_token&) { maintain(); });
}

void SpendStore::exchange() {
  const bool is_new = !file_ || file_->replaced();
  if (is_new) {
    if (file_) file_->remove_orphaned_log();
    file_.emplace(path_);
  }
  if (const Day today = day_of(wall_now()); std::exchange(pruned_on_, today) != today)
    file_->remove_before(today - spend_is_kept);
  const std::vector<SpendCount> others = file_->read_more();
  std::vector<SpendCount> counts;
  dispatcher_.with_spend([&](routing::SpendLedger& ledger) {
    ledger.merge(others);
    counts = ledger.take_unsaved();
    if (is_new || failing_) counts = ledger.counts();
  });
  file_->raise(counts);
}

void SpendStore::maintain() {
  try {
    exchange();
    failing_ = false;
  } catch (const Error& error) {
    if (!std::exchange(failing_, true))
      log_.event(telemetry::Log::Level::error, "spend_store_failed", error.what());
  }
}

}  // namespace tokenpace::gateway
