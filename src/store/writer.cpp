#include "store/writer.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "base/lists.h"
#include "base/scheduling.h"

namespace tokenpace::store {
namespace {

constexpr Duration benchmark_interval = 250ms, live_interval = 100ms;
// With more than this waiting, a benchmark's writer is behind, and stops yielding.
constexpr std::size_t most_records_with_yields = 2'500;

// A timing thread that woke on this core might otherwise wait for the scheduler's next tick.
void let_others_run() { std::this_thread::yield(); }

template <class Output, class Write>
void write_or_give_up(Output& output, std::vector<Error>& errors, Write write) {
  try {
    if (output) write();
  } catch (const Error& error) {
    errors.push_back(error);
    output.reset();
  }
}

}  // namespace

Writer::Writer(Run run, std::string location, const Benchmark& benchmark)
    : run_(std::move(run)),
      location_(std::move(location)),
      capacity_(benchmark.capacity),
      queue_(std::numeric_limits<std::int64_t>::max()) {
  if (benchmark.records_path) {
    check_apart(*benchmark.records_path, location_);
    file_.emplace(*benchmark.records_path);
  }
  open_database();
  if (file_ && database_) {
    for (const ResultInfo& result : database_->results(run_.id)) {
      results_[result.index] = result;
      database_->for_each_record(run_.id, result.index,
                                 [&](const Record& record) { write_file({&record, 1}); });
      file_->flush();
    }
  }
  open_spool();
  thread_ = std::thread([this] { this->run(); });
}

Writer::Writer(Run run, std::string location, LiveTraffic live)
    : run_(std::move(run)),
      location_(std::move(location)),
      live_(std::move(live)),
      capacity_(live_->capacity),
      queue_(capacity_) {
  open_database();
  open_spool();
  for (const Error& error : std::exchange(errors_, {})) {
    if (!spool_) live_->report({WriterEvent::Kind::store_failed, error.what()});
  }
  thread_ = std::thread([this] { this->run(); });
}

void Writer::open_database() {
  try {
    database_ = Database::open(location_);
    database_->check_writable();
  } catch (const Error& error) {
    // A benchmark has yet to spend anything, and the address may be wrong.
    if (error.status() != ExitStatus::no_result || (!live_ && is_remote(location_))) throw;
    errors_.push_back(error);
    database_.reset();
  }
}

void Writer::open_spool() {
  if (!is_remote(location_)) return;
  Spool::Settings settings{.run_id = run_.id,
                           .path = spool_path_of(location_, system_environment),
                           .open = [location = location_] { return Database::open(location); }};
  if (live_) {
    settings.prune_every = prune_interval();
    settings.report = live_->report;
  }
  spool_.emplace(std::move(settings), std::move(database_));
}

void Writer::add(ResultInfo result) {
  const std::int64_t index = result.index;
  const std::scoped_lock lock(mutex_);
  changed_[index] = std::move(result);
}

void Writer::add(std::vector<Record> records, Sender sender) {
  const std::int64_t weight = std::ssize(records);
  if (weight > 0) queue_.put({std::move(records), sender}, weight, sender);
}

void Writer::end_results(StopReason ending) {
  const std::scoped_lock lock(mutex_);
  ending_ = ending;
}

void Writer::run() {
  give_way();
  Instant began = now();
  for (bool last = false; !last;) {
    // A result alone does not end the wait. Only a benchmark adds one without records.
    if (live_) {
      queue_.wait(live_interval, 1s);
    } else {
      queue_.wait(began + benchmark_interval - now(), benchmark_interval);
    }
    began = now();
    last = queue_.closed();
    const std::scoped_lock lock(writing_);
    write_waiting();
    if (live_ && now() >= prune_at_) prune();
  }
}

void Writer::write_waiting() {
  // Under one lock, so that results and records are taken as of one moment.
  std::vector<Batch> batches;
  std::unique_lock lock(mutex_);
  queue_.take_now(batches);
  Results changed = std::exchange(changed_, {});
  const std::optional<StopReason> ending = std::exchange(ending_, std::nullopt);
  lock.unlock();

  for (const auto& [index, result] : changed) results_[index] = result;
  if (ending) {
    for (auto& [index, result] : results_) result.ending = *ending;
    changed = results_;
  }
  if (live_) {
    write_live(batches, changed);
  } else {
    write_benchmark(std::move(batches), changed);
  }
}

void Writer::write_now(std::vector<Record>& records) {
  const std::scoped_lock lock(writing_);
  write_waiting();
  Batch batch{std::move(records)};
  records.clear();
  try {
    reopen_and_write({&batch, 1}, {});
  } catch (const Error&) {
    records = std::move(batch.records);
    throw;
  }
}

void Writer::flush() {
  const std::scoped_lock lock(writing_);
  write_waiting();
  if (spool_) spool_->flush(1s);
}

void Writer::write_benchmark(std::vector<Batch> batches, const Results& changed) {
  // They are many and small, and each would cost the store a statement.
  for (std::size_t i = 1; i < batches.size(); ++i) {
    std::vector<Record> records = std::move(batches[i].records);
    std::ranges::move(records, std::back_inserter(batches[0].records));
  }
  if (batches.size() > 1) batches.resize(1);
  write_or_give_up(file_, errors_, [&] {
    for (const Batch& batch : batches) write_file(batch.records);
    if (!batches.empty()) file_->flush();
  });
  write_or_give_up(spool_, errors_, [&] { write_database(batches, changed); });
  write_or_give_up(database_, errors_, [&] {
    // A part of a run would be reported as if it were the whole.
    if (const auto old = database_->reopen_if_replaced(); old && old->find(run_.id))
      database_->copy_from(*old, run_, old->results(run_.id));
    write_database(batches, changed);
  });
}

void Writer::reopen_and_write(std::span<const Batch> batches, const Results& changed) {
  if (!database_ && !spool_ && (!batches.empty() || !changed.empty()))
    database_ = Database::open(location_);
  if (const auto old = database_ ? database_->reopen_if_replaced() : nullptr)
    live_->report(
        {.kind = WriterEvent::Kind::store_replaced, .records = old->counts(run_.id).requests});
  write_database(batches, changed);
}

void Writer::write_live(std::span<const Batch> batches, const Results& changed) {
  try {
    reopen_and_write(batches, changed);
    if (!batches.empty()) cause_.clear();
  } catch (const Error& error) {
    for (const Batch& batch : batches)
      queue_.count_dropped(std::ssize(batch.records), batch.sender);
    cause_ = error.what();
  }
  report_drops();
}

// A batch takes its run and results along, since a user or another gateway may have deleted them.
void Writer::write_database(std::span<const Batch> batches, const Results& changed) {
  if (batches.empty() && changed.empty()) return;
  std::set<std::int64_t> needed;
  std::size_t count = 0;
  for (const Batch& batch : batches) {
    for (const Record& record : batch.records) needed.insert(record.result);
    count += batch.records.size();
  }
  std::vector<ResultInfo> results;
  for (const auto& [index, result] : results_) {
    if (needed.contains(index) || changed.contains(index)) results.push_back(result);
  }
  if (spool_) {
    spool_->add(
        {run_, live_ ? live_->retention : std::nullopt, std::move(results)},
        map_to_vector(batches, [](const Batch& batch) { return std::span(batch.records); }));
    return;
  }
  const bool yields = live_ || count < most_records_with_yields;
  database_->transaction([&] {
    database_->save(run_, results, {});
    if (live_) database_->set_retention(run_.id, live_->retention);
    for (const Batch& batch : batches)
      database_->save(run_, {}, batch.records, yields ? let_others_run : nullptr);
  });
}

void Writer::write_file(std::span<const Record> records) {
  for (const Record& record : records) {
    if (std::exchange(result_in_file_, record.result) != record.result)
      file_->begin_result(run_, results_.at(record.result), RecordFile::Written::live);
    file_->add(record);
  }
}

Duration Writer::prune_interval() const {
  return std::clamp<Duration>(live_->retention.value_or(1h) / 10, 1s, 1min);
}

void Writer::prune() {
  prune_at_ = now() + prune_interval();
  try {
    if (database_ && database_->prune_expired(run_.id, wall_now()) > 0) prune_at_ = now();
  } catch (const Error& error) {
    live_->report({WriterEvent::Kind::prune_failed, error.what()});
  }
}

void Writer::report_drops() {
  if (dropped() == reported_dropped_ || now() < report_at_) return;
  reported_dropped_ = dropped();
  report_at_ = now() + 1min;
  live_->report({WriterEvent::Kind::records_dropped, cause_, reported_dropped_});
}

void Writer::stop() {
  queue_.close();
  if (thread_.joinable()) thread_.join();
}

std::vector<Error> Writer::finish() {
  stop();
  write_or_give_up(spool_, errors_, [&] { spool_->flush(live_ ? 3s : 20s); });
  spool_.reset();
  if (live_) {
    for (const Error& error : std::exchange(errors_, {}))
      live_->report({WriterEvent::Kind::store_failed, error.what() + (" " + error.fix())});
  }
  return errors_;
}

}  // namespace tokenpace::store
