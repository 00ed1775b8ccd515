#pragma once
// An SQLite database as files on disk: who may read them, and whether they are still in place.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace tokenpace::sqlite {

// Makes the file and its folders, where they are missing, for their owner alone. SQLite gives its
// journals the file's mode. One that exists loses the access that it gives to everyone, and keeps
// what a group was given beyond that. Returns the absolute path, which is never one of SQLite's
// special names, such as ":memory:". Throws Error.
std::string make_private_database(const std::string& path);

// The files that a connection has open. It goes on using them when they are deleted or renamed.
class DatabaseFiles {
 public:
  explicit DatabaseFiles(std::string path);
  ~DatabaseFiles();
  DatabaseFiles(const DatabaseFiles&) = delete;
  DatabaseFiles& operator=(const DatabaseFiles&) = delete;

  // The path leads to another file, or to none.
  [[nodiscard]] bool replaced() const;
  // Unlinks a log that the database has left behind, which SQLite would apply to its successor.
  void remove_orphaned_log() const;
  // Locks one byte of a file beside the database, which the system frees however the process ends.
  // False where another process has it. Throws Error.
  bool try_lock(std::int64_t offset);

 private:
  using Inode = std::optional<std::pair<std::uint64_t, std::uint64_t>>;  // with its device
  static Inode inode_of(const std::string& path);

  std::string path_, resolved_;
  Inode database_;
  std::array<Inode, 2> log_;
  int lock_file_ = -1;
};

}  // namespace tokenpace::sqlite
