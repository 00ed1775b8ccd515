#pragma once

// What the gateway reads in a request that is a multipart form, and the one edit that it makes.

#include <optional>
#include <string>
#include <string_view>

#include "net/server.h"

namespace tokenpace::gateway {

// Its views point into the body.
struct FormBody {
  std::string_view model;  // with no data where the form has no such part
  std::string_view file;
  bool stream = false;
};

bool is_form(const net::HttpHead& head);  // by what it says of itself

// Nothing where it is no well-formed form.
std::optional<FormBody> read_form(std::string_view content_type, std::string_view body);

// The body that `form` was read from, with that model in place of any that it names.
std::string with_model(std::string_view body, const FormBody& form, std::string_view model);

}  // namespace tokenpace::gateway
