#include "gateway/telemetry/record_writer.h"

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "base/scheduling.h"
#include "base/units.h"
#include "store/retention.h"

namespace tokenpace::telemetry {

RecordWriter::RecordWriter(std::string path, Run run, std::optional<Duration> retention, Log& log)
    : path_(std::move(path)), run_(std::move(run)), retention_(retention), log_(log) {
  try {
    database_.emplace(path_);
    database_->check_writable();
  } catch (const Error& error) {
    if (error.status() == ExitStatus::bad_input) throw;
    log_.event(Log::Level::error, "store_failed", error.what());
  }
  thread_ = std::thread([this] { this->run(); });
}

void RecordWriter::add(Batch batch) {
  if (!batch.results.empty()) {
    const std::scoped_lock lock(mutex_);
    for (ResultInfo& result : std::exchange(batch.results, {}))
      results_[result.index] = std::move(result);
  }
  const std::int64_t weight = std::ssize(batch.records);
  const TenantId tenant = batch.tenant;
  batches_.put(std::move(batch), weight, tenant);
}

void RecordWriter::close() {
  batches_.close();
  if (thread_.joinable()) thread_.join();
}

void RecordWriter::run() {
  give_way();
  for (std::vector<Batch> batches; batches_.take(batches, 100ms, 1s);) {
    save(batches, false);
    if (now() >= prune_at_) prune();
    if (dropped() == reported_dropped_ || now() < report_at_) continue;
    log_.event(
        Log::Level::error, "records_dropped",
        fmt::format("{} not stored so far; traffic goes on. {}", count_of(dropped(), "record"),
                    problem_.empty() ? "The store cannot keep up." : problem_),
        {{"dropped", dropped()}});
    reported_dropped_ = dropped();
    report_at_ = now() + 1min;
  }
  save({}, true);
}

// The run is written with every batch, since a user or another gateway may have deleted it.
void RecordWriter::save(const std::vector<Batch>& batches, bool last) {
  std::set<std::int64_t> used;
  for (const Batch& batch : batches) {
    for (const Record& record : batch.records) used.insert(record.result);
  }
  std::vector<ResultInfo> results;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [index, result] : results_) {
      if (last || used.contains(index))
        results.emplace_back(result).ending = last ? StopReason::limit : StopReason::unfinished;
    }
  }
  try {
    reopen_if_replaced();
    if (results.empty()) return;
    if (!database_) database_.emplace(path_);
    database_->connection().write([&] {
      database_->save(run_, results, {});
      store::set_retention(*database_, run_.id, retention_);
      for (const Batch& batch : batches)
        database_->save(run_, {}, batch.records, [] { std::this_thread::yield(); });
    });
    problem_.clear();
  } catch (const Error& error) {
    for (const Batch& batch : batches)
      batches_.count_dropped(std::ssize(batch.records), batch.tenant);
    problem_ = std::string("The cause: ") + error.what();
  }
}

void RecordWriter::reopen_if_replaced() {
  const auto old = database_ ? database_->reopen_if_replaced() : std::nullopt;
  if (!old) return;
  const std::int64_t left = old->counts(run_.id).requests;
  log_.event(Log::Level::warning, "store_replaced",
             fmt::format("The store's file was deleted or replaced, with {} of this run in it. "
                         "The run goes on in {}.",
                         count_of(left, "record"), path_),
             {{"records_in_old_file", left}});
}

void RecordWriter::prune() {
  prune_at_ = now() + std::clamp<Duration>(retention_.value_or(1h) / 10, 1s, 1min);
  try {
    if (database_ && store::prune_some(*database_, run_.id, wall_now()) > 0) prune_at_ = now();
  } catch (const Error& error) {
    log_.event(Log::Level::warning, "prune_failed", error.what());
  }
}

}  // namespace tokenpace::telemetry
