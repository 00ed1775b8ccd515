#include "llm/dialect/server_error.h"

#include "base/text.h"

namespace tokenpace::llm {

std::string error_message(Json error) {
  if (!error.text().empty()) return std::string(error.text());
  const Json inner = error["error"] ? error["error"] : error.first()["error"];
  for (const Json message : {inner["message"], error["message"], inner, error["detail"]}) {
    if (!message.text().empty()) return std::string(message.text());
  }
  return error.dump();
}

std::string error_message(std::string_view body) {
  body = trim(body);
  if (body.starts_with("data:")) body = trim(body.substr(5, body.find('\n') - 5));
  JsonParser parser;
  if (const Json json = parser.parse(body)) return error_message(json);
  if (!body.starts_with('<')) return std::string(body);

  constexpr std::string_view title = "<title>";
  const std::size_t at = lower(body).find(title);
  if (at == std::string::npos) return "a web page";
  const std::string_view rest = body.substr(at + title.size());
  return "a web page titled \"" + std::string(trim(rest.substr(0, rest.find('<')))) + "\"";
}

}  // namespace tokenpace::llm
