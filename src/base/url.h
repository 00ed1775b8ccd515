#pragma once

// Parses URLs, and encodes and decodes their parts.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tokenpace::inline base {

struct Url {
  std::string scheme;  // in lower case; empty where the text had none
  std::string host;    // an IPv6 address has no brackets
  std::optional<std::uint16_t> port;
  std::string path, query;  // as sent on the wire
  std::string user, password;
  std::vector<std::pair<std::string, std::string>> parameters;  // the query, decoded

  [[nodiscard]] bool tls() const { return scheme == "https"; }
  [[nodiscard]] std::uint16_t port_or_default() const { return port.value_or(tls() ? 443 : 80); }
  [[nodiscard]] std::string authority() const;  // for a Host header
  [[nodiscard]] std::string host_and_port() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] bool is_private() const;  // judged by the host's name or address alone
};

// Accepts a missing scheme. Nothing where the text is not a URL with a host.
std::optional<Url> parse_url(std::string_view text);

// Escapes all but letters, digits, "-._~" and the characters of `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = {});
// A plus sign is not turned into a space. Text with a malformed escape is returned as it is.
std::string percent_decoded(std::string_view text);

// "Basic …" for the URL's user and password.
std::string basic_credentials(const Url& url);
// The text with the password of each URL in it replaced by stars.
std::string without_passwords(std::string text);

}  // namespace tokenpace::inline base
