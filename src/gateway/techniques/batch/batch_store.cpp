#include "gateway/techniques/batch/batch_store.h"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

#include "base/text.h"
#include "gateway/techniques/batch/input.h"
#include "store/sqlite/schema.h"

namespace tokenpace::gateway::batch {
namespace {

using sqlite::Statement;

// A job's results are lines under the job's own id. When it ends, they move to two files.
constexpr const char* schema = R"(
CREATE TABLE files (id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT, purpose TEXT, bytes INTEGER,
  created_at INTEGER, expires_at INTEGER);
CREATE TABLE lines (file TEXT NOT NULL, place INTEGER NOT NULL, failed INTEGER, text TEXT NOT NULL,
  PRIMARY KEY (file, place));
CREATE TABLE jobs (id TEXT PRIMARY KEY, owner TEXT NOT NULL, input_file TEXT, endpoint TEXT, route TEXT,
  via_provider INTEGER, stage TEXT, created_at INTEGER, total INTEGER, completed INTEGER, failed INTEGER,
  cancelling_at INTEGER, ended_at INTEGER, outputs_kept_s INTEGER, metadata TEXT, errors TEXT,
  output_file TEXT, error_file TEXT, target TEXT, remote_file TEXT, remote_job TEXT);
CREATE INDEX open_jobs ON jobs (ended_at);
)";

}  // namespace

BatchStore::BatchStore(const std::string& path) : connection_(path) {
  connection_.run_script("PRAGMA synchronous=FULL; PRAGMA secure_delete=ON");
  sqlite::prepare_side_file(connection_, version, schema);
}

void BatchStore::insert(const File& file) {
  connection_.run("INSERT INTO files VALUES (?,?,?,?,?,?,?)",
                  {file.id, file.owner, file.name, file.purpose, file.bytes, file.created_at,
                   to_value(file.expires_at)});
}

void BatchStore::add_file(const File& file, std::string_view content) {
  connection_.write([&] {
    insert(file);
    Statement add(connection_, "INSERT INTO lines VALUES (?,?,NULL,?)");
    std::int64_t place = 0;
    for (const std::string_view line : lines_of(content)) {
      add.bind_lasting(file.id);
      add.bind(++place);
      add.bind_lasting(line);
      add.step();
    }
  });
}

std::vector<File> BatchStore::files_where(std::string_view rest,
                                          std::initializer_list<Value> parameters) const {
  Statement rows(connection_,
                 fmt::format("SELECT * FROM files WHERE coalesce(expires_at > {}, 1) AND {}",
                             seconds_now(), rest),
                 parameters);
  std::vector<File> found;
  while (rows.step()) {
    found.push_back(
        {rows.text(0), rows.text(1), rows.text(2), rows.text(3), rows.integer(4), rows.integer(5)});
    from_value(rows.column(6), found.back().expires_at);
  }
  return found;
}

std::optional<File> BatchStore::file(const std::string& id, const std::string& owner) const {
  std::vector<File> found = files_where("id = ? AND owner = ?", {id, owner});
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<File> BatchStore::files(const std::string& owner, const Listing& listing) const {
  return files_where(
      fmt::format("owner = ?1 AND ?2 IN ('', purpose) AND coalesce(rowid {} (SELECT rowid FROM "
                  "files WHERE id = ?3 AND owner = ?1), 1) ORDER BY rowid {} LIMIT ?4",
                  listing.oldest_first ? ">" : "<", listing.oldest_first ? "ASC" : "DESC"),
      {owner, listing.purpose, listing.after, listing.most});
}

std::int64_t BatchStore::number(std::string_view sql, const std::string& owner) const {
  Statement row(connection_, sql, {owner});
  return row.step() ? row.integer(0) : 0;
}

bool BatchStore::has_space(const std::string& owner, std::int64_t more_bytes) const {
  std::error_code unknown;
  const std::uintmax_t on_disk = std::filesystem::space(connection_.path(), unknown).available;
  const std::int64_t in_the_file =
      connection_.number("PRAGMA freelist_count") * connection_.number("PRAGMA page_size");
  const std::int64_t stored = number("SELECT sum(bytes) FROM files WHERE owner = ?", owner);
  return unknown || std::cmp_less_equal(stored + (2 * more_bytes) - in_the_file, on_disk);
}

std::vector<Line> BatchStore::lines(const std::string& file, std::int64_t place,
                                    std::size_t bytes) const {
  Statement rows(connection_,
                 "SELECT place, text FROM lines WHERE file = ? AND place > ? ORDER BY place",
                 {file, place});
  std::vector<Line> found;
  for (std::size_t taken = 0; taken < bytes && rows.step();)
    taken += found.emplace_back(Line{rows.integer(0), rows.text(1)}).text.size();
  return found;
}

void BatchStore::delete_file(const std::string& id) {
  connection_.run("UPDATE files SET expires_at = 0 WHERE id = ?", {id});
  sweep(seconds_now());
}

void BatchStore::sweep(std::int64_t at) {
  constexpr std::string_view gone =
      "(SELECT id FROM files WHERE expires_at <= ? AND id NOT IN (SELECT input_file FROM jobs "
      "WHERE ended_at IS NULL))";
  connection_.write([&] {
    connection_.run(fmt::format("DELETE FROM lines WHERE file IN {}", gone), {at});
    connection_.run(fmt::format("DELETE FROM files WHERE id IN {}", gone), {at});
  });
}

void BatchStore::add_job(Job& job, const std::function<void(const Line&)>& check,
                         const std::function<void()>& checked) {
  connection_.write([&] {
    for (std::vector<Line> some = pending(job, 0, 256); !some.empty();
         some = pending(job, some.back().place, 256)) {
      for (const Line& line : some) check(line);
    }
    checked();
    std::vector<std::string> marks;
    Job::fields(job,
                [&](std::string_view /*name*/, const auto& /*field*/) { marks.emplace_back("?"); });
    Statement add(connection_, fmt::format("INSERT INTO jobs VALUES ({})", join(marks, ",")));
    Job::fields(job,
                [&](std::string_view /*name*/, const auto& field) { add.bind(to_value(field)); });
    add.step();
  });
}

std::vector<Job> BatchStore::jobs_where(std::string_view rest,
                                        std::initializer_list<Value> parameters) const {
  Statement rows(connection_, fmt::format("SELECT * FROM jobs WHERE {}", rest), parameters);
  std::vector<Job> found;
  while (rows.step()) {
    int column = 0;
    Job::fields(found.emplace_back(), [&](std::string_view /*name*/, auto& field) {
      from_value(rows.column(column++), field);
    });
  }
  return found;
}

std::optional<Job> BatchStore::job(const std::string& id) const {
  std::vector<Job> found = jobs_where("id = ?", {id});
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<Job> BatchStore::jobs(const std::string& owner, const std::string& after,
                                  std::int64_t most) const {
  return jobs_where(
      "owner = ?1 AND (?2 = '' OR rowid < (SELECT rowid FROM jobs WHERE id = ?2 AND owner = ?1)) "
      "ORDER BY rowid "
      "DESC LIMIT ?3",
      {owner, after, most});
}

std::vector<Job> BatchStore::open_jobs() const {
  return jobs_where("ended_at IS NULL ORDER BY rowid", {});
}

std::int64_t BatchStore::count_open_jobs(const std::string& owner) const {
  return number("SELECT count(*) FROM jobs WHERE ended_at IS NULL AND owner = ?", owner);
}

void BatchStore::cancel(const std::string& id, std::int64_t at) {
  connection_.run(
      "UPDATE jobs SET stage = 'cancelling', cancelling_at = ? WHERE id = ? AND stage = "
      "'in_progress'",
      {at, id});
}

void BatchStore::save_provider_state(const Job& job) {
  connection_.run(
      "UPDATE jobs SET target = ?, remote_file = ?, remote_job = ?, completed = ?, failed = ? "
      "WHERE id = ?",
      {to_value(job.target), to_value(job.remote_file), to_value(job.remote_job), job.completed,
       job.failed, job.id});
}

std::vector<Line> BatchStore::pending(const Job& job, std::int64_t place, std::size_t most,
                                      std::size_t bytes) const {
  Statement rows(
      connection_,
      "SELECT place, text FROM lines AS asked WHERE file = ? AND place > ? AND NOT EXISTS "
      "(SELECT 1 FROM lines WHERE file = ? AND place = asked.place) ORDER BY place",
      {job.input_file, place, job.id});
  std::vector<Line> found;
  for (std::size_t taken = 0; found.size() < most && taken < bytes && rows.step();) {
    const std::string text = rows.text(1);
    if (const std::string_view request = request_in(text); !request.empty())
      taken += found.emplace_back(Line{rows.integer(0), std::string(request)}).text.size();
  }
  return found;
}

std::optional<Line> BatchStore::request(const Job& job, std::int64_t place) const {
  Statement row(connection_, "SELECT text FROM lines WHERE file = ? AND place = ?",
                {job.input_file, place});
  Line line{place, row.step() ? std::string(request_in(row.text(0))) : ""};
  return line.text.empty() ? std::nullopt : std::optional(std::move(line));
}

void BatchStore::add_results(const std::string& job, std::span<const Result> results) {
  connection_.write([&] {
    if (jobs_where("id = ? AND ended_at IS NULL", {job}).empty()) return;
    std::array<std::int64_t, 2> added{};
    for (const auto& [line, failed] : results) {
      connection_.run("INSERT OR IGNORE INTO lines VALUES (?,?,?,?)",
                      {job, line.place, failed, line.text});
      added.at(failed ? 1 : 0) += connection_.changes();
    }
    connection_.run("UPDATE jobs SET completed = completed + ?, failed = failed + ? WHERE id = ?",
                    {added[0], added[1], job});
  });
}

std::optional<std::string> BatchStore::publish(const Job& job, bool failed, std::int64_t at) {
  File file{new_id(file_prefix), job.owner, job.id + (failed ? "_error.jsonl" : "_output.jsonl"),
            "batch_output",      0,         at};
  connection_.run("UPDATE lines SET file = ? WHERE file = ? AND failed = ?",
                  {file.id, job.id, failed});
  const std::int64_t count = connection_.changes();
  connection_.run(
      fmt::format("UPDATE jobs SET {} = ? WHERE id = ?", failed ? "failed" : "completed"),
      {count, job.id});
  if (count == 0) return std::nullopt;
  file.bytes = connection_.number(
      fmt::format("SELECT sum(length(CAST(text AS BLOB))) FROM lines WHERE file = '{}'", file.id));
  if (job.outputs_kept_s) file.expires_at = at + *job.outputs_kept_s;
  insert(file);
  return file.id;
}

void BatchStore::end(const std::string& id, Stage stage, std::int64_t at,
                     const std::optional<std::string>& errors) {
  connection_.write([&] {
    const std::optional<Job> found = job(id);
    if (!found || found->ended_at) return;
    const std::string code =
        stage == Stage::completed ? "no_result" : fmt::format("batch_{}", name_of(stage));
    for (std::vector<Line> left = pending(*found, 0, 256); !left.empty();
         left = pending(*found, left.back().place, 256)) {
      std::vector<Result> results;
      results.reserve(left.size());
      for (const Line& line : left)
        results.push_back(
            unanswered(line, code, "The batch ended before this request had an answer."));
      add_results(id, results);
    }
    connection_.run(
        "UPDATE jobs SET stage = ?, ended_at = ?, errors = ?, output_file = ?, error_file = ? "
        "WHERE id = ?",
        {to_value(stage), at, to_value(errors), to_value(publish(*found, false, at)),
         to_value(publish(*found, true, at)), id});
  });
}

}  // namespace tokenpace::gateway::batch
