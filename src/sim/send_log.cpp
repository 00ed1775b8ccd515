#include "sim/send_log.h"

#include <fmt/format.h>

#include "base/json_writer.h"

namespace tokenpace::sim {

void SendLog::add(const Sent& sent) {
  JsonWriter json(pending_);
  json.begin_object().text("id", sent.id);
  json.field("received_ns", std::int64_t{sent.received_at.time_since_epoch().count()});
  json.key("tokens_ns").begin_array();
  for (const Instant at : sent.tokens) {
    const fmt::format_int digits((at - sent.received_at).count());
    json.raw({digits.data(), digits.size()});
  }
  json.end_array();
  if (sent.sound) {
    json.field("audible_ns", std::int64_t{(sent.sound->chunk_left_at - sent.received_at).count()});
    json.field("silence_ns", std::int64_t{sent.sound->leading_silence.count()});
    json.field("first_sound_ns", std::int64_t{(sent.sound->heard_at - sent.received_at).count()});
  }
  if (const auto& end = sent.speech_end) {
    json.field("speech_end_ns", std::int64_t{(end->at - sent.received_at).count()});
    json.field("speech_end_slack_ns", std::int64_t{(end->at - end->earliest).count()});
  }
  if (sent.opened_at)
    json.field("opened_ns", std::int64_t{(*sent.opened_at - sent.received_at).count()});
  json.end_object();
  pending_ += '\n';
}

void SendLog::flush() {
  if (!pending_.empty()) file_.write(pending_);
  pending_.clear();
}

}  // namespace tokenpace::sim
