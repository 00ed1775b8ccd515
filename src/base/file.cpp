#include "base/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tokenpace::inline base {
namespace {

bool empty_if_regular(int descriptor) {
  struct stat status{};
  return ::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
         ::ftruncate(descriptor, 0) == 0;
}

}  // namespace

int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) bytes.remove_prefix(written);
  }
  return 0;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_ == "-") {
    descriptor_ = STDOUT_FILENO;
    return;
  }
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
  created_ = descriptor_ >= 0;
  if (!created_ && errno == EEXIST) descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor_ < 0) {
    throw Error(fmt::format("cannot write {}: {}.", path_, errno_text(errno)),
                "Name a file in a folder that exists and that you may write to.");
  }
}

OutputFile::~OutputFile() {
  if (path_ == "-") return;
  ::close(descriptor_);
  if (created_ && !written_) ::unlink(path_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  const bool first = !std::exchange(written_, true);
  const int code = first && path_ != "-" && !empty_if_regular(descriptor_)
                       ? errno
                       : write_all(descriptor_, bytes);
  if (code == 0) return;
  throw Error(fmt::format("cannot write {}: {}.", path_ == "-" ? "standard output" : path_,
                          errno_text(code)),
              code == EPIPE ? "Its reader stopped early."
                            : "Free some space on that disk, or write somewhere else.",
              ExitStatus::no_result);
}

}  // namespace tokenpace::inline base
