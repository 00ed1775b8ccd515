#include "store/sqlite/database_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <mutex>

#include "base/error.h"
#include "base/text.h"

namespace tokenpace::sqlite {
namespace {

namespace fs = std::filesystem;

constexpr std::array log_suffixes{"-wal", "-shm"};
constexpr mode_t private_file = 0600;
constexpr mode_t private_folder = 0700;

Error cannot_make(std::string_view what, const std::string& path, int code) {
  return {fmt::format("cannot make {} {}: {}.", what, path, errno_text(code)),
          "Name a file that you may write to, with --db or TOKENPACE_DB.",
          code == ENOSPC || code == EDQUOT ? ExitStatus::no_result : ExitStatus::bad_input};
}

// Returns 0 or an errno value. The mode is set twice, since the umask applies to the first.
int make_private_folders(const fs::path& folder) {
  std::error_code error;
  if (fs::is_directory(folder, error) || !folder.has_relative_path()) return 0;
  if (const int code = make_private_folders(folder.parent_path()); code != 0) return code;
  if (::mkdir(folder.c_str(), private_folder) == 0) {
    ::chmod(folder.c_str(), private_folder);
    return 0;
  }
  if (errno != EEXIST) return errno;
  return fs::is_directory(folder, error) ? 0 : ENOTDIR;
}

// Only its owner can, and for anyone else it stays as it is.
void revoke_public_access(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const mode_t others = status.st_mode & S_IRWXO;
  const mode_t group = status.st_mode & S_IRWXG;
  if (others == 0) return;
  ::chmod(path.c_str(), (status.st_mode & S_IRWXU) | (group == others << 3U ? 0 : group));
}

}  // namespace

std::string make_private_database(const std::string& path) {
  // Closing any descriptor of a file drops the process's locks on it, so no other thread may have
  // opened the database before this one has closed it.
  static std::mutex creating;
  const std::scoped_lock lock(creating);

  std::error_code error;
  const fs::path file = fs::absolute(path, error);
  if (const int code = error ? error.value() : make_private_folders(file.parent_path()); code != 0)
    throw cannot_make("the folder of the database", path, code);
  if (fs::exists(file, error)) {
    const std::string resolved = fs::canonical(file, error);
    if (error) return file;
    for (const char* suffix : {"", "-wal", "-shm", "-journal"})
      revoke_public_access(resolved + suffix);
    return file;
  }
  // A process that still has a deleted database open keeps its log's index alive.
  const bool orphans = fs::exists(file.string() + "-shm", error) && !fs::exists(file, error);
  const int flags = O_CREAT | O_RDWR | O_CLOEXEC | (fs::is_symlink(file, error) ? 0 : O_EXCL);
  const int descriptor = ::open(file.c_str(), flags, private_file);
  if (descriptor < 0) {
    if (errno == EEXIST) return file;
    throw cannot_make("the database", path, errno);
  }
  if (orphans) {
    for (const char* suffix : log_suffixes) ::unlink((file.string() + suffix).c_str());
  }
  ::fchmod(descriptor, private_file);
  ::close(descriptor);
  return file;
}

DatabaseFiles::DatabaseFiles(std::string path)
    : path_(std::move(path)), database_(inode_of(path_)) {
  std::error_code error;
  resolved_ = fs::canonical(path_, error);
  std::ranges::transform(log_suffixes, log_.begin(),
                         [this](const char* suffix) { return inode_of(resolved_ + suffix); });
}

DatabaseFiles::~DatabaseFiles() {
  if (lock_file_ >= 0) ::close(lock_file_);
}

bool DatabaseFiles::try_lock(std::int64_t offset) {
  if (lock_file_ < 0) {
    const std::string lock_path = resolved_ + "-watch";
    std::error_code ignored;
    const auto mode = static_cast<mode_t>(fs::status(path_, ignored).permissions());
    lock_file_ = ::open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, mode);
    if (lock_file_ < 0) {
      throw Error(fmt::format("cannot write {}: {}.", lock_path, errno_text(errno)),
                  "Name a store in a folder that you may write to, with --db.");
    }
  }
  struct flock byte{};
  byte.l_type = F_WRLCK;
  byte.l_start = offset;
  byte.l_len = 1;
  return ::fcntl(lock_file_, F_SETLK, &byte) == 0;
}

DatabaseFiles::Inode DatabaseFiles::inode_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair<std::uint64_t, std::uint64_t>(status.st_dev, status.st_ino);
}

bool DatabaseFiles::replaced() const { return inode_of(path_) != database_; }

void DatabaseFiles::remove_orphaned_log() const {
  // Only a link to it has changed.
  if (inode_of(resolved_) == database_) return;
  for (std::size_t i = 0; i < log_.size(); ++i) {
    const std::string path = resolved_ + log_suffixes.at(i);
    if (log_.at(i) && inode_of(path) == log_.at(i)) ::unlink(path.c_str());
  }
}

}  // namespace tokenpace::sqlite
