#pragma once

// The gateway's log: JSON Lines, written from a thread of its own. A reader that stalls loses
// lines.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <thread>

#include "base/bounded_queue.h"
#include "base/value.h"
#include "gateway/telemetry/tenant.h"
#include "model/record.h"

namespace tokenpace::telemetry {

class Log {
 public:
  enum class Level : std::uint8_t { info, warning, error };
  enum class Detail : std::uint8_t { events, failures, requests };  // each includes the last

  Log(int descriptor, Detail detail);
  ~Log();

  // From any thread.
  void event(Level level, std::string_view name, std::string_view message,
             std::initializer_list<std::pair<std::string_view, Value>> fields = {});
  void request(const Record& record, std::string_view route, TenantId tenant);
  [[nodiscard]] std::int64_t dropped() const { return lines_.dropped(); }

 private:
  void run();

  int descriptor_;
  Detail detail_;
  BoundedQueue<std::string> lines_{10'000};
  std::thread thread_;
};

constexpr std::array<std::string_view, 3> names_of(Log::Level /*tag*/) {
  return {"info", "warning", "error"};
}
constexpr std::array<std::string_view, 3> names_of(Log::Detail /*tag*/) {
  return {"events", "failures", "requests"};
}

}  // namespace tokenpace::telemetry
