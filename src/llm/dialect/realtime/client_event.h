#pragma once
// What a client's message in a realtime session does, for one who relays it.

#include <optional>
#include <vector>

#include "base/json_span.h"
#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::llm::realtime {

// It points into the message. Several of these can be true of it, and happen in this order.
struct ClientEvent {
  struct Sound {
    JsonSpan base64;
    std::optional<SoundFormat> format;  // else the session's
  };

  bool clears = false;  // it takes back the audio that has not been committed
  std::vector<Sound> sound;
  bool only_sound = false;  // so it names no model and no id
  bool commits = false;     // the caller has finished speaking
  bool writes = false;      // the caller has written, in place of speaking
  bool asks = false;        // for a response
  bool aside = false;       // that is outside the conversation
};

ClientEvent scan_client_event(Api api, const JsonObject& message);

}  // namespace tokenpace::llm::realtime
