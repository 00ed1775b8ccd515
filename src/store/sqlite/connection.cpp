#include "store/sqlite/connection.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <span>
#include <utility>

#include "base/error.h"
#include "store/sqlite/database_file.h"

namespace tokenpace::sqlite {
namespace {

constexpr int lock_wait_ms = 30'000;

Error describe(int code, const std::string& path, std::string_view detail) {
  if (path.empty()) {
    return {fmt::format("cannot use a temporary file: {}.", detail),
            "Free some space, or set TMPDIR to a folder that has room.", ExitStatus::no_result};
  }
  const std::string cause = fmt::format("cannot use the database {}: {}.", path, detail);
  switch (code & 0xFF) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
      return {cause, "The disk may be full: free some space, or name another file with --db.",
              ExitStatus::no_result};
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      return {cause, "Another program has held it for 30 s: end that, or name another with --db.",
              ExitStatus::no_result};
    case SQLITE_NOTADB:
    case SQLITE_CORRUPT:
      return {cause, "It was left as it is. Name another file with --db."};
    default:
      return {cause, "Name a file that you may write to, with --db or TOKENPACE_DB."};
  }
}

constexpr const char* gathered_type = "gathered";

void gather(sqlite3_context* context, int count, sqlite3_value** arguments) try {
  using Kind = Gathered::Cell::Kind;
  auto* into = static_cast<Gathered*>(count > 0 ? sqlite3_value_pointer(arguments[0], gathered_type)
                                                : nullptr);
  if (into == nullptr) return;
  for (sqlite3_value* value : std::span(arguments, count).subspan(1)) {
    Gathered::Cell& cell = into->cells.emplace_back();
    const int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER) {
      cell.kind = Kind::integer;
      cell.integer = sqlite3_value_int64(value);
    } else if (type == SQLITE_FLOAT) {
      cell.kind = Kind::real;
      cell.real = sqlite3_value_double(value);
    } else if (type == SQLITE_TEXT) {
      const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
      cell.kind = Kind::text;
      cell.size = sqlite3_value_bytes(value);
      cell.integer = std::ssize(into->text);
      if (bytes != nullptr) into->text.append(bytes, cell.size);
    }
  }
} catch (const std::bad_alloc&) {
  sqlite3_result_error_nomem(context);
}

}  // namespace

Statement::Statement(const Connection& connection, std::string_view sql,
                     std::initializer_list<Value> parameters)
    : connection_(connection), statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  connection.check(sqlite3_prepare_v2(connection.handle_.get(), sql.data(),
                                      static_cast<int>(sql.size()), &prepared, nullptr));
  statement_.reset(prepared);
  for (const Value& value : parameters) bind(value);
}

void Statement::bind(const Value& value) {
  sqlite3_stmt* statement = statement_.get();
  const int index = ++bound_;
  if (const auto* text = std::get_if<std::string>(&value)) {
    connection_.check(sqlite3_bind_text64(statement, index, text->data(), text->size(),
                                          SQLITE_TRANSIENT, SQLITE_UTF8));
  } else if (const auto* real = std::get_if<double>(&value)) {
    connection_.check(sqlite3_bind_double(statement, index, *real));
  } else if (std::int64_t whole = 0; from_value(value, whole)) {
    connection_.check(sqlite3_bind_int64(statement, index, whole));
  } else if (const auto* flag = std::get_if<bool>(&value)) {
    connection_.check(sqlite3_bind_int(statement, index, *flag ? 1 : 0));
  } else {
    connection_.check(sqlite3_bind_null(statement, index));
  }
}

void Statement::bind_lasting(std::string_view text) {
  connection_.check(sqlite3_bind_text64(statement_.get(), ++bound_, text.data(), text.size(),
                                        SQLITE_STATIC, SQLITE_UTF8));
}

void Statement::bind_bytes(std::string_view bytes) {
  connection_.check(
      sqlite3_bind_blob64(statement_.get(), ++bound_, bytes.data(), bytes.size(), SQLITE_STATIC));
}

void Statement::bind_integer(std::int64_t whole) {
  connection_.check(sqlite3_bind_int64(statement_.get(), ++bound_, whole));
}

void Statement::bind(Gathered& into) {
  connection_.check(
      sqlite3_bind_pointer(statement_.get(), ++bound_, &into, gathered_type, nullptr));
}

bool Statement::step() {
  const int code = sqlite3_step(statement_.get());
  if (code == SQLITE_ROW) return true;
  connection_.check(code == SQLITE_DONE ? sqlite3_reset(statement_.get()) : code);
  bound_ = 0;
  return false;
}

Value Statement::column(int index) const {
  switch (sqlite3_column_type(statement_.get(), index)) {
    case SQLITE_INTEGER:
      return integer(index);
    case SQLITE_FLOAT:
      return sqlite3_column_double(statement_.get(), index);
    case SQLITE_TEXT:
      return text(index);
    default:
      return {};
  }
}

std::int64_t Statement::integer(int index) const {
  return sqlite3_column_int64(statement_.get(), index);
}

std::string_view Statement::bytes(int index) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), index));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), index))};
}

Connection::Connection(const std::string& path)
    : Connection(path.empty() ? path : make_private_database(path), "", SQLITE_OPEN_READWRITE) {}

// Even a reader makes a write-ahead log and its index beside the file, unless a writer has them
// open.
Connection Connection::to_existing(const std::string& path) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(path, error);
  const auto beside = [&](const char* ending) {
    return std::filesystem::exists(file.string() + ending, error);
  };
  if (error || ::faccessat(AT_FDCWD, file.parent_path().c_str(), W_OK, AT_EACCESS) == 0 ||
      beside("-shm") || beside("-journal"))
    return {path, "", SQLITE_OPEN_READWRITE};
  std::string uri = "file:";
  for (const unsigned char c : file.string()) uri += fmt::format("%{:02X}", c);
  const bool has_log = beside("-wal");
  Connection reader(path, uri + (has_log ? "?vfs=unix-none" : "?immutable=1"),
                    SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  // Which keeps the log's index in this process's memory.
  if (has_log) reader.run_script("PRAGMA locking_mode=EXCLUSIVE");
  return reader;
}

Connection::Connection(std::string path, const std::string& uri, int flags)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  // Its count of memory in use would take a lock at every allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2((uri.empty() ? path_ : uri).c_str(), &opened,
                                   flags | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, lock_wait_ms);
  check(sqlite3_create_function(opened, "gather", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, nullptr,
                                gather, nullptr, nullptr));
}

bool Connection::read_only() const { return sqlite3_db_readonly(handle_.get(), "main") == 1; }

std::int64_t Connection::changes() const { return sqlite3_changes(handle_.get()); }

void Connection::copy_to(const Connection& other) const {
  sqlite3_backup* backup = sqlite3_backup_init(other.handle_.get(), "main", handle_.get(), "main");
  const int code = backup == nullptr ? SQLITE_ERROR : sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (code != SQLITE_DONE) throw describe(code, path_, sqlite3_errstr(code));
}

void Connection::check(int code) const {
  if (code != SQLITE_OK) throw describe(code, path_, sqlite3_errmsg(handle_.get()));
}

void Connection::run(std::string_view sql, std::initializer_list<Value> parameters) const {
  Statement(*this, sql, parameters).step();
}

void Connection::run_script(const char* sql) const {
  check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Connection::number(std::string_view sql) const {
  Statement statement(*this, sql);
  return statement.step() ? statement.integer(0) : 0;
}

void Connection::write(const std::function<void()>& work) const {
  if (sqlite3_get_autocommit(handle_.get()) == 0) {
    work();
    return;
  }
  run_script("BEGIN IMMEDIATE");
  try {
    work();
    run_script("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Connection::try_checkpoint() const {
  sqlite3_wal_checkpoint_v2(handle_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
}

void Connection::choose_journal(bool on_network) const {
  // Without the log, only a full sync keeps the file whole through a power cut.
  const char* sql = on_network ? "PRAGMA journal_mode=DELETE; PRAGMA synchronous=FULL"
                               : "PRAGMA journal_mode=WAL";
  // This one statement gives up at once, without the usual wait, when another process has a lock.
  const Instant deadline = now() + std::chrono::milliseconds(lock_wait_ms);
  while (true) {
    const int code = sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr);
    if (code != SQLITE_BUSY || now() >= deadline) {
      check(code);
      return;
    }
    sqlite3_sleep(10);
  }
}

}  // namespace tokenpace::sqlite
