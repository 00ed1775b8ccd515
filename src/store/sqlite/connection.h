#pragma once
// A thin wrapper of SQLite. Every failure is an Error that names the file and a fix.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include <vector>
#include "base/value.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tokenpace::sqlite {

class Connection;

// The values of many rows, one after another. `SELECT gather(?, columns…)` fills it far more
// cheaply than asking for each column would.
struct Gathered {
  struct Cell {
    enum class Kind : std::uint8_t { null, integer, real, text };
    Kind kind = Kind::null;
    std::uint32_t size = 0;
    union {
      std::int64_t integer = 0;  // of text, where it begins
      double real;
    };
  };
  std::vector<Cell> cells;
  std::string text;
};

class Statement {
 public:
  Statement(const Connection& connection, std::string_view sql,
            std::initializer_list<Value> parameters = {});

  void bind(const Value& value);  // the next parameter
  void bind(Gathered& into);
  void bind_integer(std::int64_t whole);
  void bind_lasting(std::string_view text);  // which is not copied, and must last until step()
  void bind_bytes(std::string_view bytes);   // likewise
  bool step();  // true for a row; after the last, it can be bound afresh
  [[nodiscard]] Value column(int index) const;
  [[nodiscard]] std::int64_t integer(int index) const;
  [[nodiscard]] std::string text(int index) const { return std::string(bytes(index)); }
  [[nodiscard]] std::string_view bytes(int index) const;  // until the next step()

 private:
  const Connection& connection_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
};

class Connection {
 public:
  // To write. The file and its folders are made for their owner alone where they are missing. With
  // an empty path, it is a temporary file of its own.
  explicit Connection(const std::string& path);
  // To a file that exists, and which may lie in a folder that cannot be written.
  static Connection to_existing(const std::string& path);

  [[nodiscard]] bool read_only() const;
  void copy_to(const Connection& other) const;
  [[nodiscard]] std::int64_t changes() const;  // by the last statement

  void run(std::string_view sql, std::initializer_list<Value> parameters = {}) const;
  void run_script(const char* sql) const;
  [[nodiscard]] std::int64_t number(std::string_view sql) const;

  // Holds the write lock throughout, and rolls back if `work` throws. Calls may nest.
  void write(const std::function<void()>& work) const;
  // A write-ahead log, or a rollback journal where the file is on a network: the log's index is in
  // shared memory, which other machines do not see.
  void choose_journal(bool on_network) const;
  void try_checkpoint() const;  // moves what the log holds into the file itself, if it can

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  friend class Statement;
  Connection(std::string path, const std::string& uri, int flags);  // the URI may be empty
  void check(int code) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace tokenpace::sqlite
