#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/headers.h"
#include "core/url.h"

namespace tokenpace {

// A member of the request body that the user supplies.
struct BodyField {
  std::string name, json;
};

// An endpoint, and what every request to it carries.
struct Target {
  std::string name;  // safe to show and store: it holds no credentials
  Url url;
  std::optional<std::string> model;
  Headers headers;
  std::vector<BodyField> extra_body;
  std::vector<std::string> secrets;  // removed from whatever the server says back
};

// These throw Error, and never put a credential in its message.
Target target_from_url(std::string_view text);
void add_api_key(Target& target, std::string_view key);
void add_header(Target& target, std::string_view line);  // "Name: value"
void add_extra_body(Target& target, std::string_view json);

// Keeps a URL's user and password out of whatever is shown or stored.
void add_credentials_as_secrets(Target& target, const Url& url);

}  // namespace tokenpace
