#include "llm/dialect/body_edits.h"

#include <algorithm>

namespace tokenpace::llm {
namespace {

std::string laid_over(JsonSpan below, std::string_view above) {
  if (!below.is_object() || !above.starts_with('{')) return std::string(above);
  std::vector<BodyField> changes;
  for (const auto& [name, value] : JsonSpan(above).members())
    changes.push_back({name.text(), laid_over(below[name.text()], value.raw())});
  return with_members(scan_object(below.raw()), changes);
}

}  // namespace

void BodyEdits::set(std::string_view name, std::string_view json) {
  const auto earlier = std::ranges::find(fields_, name, &BodyField::name);
  if (earlier == fields_.end()) {
    fields_.push_back({std::string(name), laid_over(body[name], json)});
  } else {
    earlier->json = laid_over(JsonSpan(earlier->json), json);
  }
}

}  // namespace tokenpace::llm
