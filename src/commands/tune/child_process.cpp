#include "commands/tune/child_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/scheduling.h"
#include "base/text.h"
#include "commands/common/console.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace tokenpace::tune {
namespace {

constexpr std::size_t kept_bytes = std::size_t{1} << 20U;

std::string own_path() {
#ifdef __APPLE__
  std::array<char, 4'096> path{};
  auto size = static_cast<std::uint32_t>(path.size());
  ::_NSGetExecutablePath(path.data(), &size);
  return path.data();
#else
  return "/proc/self/exe";
#endif
}

// In a session of its own, so that a Ctrl-C meant for us does not fail the open requests.
int spawn_supervisor(pid_t& supervisor, const Invocation& invocation, int socket, int log) {
  config::Words words{"engine-keeper", std::string(supervisor_word)};
  words.insert(words.end(), invocation.words.begin(), invocation.words.end());
  config::Words environment = own_environment();
  environment.push_back(fmt::format("{}PYTHONUNBUFFERED=1", engine_variable_prefix));
  for (const auto& [variable, value] : invocation.env)
    environment.push_back(fmt::format("{}{}={}", engine_variable_prefix, variable, value));

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, log, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, socket, supervisor_socket);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const int error = ::posix_spawn(&supervisor, own_path().c_str(), &files, &attributes,
                                  pointers_to(words).data(), pointers_to(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  return error;
}

bool readable(int descriptor, Duration timeout) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  return ::poll(&wanted, 1, static_cast<int>(to_ms(timeout))) == 1;
}

}  // namespace

std::string ChildProcess::Exit::text() const {
  return signal == 0
             ? fmt::format("exited with status {}", status)
             : fmt::format("was ended by signal {} ({})", signal, lower(::strsignal(signal)));
}

ChildProcess::ChildProcess(const Invocation& invocation) : secrets_(secrets_in(invocation)) {
  std::array sockets{-1, -1};
  std::array pipe{-1, -1};
  const bool made =
      ::socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0 && ::pipe(pipe.data()) == 0;
  int error = made ? 0 : errno;
  for (const int end : {sockets[0], sockets[1], pipe[0], pipe[1]})
    ::fcntl(end, F_SETFD, FD_CLOEXEC);
  if (made) error = spawn_supervisor(supervisor_, invocation, sockets[1], pipe[1]);
  ::close(sockets[1]);
  ::close(pipe[1]);
  socket_ = sockets[0];
  log_ = pipe[0];
  if (error != 0) {
    ::close(socket_);
    ::close(log_);
    throw Error(fmt::format("cannot start {}: {}.", invocation.words.front(), errno_text(error)),
                "Free some memory or processes, and go on with --resume.", ExitStatus::no_result);
  }
  drainer_ = std::jthread([this](const std::stop_token& stop) { drain(stop); });
}

void ChildProcess::drain(const std::stop_token& stop) {
  give_way();
  std::array<char, 65'536> block{};
  // Once asked to stop, it takes only what a pipe can already hold.
  for (int reads_left = 32; reads_left > 0; reads_left -= stop.stop_requested() ? 1 : 0) {
    if (!readable(log_, stop.stop_requested() ? 0ms : 200ms)) continue;
    const ssize_t size = ::read(log_, block.data(), block.size());
    if (size <= 0) return;
    const std::scoped_lock lock(mutex_);
    output_.append(block.data(), static_cast<std::size_t>(size));
    if (output_.size() > 2 * kept_bytes) output_.erase(0, output_.size() - kept_bytes);
  }
}

bool ChildProcess::take_report(Duration timeout) {
  if (supervisor_gone_ || !readable(socket_, timeout)) return false;
  SupervisorReport report;
  supervisor_gone_ = ::recv(socket_, &report, sizeof report, MSG_WAITALL) != sizeof report;
  if (!supervisor_gone_) report_ = report;
  // The supervisor itself was killed, and could not clear up.
  if (supervisor_gone_ && report_.peak_bytes == 0) {
    if (report_.process > 0) ::kill(-static_cast<pid_t>(report_.process), SIGKILL);
    if (std::exchange(report_.ended_by_itself, 1) == 0) report_.wait_status = SIGTERM;
  }
  return true;
}

std::optional<ChildProcess::Exit> ChildProcess::exit(Duration timeout) {
  while (report_.ended_by_itself == 0 && take_report(timeout)) {
  }
  if (report_.ended_by_itself == 0) return std::nullopt;
  const int status = static_cast<int>(report_.wait_status);
  return WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)}
                             : Exit{.status = WEXITSTATUS(status)};
}

std::optional<ChildProcess::Exit> ChildProcess::wait(Duration timeout) {
  const Instant deadline = now() + timeout;
  while (!exit(50ms) && now() < deadline && !interrupted()) {
  }
  const std::optional<Exit> own = exit();
  stop(true);
  return own;
}

void ChildProcess::stop(bool force) {
  if (supervisor_ < 0) return;
  write_all(socket_, ".");
  if (force) ::shutdown(socket_, SHUT_WR);
  while (!supervisor_gone_) take_report(1s);
  ::waitpid(std::exchange(supervisor_, -1), nullptr, 0);
  drainer_ = {};
  ::close(socket_);
  ::close(log_);
}

std::string ChildProcess::output() const {
  const std::scoped_lock lock(mutex_);
  return output_;
}

bool ChildProcess::output_contains(std::string_view text) const {
  const std::scoped_lock lock(mutex_);
  return contains(output_, text);
}

std::string ChildProcess::log_tail() const {
  constexpr std::size_t most_lines = 40, longest_line = 300;
  const std::string all = redact(without_escapes(output()), secrets_);
  config::Words lines;
  for (const std::string_view line : split(all, '\n')) {
    // A progress bar leaves only what it drew last.
    if (!line.empty()) lines.push_back(printable(line.substr(line.rfind('\r') + 1), longest_line));
  }
  return join(std::span(lines).last(std::min(lines.size(), most_lines)), "\n");
}

std::optional<double> ChildProcess::peak_mb() const {
  return report_.peak_bytes > 0 ? std::optional(static_cast<double>(report_.peak_bytes) / 1e6)
                                : std::nullopt;
}

}  // namespace tokenpace::tune
