#include "base/url.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url_view.hpp>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::inline base {
namespace {

std::string bracketed(const std::string& host) {
  return contains(host, ":") ? "[" + host + "]" : host;
}

}  // namespace

std::string Url::authority() const { return port ? host_and_port() : bracketed(host); }

std::string Url::host_and_port() const {
  return bracketed(host) + ":" + std::to_string(port_or_default());
}

bool Url::is_loopback() const {
  const bool numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host.ends_with(".localhost") || host == "::1" ||
         host == "0.0.0.0" || (numeric && host.starts_with("127."));
}

bool Url::is_private() const {
  if (is_loopback() || !contains(host, ".") || is_digit(host.back())) return true;
  return std::ranges::any_of(
      std::array{".local", ".internal", ".lan", ".svc", ".home.arpa", ".test", ".ts.net"},
      [&](const char* ending) { return host.ends_with(ending); });
}

std::optional<Url> parse_url(std::string_view text) {
  text = trim(text);
  const bool has_scheme = contains(text.substr(0, text.find('?')), "://");
  const std::string full = (has_scheme ? "" : "none://") + std::string(text);
  const auto parsed = boost::urls::parse_uri(full);
  if (!parsed) return std::nullopt;

  Url url{.scheme = has_scheme ? lower(std::string(parsed->scheme())) : "",
          .host = lower(parsed->host_address()),
          .path = std::string(parsed->encoded_path()),
          .query = std::string(parsed->encoded_query()),
          .user = parsed->user(),
          .password = parsed->password()};
  const auto fits_a_host = [](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || c == '.' || c == '-' || c == '_' || c == ':';
  };
  if (url.host.empty() || !std::ranges::all_of(url.host, fits_a_host)) return std::nullopt;
  // Boost 1.81 takes whatever follows a port's digits for the path.
  if (!url.path.empty() && !url.path.starts_with('/')) return std::nullopt;
  if (parsed->has_port()) {
    // Boost 1.81's port_number() wraps a port that is too large round to another.
    url.port = parse_as<std::uint16_t>(std::string(parsed->port()));
    if (!url.port) return std::nullopt;
  }
  for (const auto& parameter : parsed->params()) {
    url.parameters.emplace_back(parameter.key, parameter.value);
  }
  return url;
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  return boost::urls::encode(text, boost::urls::unreserved_chars + std::string(kept).c_str());
}

std::string percent_decoded(std::string_view text) {
  const auto escaped = boost::urls::make_pct_string_view(text);
  return escaped ? escaped->decode() : std::string(text);
}

std::string basic_credentials(const Url& url) {
  const std::string plain = url.user + ":" + url.password;
  std::string encoded(EVP_ENCODE_LENGTH(plain.size()), '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(plain.data()),
                                 static_cast<int>(plain.size())));
  return "Basic " + encoded;
}

std::string without_passwords(std::string text) {
  for (std::size_t at = 0; (at = text.find("://", at)) != std::string::npos;) {
    at += 3;
    const std::string_view authority =
        std::string_view(text).substr(at, text.find_first_of(" /", at) - at);
    const std::size_t colon = authority.find(':');
    if (const std::size_t last = authority.rfind('@');
        last != std::string_view::npos && colon < last)
      text.replace(at + colon + 1, last - colon - 1, "***");
  }
  return text;
}

}  // namespace tokenpace::inline base
