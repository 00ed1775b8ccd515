#pragma once
// The likely cause of a failed request, and its fix.
#include <cstdint>
#include <string>

#include "results/summary/observations.h"

namespace tokenpace::results {

enum class Cause : std::uint8_t {
  unknown_host,
  refused,
  unreachable,
  proxy,
  certificate,
  tls,
  local_limit,
  hung_up,
  key,
  unknown_model,
  context,
  wrong_path,
  redirect,
  bad_request,
  not_the_api,
  over_limit,
  rate_limit,
  quota,
  http2,
  server,
  timeout,
  broken_stream,
  no_token,
  no_sound,
  no_transcript,
};

Cause cause_of(const Failure& failure);
// Will the same request fail in the same way until the user changes something?
bool is_lasting(Cause cause);
std::string remedy_for(Cause cause);  // for one of tokenpace's own requests
std::string remedy_for(const Failure& failure, const Conditions& conditions);

}  // namespace tokenpace::results
