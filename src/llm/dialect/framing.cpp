#include "llm/dialect/framing.h"

#include <utility>

namespace tokenpace::llm {

std::string_view content_type_of(Framing framing) {
  if (framing == Framing::events) return "text/event-stream";
  return framing == Framing::lines ? "application/x-ndjson" : "application/json";
}

void ArrayFramer::reframe(std::string& out, std::size_t from) {
  constexpr std::string_view field = "data:";
  while (from < out.size()) {
    out.replace(from, field.size(), std::exchange(opened_, true) ? "," : "[");
    from = out.find_first_not_of("\r\n", out.find('\n', from));
  }
}

void ArrayFramer::close(std::string& out) const { out += opened_ ? "]" : "[]"; }

}  // namespace tokenpace::llm
