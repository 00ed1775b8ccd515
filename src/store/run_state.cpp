#include "store/run_state.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "store/record_rows.h"

namespace tokenpace::store {

RunState::RunState(const std::string& path, std::string run_id, Error taken)
    : database_(path), run_id_(std::move(run_id)), taken_(std::move(taken)) {
  database_.check_writable();
  lock();
}

bool RunState::reopen_if_replaced() {
  // The lock's file may have gone with the database.
  if (database_.reopen_if_replaced()) ::close(std::exchange(lock_, -1));
  if (lock_ >= 0) return false;
  lock();
  return true;
}

// Each run has a byte of one file to lock, which the system frees however its process ends.
void RunState::lock() {
  const std::string& path = database_.connection().path();
  std::error_code ignored;
  const std::string lock_path =
      std::filesystem::weakly_canonical(path, ignored).string() + "-watch";
  const auto mode = static_cast<mode_t>(std::filesystem::status(path, ignored).permissions());
  lock_ = ::open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, mode);
  if (lock_ < 0) {
    throw Error(fmt::format("cannot write {}: {}.", lock_path, errno_text(errno)),
                "Name a store in a folder that you may write to, with --db.");
  }
  struct flock byte{};
  byte.l_type = F_WRLCK;
  byte.l_start = std::stoll(run_id_, nullptr, 16);
  byte.l_len = 1;
  if (::fcntl(lock_, F_SETLK, &byte) == 0) return;
  ::close(std::exchange(lock_, -1));
  throw Error(taken_);
}

RunState::~RunState() { ::close(lock_); }

std::string state_of(const Database& database, const std::string& run_id, const std::string& name) {
  sqlite::Statement row(database.connection(),
                        fmt::format("SELECT value FROM watch_state WHERE {} AND name = ?", of_run),
                        {run_id, name});
  return row.step() ? row.text(0) : "";
}

void RunState::save_state(const std::string& name, const std::string& json) {
  database_.connection().run(
      "INSERT OR REPLACE INTO watch_state SELECT key, ?, ? FROM runs WHERE id = ?",
      {name, json, run_id_});
}

}  // namespace tokenpace::store
