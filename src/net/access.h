#pragma once
#include <string>
#include <string_view>
#include <vector>

// Whom a server of ours answers: clients with a key, or where it has none, any but another site.
namespace tokenpace::net {

// Whether only this machine can reach a server that listens there.
bool listens_on_loopback(const std::string& host);

bool is_credential_header(std::string_view name);
std::string_view without_bearer(std::string_view value);
std::string basic_password(std::string_view value);  // empty where it is of another scheme
// Its time depends on the length of `given` alone. `secret` must not be empty.
bool same_secret(std::string_view given, std::string_view secret);

struct HostPolicy {
  bool loopback = true;
  std::vector<std::string> hosts;  // more names to answer to
};

// Another site's script can reach this machine by pointing a public name of its own here.
bool answers_to(std::string_view authority, const HostPolicy& policy);

}  // namespace tokenpace::net
