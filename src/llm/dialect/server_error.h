#pragma once
// Extracts the message from a server's error reply.

#include <string>
#include <string_view>

#include "base/json.h"

namespace tokenpace::llm {

// The message in an error object, in any of the shapes that servers use; else the object itself.
std::string error_message(Json error);

// The same for a whole body, which may also be plain text or a web page.
std::string error_message(std::string_view body);

}  // namespace tokenpace::llm
