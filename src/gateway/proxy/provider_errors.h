#pragma once

// What a provider means by an error, whichever status it chose for it.

#include <cstdint>
#include <string_view>

namespace tokenpace::gateway {

enum class ErrorCause : std::uint8_t {
  request,   // any target would refuse it
  declined,  // this target will not take this request, but takes others
  model,     // unknown, retired or not allowed
  account,   // a bad key, or no credit
  rate,      // too many requests or tokens
  server,    // broken, or out of capacity
};

// For a status other than 2xx. Phrases that also occur in `request` are ignored, since errors quote
// it.
ErrorCause cause_of_error(int status, std::string_view body, std::string_view request);

}  // namespace tokenpace::gateway
