#pragma once
// A second copy of this program stands between it and each program that it starts. When the socket
// between the two closes, as it does however we end, the supervisor ends all that is below it.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.h"

namespace tokenpace::tune {

constexpr std::string_view supervisor_word = "--keep-engine";  // its first argument
// Variables meant for the engine carry this, so that an LD_LIBRARY_PATH cannot break the
// supervisor.
constexpr std::string_view engine_variable_prefix = "TOKENPACE_ENGINE_";
constexpr int supervisor_socket = 3;

// What a supervisor writes to the socket, each time that it knows more. A byte written to the
// supervisor asks for a graceful stop.
struct SupervisorReport {
  std::int64_t process = 0;
  std::int64_t ended_by_itself = 0;
  std::int64_t wait_status = 0;
  std::int64_t peak_bytes = 0;  // of the largest process
};

[[noreturn]] void run_supervisor(std::vector<std::string> command);

}  // namespace tokenpace::tune
