#include "loadgen/distributed/settings.h"

#include <unistd.h>

#include <array>
#include <thread>

namespace tokenpace::distributed {

std::optional<redis::SharedClock> reach_redis(MessageBus& bus, const Settings& settings) {
  for (const Instant since = now(); !settings.interrupted(); std::this_thread::sleep_for(5ms)) {
    const MessageBus::State state = bus.state();
    if (state.clock) return state.clock;
    if (state.fault && (state.fault->lasting || now() - since > settings.timeout))
      throw redis::error_of(*state.fault);
  }
  return std::nullopt;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return printable(name.data());
}

}  // namespace tokenpace::distributed
