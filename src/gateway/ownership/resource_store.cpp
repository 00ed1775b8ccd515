#include "gateway/ownership/resource_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "store/network_disk.h"

namespace tokenpace::gateway {
namespace {

constexpr Duration maintenance_interval = 250ms;
constexpr std::size_t most_pending = 100'000, rows_at_a_time = 1'000;

constexpr const char* resources_schema = R"(
CREATE TABLE ids (row INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL, owner INTEGER NOT NULL,
  target INTEGER NOT NULL, created_us INTEGER NOT NULL, lasting INTEGER NOT NULL,
  UNIQUE (id, owner, created_us));
)";

std::int64_t as_column(std::uint64_t hash) { return std::bit_cast<std::int64_t>(hash); }

void insert_rows(const sqlite::Connection& connection, std::span<const Resource> resources) {
  if (resources.empty()) return;
  connection.write([&] {
    sqlite::Statement insert(connection, "INSERT OR IGNORE INTO ids VALUES (NULL,?,?,?,?,?)");
    for (const Resource& each : resources) {
      for (const std::int64_t value :
           {as_column(each.id), as_column(each.owner), as_column(each.target), each.created_us,
            std::int64_t{each.lasting ? 1 : 0}})
        insert.bind(value);
      insert.step();
    }
  });
}

void delete_rows(const sqlite::Connection& connection, std::span<const Resource> resources) {
  if (resources.empty()) return;
  connection.write([&] {
    for (const Resource& each : resources)
      connection.run("DELETE FROM ids WHERE id = ? AND owner = ? AND created_us = ?",
                     {as_column(each.id), as_column(each.owner), each.created_us});
  });
}

void append(std::vector<Resource>& list, std::span<const Resource> more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

ResourceStore::ResourceStore(std::string path, ResourceTable& table, telemetry::Log& log)
    : path_(std::move(path)), table_(table), log_(log) {
  open();
  load_new_rows();
  thread_ = std::thread([this] {
    for (bool last = false; !last; maintain()) {
      std::unique_lock lock(mutex_);
      last = woken_.wait_for(lock, maintenance_interval, [&] { return stopping_; });
    }
  });
}

ResourceStore::~ResourceStore() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void ResourceStore::open() {
  if (files_) files_->remove_orphaned_log();
  {
    const std::scoped_lock lock(mutex_);
    nonblocking_.reset();
  }
  blocking_.reset();
  auto patient = std::make_unique<sqlite::Connection>(path_);
  if (patient->number("PRAGMA user_version") > version)
    throw Error(path_ + " was written by a newer tokenpace.",
                "Upgrade, or choose another place with --db.");
  const bool on_network = store::is_on_network(path_);
  patient->choose_journal(on_network);
  patient->write([&] {
    if (patient->number("PRAGMA user_version") != 0) return;
    patient->run_script(resources_schema);
    patient->run_script(fmt::format("PRAGMA user_version={}", version).c_str());
  });
  blocking_ = std::move(patient);
  files_.emplace(path_);
  last_row_ = 0;
  if (on_network) return;

  // Its writes survive a crash at once, and a power cut after the next checkpoint.
  auto nonblocking = std::make_unique<sqlite::Connection>(path_);
  nonblocking->run_script(
      "PRAGMA synchronous=OFF; PRAGMA wal_autocheckpoint=0; PRAGMA busy_timeout=0");
  const std::scoped_lock lock(mutex_);
  nonblocking_ = std::move(nonblocking);
}

void ResourceStore::save(const ResourceChanges& changes) {
  bool written = false;
  try {
    const std::scoped_lock lock(mutex_);
    if (nonblocking_) insert_rows(*nonblocking_, changes.added);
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
  for (std::size_t read = rows_at_a_time; read == rows_at_a_time;) {
    std::vector<Resource> found;
    sqlite::Statement rows(*blocking_, "SELECT * FROM ids WHERE row > ? ORDER BY row LIMIT ?",
                           {last_row_, static_cast<std::int64_t>(rows_at_a_time)});
    const auto hash = [&](int column) {
      return std::bit_cast<std::uint64_t>(rows.integer(column));
    };
    while (rows.step()) {
      last_row_ = rows.integer(0);
      found.push_back({hash(1), hash(2), hash(3), rows.integer(4), rows.integer(5) != 0});
    }
    read = found.size();
    delete_rows(*blocking_, table_.add(found).removed);
  }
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
    if (!blocking_ || files_->replaced()) {
      everything = true;
      open();
    }
    if (everything) {
      std::vector<Resource> all = table_.all();
      std::ranges::sort(all, {}, &Resource::created_us);
      insert_rows(*blocking_, all);
    }
    insert_rows(*blocking_, changes.added);
    delete_rows(*blocking_, changes.removed);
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
    blocking_->run_script("PRAGMA wal_checkpoint(PASSIVE)");
    failing_ = false;
  } catch (const Error& error) {
    if (!std::exchange(failing_, true))
      log_.event(telemetry::Log::Level::error, "id_store_failed", error.what());
  }
}

}  // namespace tokenpace::gateway
