#include "net/form.h"

#include <algorithm>

#include "base/text.h"

namespace tokenpace::net {
namespace {

std::string_view parameter_in(std::string_view header, std::string_view name) {
  while (!header.empty()) {
    // Between quotes, a semicolon is part of the value, and so is a quote after a backslash.
    std::size_t end = 0;
    for (bool quoted = false; end < header.size() && (quoted || header[end] != ';'); ++end) {
      if (header[end] == '"') quoted = !quoted;
      if (quoted && header[end] == '\\') ++end;
    }
    std::string_view value = trim(header.substr(0, end));
    header.remove_prefix(std::min(end + 1, header.size()));
    if (!begins_ignoring_case(value, name)) continue;
    value.remove_prefix(name.size());
    if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"'))
      return value.substr(1, value.size() - 2);
    return value;
  }
  return {};
}

}  // namespace

std::optional<std::map<std::string, FormPart>> parse_form(std::string_view content_type,
                                                          std::string_view body) {
  const std::string fence = "\r\n--" + std::string(parameter_in(content_type, "boundary="));
  std::size_t at = body.find(std::string_view(fence).substr(2));
  if (fence.size() == 4 || at == std::string_view::npos) return std::nullopt;
  body.remove_prefix(at + fence.size() - 2);
  std::map<std::string, FormPart> parts;
  constexpr std::size_t most_parts = 1'000, most_header_bytes = 16'384;
  for (std::size_t count = 0; !body.starts_with("--"); ++count) {
    const std::size_t blank = body.find("\r\n\r\n");
    if (blank > most_header_bytes || count >= most_parts) return std::nullopt;
    at = body.find(fence, blank + 4);
    if (at == std::string_view::npos) return std::nullopt;
    for (const std::string_view header : split(body.substr(0, blank), '\n')) {
      if (!begins_ignoring_case(header, "content-disposition:")) continue;
      const std::string name(parameter_in(header, "name="));
      if (name.empty()) return std::nullopt;
      const auto [named, is_first] = parts.try_emplace(name);
      FormPart& part = named->second;
      if (!is_first) part.earlier.push_back(part.content);
      part.file_name = printable(parameter_in(header, "filename="), 200);
      part.content = body.substr(blank + 4, at - blank - 4);
    }
    body.remove_prefix(at + fence.size());
  }
  return parts;
}

}  // namespace tokenpace::net
