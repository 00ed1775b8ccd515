#include "gateway/telemetry/log.h"

#include <poll.h>

#include <climits>

#include "base/file.h"
#include "base/json_writer.h"
#include "base/scheduling.h"
#include "base/text.h"

namespace tokenpace::telemetry {
namespace {

void begin_line(JsonWriter& json, Log::Level level, std::string_view name) {
  json.begin_object().field("time", wall_now()).field("level", level).text("event", name);
}

}  // namespace

Log::Log(int descriptor, Detail detail)
    : descriptor_(descriptor), detail_(detail), thread_([this] { run(); }) {}

Log::~Log() {
  lines_.close();
  thread_.join();
}

void Log::event(Level level, std::string_view name, std::string_view message,
                std::initializer_list<std::pair<std::string_view, Value>> fields) {
  std::string line;
  JsonWriter json(line);
  begin_line(json, level, name);
  json.text("message", printable(message));
  for (const auto& [key, value] : fields) json.field(key, value);
  json.end_object();
  lines_.put(std::move(line));
}

void Log::request(const Record& record, std::string_view route, TenantId tenant) {
  const bool failed = record.status != Status::ok && record.status != Status::cancelled;
  if (detail_ < (failed ? Detail::failures : Detail::requests)) return;
  std::string line;
  JsonWriter json(line);
  begin_line(json, failed ? Level::warning : Level::info, "request");
  json.text("route", route);
  constexpr std::string_view logged =
      " id target model status http_status error ttft_ms total_ms input_tokens output_tokens "
      "gateway_queue_ms "
      "attempts tried tenant priority trace_id request_id ";
  Record::fields(record, [&](std::string_view name, const auto& field) {
    if (contains(logged, " " + std::string(name) + " ")) json.field(name, field);
  });
  json.end_object();
  lines_.put(std::move(line), 1, tenant);
}

void Log::run() {
  give_way();
  for (std::vector<std::string> lines; lines_.take(lines, 5ms);) {
    std::string text;
    for (const std::string& line : lines) text.append(line).append("\n");
    // A write of this size to a pipe that has room never blocks, so a stalled reader cannot hold up
    // the end of the process.
    for (std::string_view left = text; !left.empty();) {
      pollfd output{.fd = descriptor_, .events = POLLOUT};
      if (::poll(&output, 1, 200) == 1) {
        const std::string_view part = left.substr(0, PIPE_BUF);
        write_all(descriptor_, part);
        left.remove_prefix(part.size());
      } else if (lines_.closed()) {
        return;
      }
    }
  }
}

}  // namespace tokenpace::telemetry
