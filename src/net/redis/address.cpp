#include "net/redis/address.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace tokenpace::redis {

std::string ServerAddress::channel(std::string_view name) const {
  return fmt::format("tokenpace:{}:{}", database, name);
}

ServerAddress parse_address(std::string_view text, const std::optional<std::string>& ca_file,
                            const Environment& environment) {
  constexpr std::uint16_t usual_port = 6379;
  const std::optional<Url> url = parse_url(text);
  const bool tls = url && (url->scheme == "rediss" || url->scheme == "valkeys");
  const bool plain = url && (url->scheme == "redis" || url->scheme == "valkey");
  const std::string database = url && url->path.size() > 1 ? url->path.substr(1) : "0";
  if ((!tls && !plain) || !url->query.empty() || contains(text, "#") || database.size() > 4 ||
      !std::ranges::all_of(database, is_digit)) {
    throw Error("--cluster is not the address of a Redis or Valkey server.",
                "Write it like redis://HOST:6379, or rediss://USER:PASSWORD@HOST:6380/0 for TLS. "
                "In a password, write @ / # ? % as %40 %2F %23 %3F %25, or put it in "
                "TOKENPACE_CLUSTER_PASSWORD.");
  }
  if (ca_file && !tls)
    throw Error("--cluster-ca-file has no meaning without TLS.", "Begin --cluster with rediss://.");

  ServerAddress address{.route = {.origin = {.scheme = tls ? "https" : "http",
                                             .host = url->host,
                                             .port = url->port.value_or(usual_port)},
                                  .http = net::HttpVersion::one,
                                  .connect_timeout = 3s,
                                  .timed = false},
                        .user = url->user,
                        .password = url->password,
                        .database = parse_count("--cluster", database, 0, 9'999)};
  if (tls) address.route.tls = net::client_tls({.ca_file = ca_file});
  if (address.password.empty())
    address.password = environment("TOKENPACE_CLUSTER_PASSWORD").value_or("");
  // As for redis-cli, a lone word before the @ is a password.
  if (address.password.empty()) std::swap(address.user, address.password);
  return address;
}

}  // namespace tokenpace::redis
