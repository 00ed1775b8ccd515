#include "model/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/error.h"

namespace tokenpace::inline model {
namespace {

bool names_a_credential(std::string_view name) {
  return !begins_ignoring_case(name, "x-tokenpace-") &&
         contains_any(lower(name), {"auth", "key", "token", "secret", "pass", "cookie", "sig"});
}

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < 0x20 || c == 0x7F; });
}

// Without a scheme, a dotted name with no port is a hosted service; anything else is a local one.
bool implies_tls(const Url& url) {
  if (url.port) return url.port == 443;
  const bool address = contains(url.host, ":") || is_digit(url.host.back());
  return !address && contains(url.host, ".") && !url.is_loopback();
}

void add_secret(Target& target, std::string_view secret) {
  // Removing a shorter one would garble ordinary words.
  constexpr std::size_t shortest = 4;
  if (secret.size() < shortest) return;
  target.secrets.emplace_back(secret);
  // Longest first, so that a secret inside another cannot leave the rest of that one showing.
  std::ranges::sort(target.secrets, std::greater{}, &std::string::size);
}

}  // namespace

std::string without_credentials(std::string_view text) {
  text = trim(text);
  text = text.substr(0, text.find_first_of("?#"));
  const std::size_t scheme = text.find("://");
  const std::size_t start = scheme == std::string_view::npos ? 0 : scheme + 3;
  std::string_view rest = text.substr(start);
  const std::size_t at = rest.substr(0, rest.find('/')).rfind('@');
  if (at != std::string_view::npos) rest.remove_prefix(at + 1);
  return fmt::format("{}{}", text.substr(0, start), rest);
}

void add_credentials_as_secrets(Target& target, const Url& url) {
  if (url.user.empty() && url.password.empty()) return;
  add_secret(target, url.password.empty() ? url.user : url.password);
  add_secret(target, basic_credentials(url).substr(std::string_view("Basic ").size()));
}

Target target_from_url(std::string_view text) {
  const std::string fix = "Write it like localhost:8080 or https://host/v1.";
  auto url = parse_url(text);
  if (!url || url->port == 0) {
    // In a malformed URL there is no telling where a password ends.
    const std::string shown = contains(text, "@") ? "" : " \"" + without_credentials(text) + "\"";
    throw Error(fmt::format("the target{} is not a valid URL.", shown), fix);
  }
  Target target{.name = without_credentials(text)};
  if (url->scheme.empty()) url->scheme = implies_tls(*url) ? "https" : "http";
  if (url->scheme != "http" && url->scheme != "https") {
    throw Error(fmt::format("the target \"{}\" is neither http nor https.", target.name), fix);
  }
  if (!url->user.empty() || !url->password.empty()) {
    add_header(target, "Authorization: " + basic_credentials(*url));
    add_credentials_as_secrets(target, *url);
  }
  for (const auto& [name, value] : url->parameters) {
    if (!is_one_of(name, {"api-version", "model", "deployment"})) add_secret(target, value);
  }
  add_secret(target, url->query);
  target.url = std::move(*url);
  return target;
}

void add_api_key(Target& target, std::string_view key, std::string_view header) {
  key = trim(key);
  if (has_control_character(key)) {
    throw Error("the API key holds a line break or another control character.",
                "Set its variable to the key alone.");
  }
  add_header(target, header.empty() ? fmt::format("Authorization: Bearer {}", key)
                                    : fmt::format("{}: {}", header, key));
}

void add_header(Target& target, std::string_view line) {
  const std::size_t colon = line.find(':');
  const std::string_view name = trim(line.substr(0, colon));
  const auto fits_a_name = [](char c) { return c > ' ' && c < 0x7F && c != '"' && c != '='; };
  if (colon == std::string_view::npos || name.empty() || !std::ranges::all_of(name, fits_a_name) ||
      has_control_character(trim(line))) {
    throw Error("a header is not one line with a name, a colon and a value.",
                "Write it like --header 'X-Team: search'.");
  }
  if (equals_ignoring_case(name, "content-length") ||
      equals_ignoring_case(name, "transfer-encoding")) {
    throw Error(fmt::format("a header cannot set {}.", name), "Leave it out: tokenpace sets it.");
  }
  const std::string_view value = trim(line.substr(colon + 1));
  set_header(target.headers, {.name = std::string(name), .value = std::string(value)});
  // A long value under an unfamiliar name may be a key too.
  constexpr std::size_t shortest_unlabelled_key = 12;
  if (names_a_credential(name) || value.size() >= shortest_unlabelled_key) {
    add_secret(target, value.substr(value.rfind(' ') + 1));
  }
}

void add_body_field(Target& target, BodyField field) {
  if (names_a_credential(field.name)) add_secret(target, JsonSpan(field.json).text());
  std::erase_if(target.extra_body, [&](const BodyField& each) { return each.name == field.name; });
  target.extra_body.push_back(std::move(field));
}

std::int64_t extra_body_bytes(const Target& target) {
  std::int64_t bytes = 0;
  for (const BodyField& field : target.extra_body) bytes += std::ssize(field.json);
  return bytes;
}

std::string checked_label(std::string_view name, const std::string& text) {
  if (printable(text) == text) return text;
  throw Error(fmt::format("{} holds a control character, or is not UTF-8.", name),
              "Use one line of plain text.");
}

}  // namespace tokenpace::inline model
