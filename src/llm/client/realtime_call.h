#pragma once
// Speaks to a realtime model over a WebSocket, and times its answer from the end of the speech.

#include <memory>

#include "llm/client/call.h"
#include "llm/client/microphone.h"
#include "model/target.h"

namespace tokenpace::llm {

struct RealtimeSettings {
  Target target;
  std::shared_ptr<SpeechCache> speech = std::make_shared<SpeechCache>();
  bool patient = false;  // a turn that outlasts its silence may still end, until the timeout
};

// Its calls ignore a request's bytes, and say `Start::input`: its speech, or else its last message
// as text. A task's first step opens a session, which its later steps go on with.
//
// A record's `started_at` and `duration_ms` cover the whole call, speech and all. Its other times
// run from the end of the speech.
std::unique_ptr<Client> make_realtime_client(RealtimeSettings settings, net::Loop& loop,
                                             const net::Route& route);

}  // namespace tokenpace::llm
