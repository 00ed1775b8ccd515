#include "llm/dialect/canonical_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"

namespace tokenpace::llm {
namespace {

constexpr std::size_t longest_name = 80;

}  // namespace

void CanonicalRequest::add(bool assistant, std::vector<Part> parts) {
  if (turns.empty() || turns.back().assistant != assistant)
    turns.push_back({.assistant = assistant});
  std::ranges::move(parts, std::back_inserter(turns.back().parts));
}

std::int64_t CanonicalRequest::budget_for_effort() const {
  if (thinking_budget) return *thinking_budget;
  if (effort == "minimal" || effort == "low") return 1'024;
  return effort == "medium" || effort.empty() ? 4'096 : 16'384;
}

void allow_only(std::span<const JsonMember> members, std::string_view where,
                std::string_view known) {
  const std::vector<std::string_view> names = split(known, ' ');
  for (const JsonMember& member : members) {
    if (!member.value || member.value.raw() == "[]" || member.value.raw() == "{}") continue;
    if (std::ranges::any_of(names, [&](std::string_view name) { return member.name.is(name); }))
      continue;
    // An empty refusal would read as none.
    const std::string name = printable(member.name.text(), longest_name);
    throw Untranslatable(
        fmt::format("{}{}{}", where, where.empty() ? "" : ".", name.empty() ? R"("")" : name));
  }
}

void refuse_kind(std::string_view where, JsonSpan kind) {
  throw Untranslatable(
      fmt::format("{} {}", where, kind ? printable(kind.raw(), longest_name) : "left out"));
}

std::vector<JsonSpan> list_of(JsonSpan value, std::string_view where) {
  if (value && !value.is_array()) throw Untranslatable(fmt::format("{} that is not a list", where));
  return value.items();
}

std::optional<std::int64_t> count_of(JsonSpan value, std::string_view where) {
  if (value && !value.count()) refuse_kind(where, value);
  return value.count();
}

std::string_view text_of(JsonSpan value, std::string_view where) {
  if (!value.is_string()) throw Untranslatable(fmt::format("{} that is not a string", where));
  return value.escaped();
}

Part media_at(Part::Kind kind, std::string_view url) {
  constexpr std::string_view scheme = "data:";
  constexpr std::string_view encoding = ";base64,";
  if (!url.starts_with(scheme)) return {.kind = kind, .url = url};
  const std::size_t at = url.find(encoding);
  if (at == std::string_view::npos) throw Untranslatable("a data: URL that is not in base64");
  return {.kind = kind,
          .text = url.substr(at + encoding.size()),
          .media_type = url.substr(scheme.size(), url.find(';') - scheme.size())};
}

void put_text(JsonWriter& json, std::string_view name, std::string_view escaped) {
  json.key(name).escaped(escaped);
}

void put_json(JsonWriter& json, std::string_view name, JsonSpan value) {
  if (value) json.key(name).raw(value.raw());
}

void put_stops(JsonWriter& json, std::string_view name, const CanonicalRequest& ask) {
  if (ask.stops.empty()) return;
  json.key(name).begin_array();
  for (const JsonSpan stop : ask.stops) json.raw(stop.raw());
  json.end_array();
}

std::string joined_text(std::span<const Part> parts, Part::Kind kind) {
  std::string text;
  for (const Part& part : parts) {
    if (part.kind == kind && !part.text.empty())
      text.append(text.empty() ? "" : "\\n\\n").append(part.text);
  }
  return text;
}

}  // namespace tokenpace::llm
