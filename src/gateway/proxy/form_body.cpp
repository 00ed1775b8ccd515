#include "gateway/proxy/form_body.h"

#include <fmt/format.h>

#include "base/words.h"
#include "net/form.h"

namespace tokenpace::gateway {

bool is_form(const net::HttpHead& head) {
  return begins_ignoring_case(find_header(head.headers, "content-type"), "multipart/");
}

std::optional<FormBody> read_form(std::string_view content_type, std::string_view body) {
  const auto parts = net::parse_form(content_type, body);
  if (!parts) return std::nullopt;
  const auto content = [&](const char* name) {
    const auto part = parts->find(name);
    return part != parts->end() ? part->second.content : std::string_view();
  };
  return FormBody{.model = content("model"),
                  .file = content("file"),
                  .stream = is_among(content("stream"), {"true", "1"})};
}

std::string with_model(std::string_view body, const FormBody& form, std::string_view model) {
  if (form.model.data() != nullptr) {
    const auto at = static_cast<std::size_t>(form.model.data() - body.data());
    return fmt::format("{}{}{}", body.substr(0, at), model, body.substr(at + form.model.size()));
  }
  // Without a preamble, which no SDK writes, the first line is the boundary.
  if (!body.starts_with("--")) return std::string(body);
  return fmt::format("{}\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\n{}\r\n{}",
                     body.substr(0, body.find("\r\n")), model, body);
}

}  // namespace tokenpace::gateway
