#include "gateway/ownership/resource_store.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/periodic_task.h"

namespace tokenpace::gateway {
namespace {

constexpr Duration maintenance_interval = 250ms;
constexpr std::size_t most_pending = 100'000;

void append(std::vector<Resource>& list, std::span<const Resource> more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

ResourceStore::ResourceStore(std::string path, ResourceTable& table, telemetry::Log& log)
    : path_(std::move(path)), table_(table), log_(log) {
  open();
  load_new_rows();
  thread_ = periodic_task(maintenance_interval, [this](const std::stop_token&) { maintain(); });
}

void ResourceStore::open() {
  if (blocking_) blocking_->remove_orphaned_log();
  {
    const std::scoped_lock lock(mutex_);
    nonblocking_.reset();
  }
  blocking_.emplace(path_);
  auto nonblocking = blocking_->open_nonblocking();
  const std::scoped_lock lock(mutex_);
  nonblocking_ = std::move(nonblocking);
}

void ResourceStore::save(const ResourceChanges& changes) {
  bool written = false;
  try {
    const std::scoped_lock lock(mutex_);
    if (nonblocking_) nonblocking_->add(changes.added);
    written = nonblocking_ != nullptr;
  } catch (const Error&) {
    written = false;  // the background thread retries, and logs any error
  }
  save_later(written ? ResourceChanges{.removed = changes.removed} : changes);
}

void ResourceStore::save_later(const ResourceChanges& changes) {
  const std::scoped_lock lock(mutex_);
  append(pending_.added, changes.added);
  append(pending_.removed, changes.removed);
  if (pending_.added.size() + pending_.removed.size() <= most_pending) return;
  pending_ = {};
  overflowed_ = true;
}

void ResourceStore::load_new_rows() {
  for (auto found = blocking_->read_more(); !found.empty(); found = blocking_->read_more())
    blocking_->remove(table_.add(found).removed);
}

void ResourceStore::write_pending() {
  ResourceChanges changes;
  bool everything = false;
  {
    const std::scoped_lock lock(mutex_);
    changes = std::exchange(pending_, {});
    everything = std::exchange(overflowed_, false);
  }
  try {
    if (!blocking_ || blocking_->replaced()) {
      everything = true;
      open();
    }
    if (everything) {
      std::vector<Resource> all = table_.all();
      std::ranges::sort(all, {}, &Resource::created_us);
      blocking_->add(all);
    }
    blocking_->add(changes.added);
    blocking_->remove(changes.removed);
  } catch (const Error&) {
    save_later(changes);
    const std::scoped_lock lock(mutex_);
    overflowed_ = overflowed_ || everything;
    throw;
  }
}

void ResourceStore::maintain() {
  try {
    write_pending();
    load_new_rows();
    blocking_->checkpoint();
    failing_ = false;
  } catch (const Error& error) {
    if (!std::exchange(failing_, true))
      log_.event(telemetry::Log::Level::error, "id_store_failed", error.what());
  }
}

}  // namespace tokenpace::gateway
