#include "commands/tune/process_supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace tokenpace::tune {
namespace {

constexpr Duration long_grace = 5s, short_grace = 500ms, longest_wait_for_the_killed = 1min;

std::atomic<bool> signalled = false;

#ifdef __linux__
constexpr std::int64_t bytes_in_rusage = 1'024;

// An orphan below it becomes its child, whichever session it has moved to. Under a name of its own
// it survives pkill tokenpace.
void become_supervisor() {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_NAME, "engine-keeper");
  ::closefrom(supervisor_socket + 1);
}

void become_engine() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Short of memory, the kernel is to end the variant and not the search.
  std::ofstream("/proc/self/oom_score_adj") << 1'000;
}

void kill_children() {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    const std::string process = entry.path().filename();
    if (!is_digit(process.front())) continue;
    std::string stat;
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    // "812 (any name) S 790 …"
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (fields.size() > 2 && fields[2] == std::to_string(::getpid()))
      ::kill(std::stoi(process), SIGKILL);
  }
}
#else
constexpr std::int64_t bytes_in_rusage = 1;
void become_supervisor() {}
void become_engine() {}
void kill_children() {}
#endif

[[noreturn]] void run_engine(std::vector<std::string>& command, pid_t supervisor) {
  ::setpgid(0, 0);
  become_engine();
  if (::getppid() != supervisor) ::_exit(1);
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_DFL);
  for (const std::string& entry : own_environment()) {
    if (!entry.starts_with(engine_variable_prefix)) continue;
    const std::string variable = entry.substr(0, entry.find('='));
    ::unsetenv(variable.c_str());
    ::setenv(variable.substr(engine_variable_prefix.size()).c_str(),
             entry.substr(variable.size() + 1).c_str(), 1);
  }
  ::execvp(command.front().c_str(), pointers_to(command).data());
  write_all(STDERR_FILENO, "cannot run " + command.front() + ": " + errno_text(errno) + "\n");
  ::_exit(127);
}

class ProcessSupervisor {
 public:
  explicit ProcessSupervisor(pid_t engine) : engine_(engine), report_{.process = engine} {}

  void run() {
    send_report();
    while (reap() && !ended_ && !stop_by_) listen(200ms);
    report_.ended_by_itself = ended_ ? 1 : 0;
    send_report();

    ::kill(-engine_, SIGTERM);
    // A wrapper script ends at once, while the engine that it started is still clearing up.
    stop_within(long_grace);
    for (reap(); ::kill(-engine_, 0) == 0 && now() < stop_by_; reap()) listen(10ms);
    ::kill(-engine_, SIGKILL);
    for (const Instant limit = now() + longest_wait_for_the_killed; reap() && now() < limit;) {
      kill_children();
      ::poll(nullptr, 0, 5);
    }
    rusage used{};
    ::getrusage(RUSAGE_CHILDREN, &used);
    report_.peak_bytes = used.ru_maxrss * bytes_in_rusage;
    send_report();
  }

 private:
  void send_report() const {
    write_all(supervisor_socket, {reinterpret_cast<const char*>(&report_), sizeof report_});
  }

  // False once it has no child left.
  bool reap() {
    for (int status = 0; const pid_t child = ::waitpid(-1, &status, WNOHANG);) {
      if (child < 0) return false;
      if (child != engine_) continue;
      ended_ = true;
      report_.wait_status = status;
    }
    return true;
  }

  void listen(Duration timeout) {
    pollfd socket{.fd = closed_ ? -1 : supervisor_socket, .events = POLLIN};
    if (::poll(&socket, 1, static_cast<int>(to_ms(timeout))) == 1) {
      char byte = 0;
      closed_ = ::read(supervisor_socket, &byte, 1) != 1;
      stop_within(long_grace);
    }
    if (closed_ || signalled) stop_within(short_grace);
  }

  void stop_within(Duration grace) {
    stop_by_ = std::min(stop_by_.value_or(Instant::max()), now() + grace);
  }

  pid_t engine_;
  SupervisorReport report_;
  bool ended_ = false, closed_ = false;
  std::optional<Instant> stop_by_;
};

}  // namespace

void run_supervisor(std::vector<std::string> command) {
  if (command.empty() || ::fcntl(supervisor_socket, F_SETFD, FD_CLOEXEC) != 0) ::_exit(2);
  become_supervisor();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, [](int /*signal*/) { signalled = true; });
  std::signal(SIGCHLD, [](int /*signal*/) {});  // so that it cuts a poll short

  const pid_t supervisor = ::getpid();
  const pid_t engine = ::fork();
  if (engine == 0) run_engine(command, supervisor);
  if (engine < 0) {
    write_all(STDERR_FILENO, "cannot start a process: " + errno_text(errno) + "\n");
    ::_exit(1);
  }
  ::setpgid(engine, engine);
  ProcessSupervisor(engine).run();
  ::_exit(0);
}

}  // namespace tokenpace::tune
