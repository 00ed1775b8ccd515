#pragma once
// Any HTTP service, called as its target says.

#include <string>
#include <string_view>

#include "llm/dialect/dialect.h"

namespace tokenpace::llm::http_service {

extern const Dialect dialect;

// A URL whose {text}, {embedding} and {documents} are escaped, so that it can be parsed.
std::string with_escaped_placeholders(std::string url);

// The URL's path and query, with its placeholders filled in.
std::string path_for(const Target& target, const Chat& chat);

// Does the URL or the body have that placeholder, such as "embedding"?
bool takes(const Target& target, std::string_view name);

// Throws Error for an unknown placeholder, a body in which a value could not be kept a value, or an
// output that is no JSON pointer.
void check(const Target& target);

}  // namespace tokenpace::llm::http_service
