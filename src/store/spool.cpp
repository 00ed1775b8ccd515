#include "store/spool.h"

#include <fmt/format.h>

#include <utility>

#include "base/scheduling.h"
#include "base/units.h"

namespace tokenpace::store {

Spool::Spool(Settings settings, std::unique_ptr<Database> database)
    : settings_(std::move(settings)),
      adding_(settings_.path, settings_.most_bytes),
      sending_(settings_.path, settings_.most_bytes),
      database_(std::move(database)) {
  sending_.try_lock(settings_.run_id);
  thread_ = std::thread([this] { run(); });
}

void Spool::add(const SpooledWrite& write, std::span<const std::span<const Record>> batches) {
  adding_.add(write, batches);
  const std::scoped_lock lock(mutex_);
  has_news_ = true;
  changed_.notify_all();
}

void Spool::flush(Duration patience) {
  std::unique_lock lock(mutex_);
  while (const std::optional<std::int64_t> waiting = adding_.records_of(settings_.run_id)) {
    if (changed_.wait_for(lock, patience, [&, before = sends_] { return sends_ != before; }))
      continue;
    throw Error(fmt::format("{} could not be sent yet, because {}", count_of(*waiting, "record"),
                            failure_.empty() ? "the database does not answer." : failure_),
                fmt::format("They wait in {}. The next bench, serve or collect with this --db on "
                            "this machine sends them.",
                            settings_.path),
                ExitStatus::no_result);
  }
}

void Spool::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Spool::tell(const WriterEvent& event) const {
  if (settings_.report) settings_.report(event);
}

void Spool::run() {
  give_way();
  for (std::unique_lock lock(mutex_); !stopping_;) {
    has_news_ = false;
    lock.unlock();
    std::string failure;
    try {
      send_round();
    } catch (const Error& error) {
      failure = error.what();
    }
    lock.lock();
    if (std::exchange(failure_, failure).empty() != failure.empty())
      tell({failure.empty() ? WriterEvent::Kind::store_back : WriterEvent::Kind::store_away,
            failure});
    changed_.wait_for(lock, 1s, [&] { return stopping_ || (has_news_ && failure.empty()); });
  }
}

void Spool::send_round() {
  if (!database_) database_ = settings_.open();
  if (now() >= look_at_) {
    look_at_ = now() + 5s;
    left_behind_ = sending_.run_ids();
    std::erase_if(left_behind_, [&](const std::string& id) {
      return id == settings_.run_id || !sending_.try_lock(id);
    });
  }
  // The earlier run first, so that `last` is this one.
  if (!left_behind_.empty() && !send_some(left_behind_.front()))
    left_behind_.erase(left_behind_.begin());
  const bool more = !left_behind_.empty() || send_some(settings_.run_id);
  if (settings_.prune_every && now() >= prune_at_) prune();
  const std::scoped_lock lock(mutex_);
  has_news_ = has_news_ || more;
}

bool Spool::send_some(const std::string& run_id) {
  const auto oldest = sending_.oldest(run_id);
  if (!oldest) return false;
  const SpooledWrite& write = oldest->first;
  database_->transaction([&] {
    database_->save(write.run, write.results, {});
    if (write.retention) database_->set_retention(run_id, write.retention);
    database_->save(write.run, {}, write.records);
  });
  sending_.remove_through(run_id, oldest->second);
  const std::scoped_lock lock(mutex_);
  ++sends_;
  changed_.notify_all();
  return true;
}

void Spool::prune() {
  prune_at_ = now() + settings_.prune_every.value_or(1min);
  try {
    if (database_->prune_expired(settings_.run_id, wall_now()) > 0) prune_at_ = now();
  } catch (const Error& error) {
    tell({WriterEvent::Kind::prune_failed, error.what()});
  }
}

}  // namespace tokenpace::store
