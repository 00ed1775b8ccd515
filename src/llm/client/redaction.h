#pragma once
// Keeps prompts and answers out of records. A server may quote them anywhere, in any encoding and
// in part, so no search could find them: only what is known to be something else is kept.

#include <optional>
#include <string>
#include <string_view>

#include "model/record.h"

namespace tokenpace::llm {

// Replaces the error by `safe_error`, and drops any other field from the server that does not look
// like what it should be. Returns the error that was replaced.
std::optional<std::string> strip_content(Record& record);

// Whether it could be a model's name, and not a piece of prose.
bool is_plain_name(std::string_view text);

// What may be kept of an error's body, to follow our own words: its types and codes, and our name
// for a cause that `message` gives. As in " (BadRequestError): over the context length".
std::string safe_details(std::string_view body, std::string_view message);

}  // namespace tokenpace::llm
