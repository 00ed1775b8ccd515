#pragma once

// Access checks for our servers: a client's key, or without keys, the host name that it asked for.

#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::net {

// Whether only this machine can reach a server that listens there.
bool listens_on_loopback(const std::string& host);

std::string_view without_bearer(std::string_view value);
std::string basic_password(std::string_view value);  // empty where it is of another scheme
// A constant-time comparison: its time depends on the length of `given` alone.
bool same_secret(std::string_view given, std::string_view secret);

struct HostPolicy {
  bool loopback = true;
  std::vector<std::string> hosts;  // more names to answer to
};

// Guards against DNS rebinding, where another site points its own name at this machine.
bool answers_to(std::string_view authority, const HostPolicy& policy);

}  // namespace tokenpace::net
