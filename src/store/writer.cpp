#include "store/recorder.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/scheduling.h"

namespace tokenpace::store {
namespace {

constexpr Duration save_interval = 250ms;
constexpr std::size_t most_records_at_leisure = 2'500;

// A timing thread that woke on this core might otherwise wait for the scheduler's next tick.
void let_others_run() { std::this_thread::yield(); }

template <class Output, class Write>
void write_or_give_up(std::optional<Output>& output, std::vector<Error>& errors, Write write) {
  try {
    if (output) write();
  } catch (const Error& error) {
    errors.push_back(error);
    output.reset();
  }
}

}  // namespace

Recorder::Recorder(Run run, const std::string& database_path,
                   const std::optional<std::string>& records_path)
    : run_(std::move(run)) {
  if (records_path) {
    check_apart(*records_path, database_path);
    file_.emplace(*records_path);
  }
  try {
    database_.emplace(database_path);
    database_->check_writable();
  } catch (const Error& error) {
    if (error.status() != ExitStatus::no_result) throw;
    errors_.push_back(error);
    database_.reset();
  }
  if (file_ && database_) write_stored();
  thread_ = std::thread([this] { this->run(); });
}

Recorder::~Recorder() { stop(); }

void Recorder::save(const ResultInfo& result) {
  const std::scoped_lock lock(mutex_);
  waiting_.results.push_back(result);
}

void Recorder::save(std::vector<Record> records) {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(records, std::back_inserter(waiting_.records));
}

void Recorder::run() {
  give_way();
  Instant due = now();
  for (bool last = false; !last;) {
    due = std::max(due + save_interval, now());
    std::unique_lock lock(mutex_);
    last = wake_.wait_until(lock, due, [this] { return finishing_; });
    const Batch batch = std::exchange(waiting_, {});
    lock.unlock();
    write_or_give_up(database_, errors_, [this] {
      // A part of a run would be reported as if it were the whole.
      if (const auto old = database_->reopen_if_replaced(); old && old->find(run_.id))
        database_->take_in(*old, run_, old->results(run_.id));
    });
    if (batch.results.empty() && batch.records.empty()) continue;
    const bool keeping_up = batch.records.size() < most_records_at_leisure;
    write_or_give_up(file_, errors_, [&] { write_file(batch); });
    write_or_give_up(database_, errors_, [&] {
      database_->save(run_, batch.results, batch.records, keeping_up ? let_others_run : nullptr);
    });
  }
}

void Recorder::write_file(const Batch& batch) {
  for (const ResultInfo& result : batch.results) {
    results_.resize(std::max<std::size_t>(results_.size(), result.index + 1));
    results_[result.index] = result;
  }
  if (!file_ || batch.records.empty()) return;
  for (const Record& record : batch.records) {
    if (std::exchange(result_in_file_, record.result) != record.result) {
      file_->begin_result(run_, results_.at(record.result), RecordFile::Written::live);
    }
    file_->add(record);
  }
  file_->flush();
}

void Recorder::write_stored() {
  for (const ResultInfo& result : database_->results(run_.id)) {
    Batch batch{.results = {result}};
    database_->for_each_record(run_.id, result.index,
                               [&](const Record& record) { batch.records.push_back(record); });
    write_file(batch);
  }
}

void Recorder::stop() {
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

Recorder::Outcome Recorder::finish() {
  stop();
  return {.in_database = database_.has_value(), .errors = errors_};
}

}  // namespace tokenpace::store
