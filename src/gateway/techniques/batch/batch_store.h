#pragma once

// Keeps batch files, jobs and results in an SQLite file of their own, since unlike records they
// hold prompts and answers.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gateway/techniques/batch/job.h"
#include "store/sqlite/connection.h"

namespace tokenpace::gateway::batch {

// Each change is on the disk when its call returns. A request has at most one result, and a job
// that has ended has one for each. One instance serves one thread. Methods throw Error.
class BatchStore {
 public:
  static constexpr std::int64_t version = 1;

  explicit BatchStore(const std::string& path);

  void add_file(const File& file, std::string_view content);
  [[nodiscard]] std::optional<File> file(const std::string& id, const std::string& owner) const;
  struct Listing {
    std::string purpose, after;  // where they are not empty
    bool oldest_first = false;
    std::int64_t most = 0;
  };
  [[nodiscard]] std::vector<File> files(const std::string& owner, const Listing& listing) const;
  // An owner may store as much as it leaves free on the disk, so none can fill it.
  [[nodiscard]] bool has_space(const std::string& owner, std::int64_t more_bytes) const;
  // Those after `place`, up to about that many bytes.
  [[nodiscard]] std::vector<Line> lines(const std::string& file, std::int64_t place,
                                        std::size_t bytes) const;
  void delete_file(const std::string& id);  // a job that is reading it may finish
  void sweep(std::int64_t at);              // what has expired, or been deleted

  // `check` gets each request of the job's file, and then `checked` may change the job.
  void add_job(Job& job, const std::function<void(const Line&)>& check,
               const std::function<void()>& checked);
  [[nodiscard]] std::optional<Job> job(const std::string& id) const;
  [[nodiscard]] std::vector<Job> jobs(const std::string& owner, const std::string& after,
                                      std::int64_t most) const;
  [[nodiscard]] std::vector<Job> open_jobs() const;  // the oldest first
  [[nodiscard]] std::int64_t count_open_jobs(const std::string& owner) const;
  void cancel(const std::string& id, std::int64_t at);
  void save_provider_state(const Job& job);  // its target, its remote ids and its counts

  // Requests after `place` that have no result, without their line breaks; up to about `bytes`.
  [[nodiscard]] std::vector<Line> pending(const Job& job, std::int64_t place, std::size_t most,
                                          std::size_t bytes = SIZE_MAX) const;
  [[nodiscard]] std::optional<Line> request(const Job& job, std::int64_t place) const;
  void add_results(const std::string& job, std::span<const Result> results);
  // Whatever has no result gets an error. `errors` is JSON.
  void end(const std::string& id, Stage stage, std::int64_t at,
           const std::optional<std::string>& errors = std::nullopt);

 private:
  [[nodiscard]] std::vector<Job> jobs_where(std::string_view rest,
                                            std::initializer_list<Value> parameters) const;
  [[nodiscard]] std::vector<File> files_where(std::string_view rest,
                                              std::initializer_list<Value> parameters) const;
  [[nodiscard]] std::int64_t number(std::string_view sql, const std::string& owner) const;
  void insert(const File& file);
  std::optional<std::string> publish(const Job& job, bool failed, std::int64_t at);

  sqlite::Connection connection_;
};

}  // namespace tokenpace::gateway::batch
