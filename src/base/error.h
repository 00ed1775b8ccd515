#pragma once

// The exception that is shown to users, with its fix, and the program's exit statuses.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace tokenpace::inline base {

enum class ExitStatus : std::uint8_t {
  done = 0,
  missed = 1,
  bad_input = 2,
  undecided = 3,
  no_result = 4,
  interrupted = 130,
};

// Something the user can put right. Faults of the measured server are values, never exceptions.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, std::string fix, ExitStatus status = ExitStatus::bad_input)
      : std::runtime_error(cause), fix_(std::move(fix)), status_(status) {}

  [[nodiscard]] const std::string& fix() const { return fix_; }
  [[nodiscard]] ExitStatus status() const { return status_; }

 private:
  std::string fix_;
  ExitStatus status_;
};

}  // namespace tokenpace::inline base
