#pragma once
// Makes the HTTP request for a call of any kind, and says how large the call is.

#include "model/chat.h"
#include "model/price.h"
#include "model/target.h"
#include "net/route.h"

namespace tokenpace::llm {

net::HttpRequest http_request(const Target& target, const Chat& chat);

// What a call may be billed for, judged from its input alone. Generated text counts as its cap.
struct CallSize {
  Tokens likely, most;
};
CallSize size_of(const Target& target, const Chat& chat);

}  // namespace tokenpace::llm
