#pragma once
// A child process that `tune` starts, reads and stops.
#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/clock.h"
#include "commands/tune/invocation.h"
#include "commands/tune/process_supervisor.h"

namespace tokenpace::tune {

// A program that runs under a supervisor. Neither it nor what it starts outlives this, or us.
class ChildProcess {
 public:
  explicit ChildProcess(const Invocation& invocation);  // Throws Error.
  ~ChildProcess() { stop(true); }

  struct Exit {
    int status = 0, signal = 0;

    [[nodiscard]] bool clean() const { return status == 0 && signal == 0; }
    [[nodiscard]] std::string text() const;  // "exited with status 1"
  };
  // How it ended, if it has of its own accord by the end of `timeout`.
  std::optional<Exit> exit(Duration timeout = {});
  // Nothing where the time ran out, or it was interrupted.
  std::optional<Exit> wait(Duration timeout);
  // Returns once all its processes are gone.
  void stop(bool force);

  [[nodiscard]] std::string output() const;  // of both streams; the last megabyte at least
  [[nodiscard]] bool output_contains(std::string_view text) const;
  [[nodiscard]] std::string log_tail() const;           // safe to show and store
  [[nodiscard]] std::optional<double> peak_mb() const;  // known after stop()

 private:
  void drain(const std::stop_token& stop);
  bool take_report(Duration timeout);

  config::Words secrets_;
  pid_t supervisor_ = -1;
  int socket_ = -1, log_ = -1;
  SupervisorReport report_;
  bool supervisor_gone_ = false;

  mutable std::mutex mutex_;
  std::string output_;
  std::jthread drainer_;
};

}  // namespace tokenpace::tune
