#include "base/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/text.h"
#include "base/units.h"

#ifndef __linux__
extern char** environ;
#endif

namespace tokenpace::inline base {
namespace {

// Returns 0 or an errno value.
int spawn_writing_to(int output, std::vector<std::string>& words, pid_t& child) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  const int error = ::posix_spawnp(&child, words.front().c_str(), &files, &attributes,
                                   pointers_to(words).data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  return error;
}

// False where nothing came in that time. At the end of the input, `wanted` stops naming it.
bool read_some(pollfd& wanted, int timeout_ms, std::string& into) {
  if (::poll(&wanted, 1, timeout_ms) != 1) return false;
  std::array<char, 4'096> block{};
  const ssize_t size = ::read(wanted.fd, block.data(), block.size());
  if (size > 0) into.append(block.data(), static_cast<std::size_t>(size));
  if (size == 0) wanted.fd = -1;
  return size > 0;
}

CommandResult collect_output(pid_t child, int output, Duration timeout, std::size_t most_bytes,
                             const std::stop_token& stop) {
  const Instant deadline = now() + timeout;
  CommandResult result;
  pollfd wanted{.fd = output, .events = POLLIN};
  int status = 0;
  bool exited = false;
  // Its exit ends the wait, since a daemon that it started may hold the pipe open.
  while (result.failure.empty()) {
    exited = exited || ::waitpid(child, &status, WNOHANG) != 0;
    if (!read_some(wanted, exited ? 0 : 5, result.output) && exited) break;
    if (result.output.size() > most_bytes)
      result.failure = fmt::format("printed more than {} bytes", most_bytes);
    if (now() >= deadline) result.failure = "did not end within " + format_duration(timeout);
    if (stop.stop_requested()) result.failure = "was stopped";
  }
  if (!exited) {
    ::kill(-child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  } else if (WIFSIGNALED(status)) {
    result.failure = fmt::format("was ended by signal {}", WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    result.failure = fmt::format("exited with status {}", WEXITSTATUS(status));
  }
  return result;
}

}  // namespace

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

CommandResult run_for_output(std::vector<std::string> words, Duration timeout,
                             std::size_t most_bytes, const std::stop_token& stop) {
  std::array ends{-1, -1};
  if (::pipe(ends.data()) != 0) return {.failure = "could not be started: " + errno_text(errno)};
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  pid_t child = -1;
  const int error = spawn_writing_to(ends[1], words, child);
  ::close(ends[1]);
  CommandResult result =
      error == 0 ? collect_output(child, ends[0], timeout, most_bytes, stop)
                 : CommandResult{.failure = "could not be started: " + errno_text(error)};
  ::close(ends[0]);
  return result;
}

}  // namespace tokenpace::inline base
