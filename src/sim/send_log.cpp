#include "sim/send_log.h"

#include <fmt/format.h>

#include "core/json_writer.h"

namespace tokenpace::sim {

void SendLog::add(const Sent& sent) {
  JsonWriter json(pending_);
  const auto since_request = [&](Instant at) {
    const fmt::format_int digits((at - sent.received_at).count());
    json.raw({digits.data(), digits.size()});
  };
  json.begin_object().text("id", sent.id);
  json.field("received_ns", std::int64_t{sent.received_at.time_since_epoch().count()});
  json.key("tokens_ns").begin_array();
  for (const Instant at : sent.tokens) since_request(at);
  json.end_array();
  if (!sent.tokens.empty()) {
    json.key("first_send_returned_ns");
    since_request(sent.first_send_returned_at);
  }
  json.end_object();
  pending_ += '\n';
}

void SendLog::flush() {
  if (!pending_.empty()) file_.write(pending_);
  pending_.clear();
}

}  // namespace tokenpace::sim
