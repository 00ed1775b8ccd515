#pragma once

// Parses the forms in which clients upload files.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::net {

struct FormPart {
  std::string file_name;
  std::string_view content;
  std::vector<std::string_view> earlier;  // the content of parts before it with the same name
};

// multipart/form-data, by name. Nothing where it is malformed.
std::optional<std::map<std::string, FormPart>> parse_form(std::string_view content_type,
                                                          std::string_view body);

}  // namespace tokenpace::net
