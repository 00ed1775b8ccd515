#include "llm/dialect/gemini/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "llm/dialect/canonical_request.h"

namespace tokenpace::llm::gemini {
namespace {

JsonMember last_called(std::span<const JsonMember> members, std::string_view name) {
  for (const JsonMember& member : std::views::reverse(members)) {
    if (is_named(member.name, name)) return member;
  }
  return {};
}

bool is_snake_case_of(std::string_view text, std::string_view camel_case) {
  for (const char c : camel_case) {
    if (c != to_lower(c)) {
      if (!text.starts_with('_')) return false;
      text.remove_prefix(1);
    }
    if (!text.starts_with(to_lower(c))) return false;
    text.remove_prefix(1);
  }
  return text.empty();
}

}  // namespace

bool is_named(JsonSpan name, std::string_view camel_case) {
  const std::string_view text = name.escaped();
  if (text == camel_case || is_snake_case_of(text, camel_case)) return true;
  return contains(text, "\\") && in_camel_case(name.text()) == camel_case;
}

std::string in_camel_case(std::string_view name) {
  std::string out;
  for (const char c : name) {
    if (out.ends_with('_') && c >= 'a' && c <= 'z') {
      out.back() = static_cast<char>(c - 'a' + 'A');
    } else {
      out += c;
    }
  }
  return out;
}

std::vector<JsonSpan> repeated(JsonSpan value) {
  return value && !value.is_array() ? std::vector{value} : value.items();
}

bool is_unset(JsonSpan value) {
  return !value || value.is_false() || value.escaped().ends_with("UNSPECIFIED");
}

Fields::Fields(JsonSpan object, std::string_view where, std::string_view known) : Fields(object) {
  if (object && !object.is_object())
    throw Untranslatable(fmt::format("{} that is not an object", where));
  allow_only(where, known);
}

JsonSpan Fields::operator[](std::string_view name) const {
  return last_called(members, name).value;
}

std::string Fields::spelling_of(std::string_view name) const {
  const JsonSpan spelled = last_called(members, name).name;
  return spelled ? spelled.text() : std::string(name);
}

void Fields::allow_only(std::string_view where, std::string_view known) const {
  const std::vector<std::string_view> names = split(known, ' ');
  for (const JsonMember& member : members) {
    const auto is_it = [&](std::string_view name) { return is_named(member.name, name); };
    if (!is_unset(member.value) && std::ranges::none_of(names, is_it))
      llm::allow_only({&member, 1}, where, known);
  }
}

JsonSpan member_of(const JsonObject& body, std::string_view name) {
  return last_called(body.members, name).value;
}

Fields request_in(const JsonObject& body) {
  const JsonSpan inner = member_of(body, "generateContentRequest");
  return inner.is_object() ? Fields(inner) : Fields(body);
}

}  // namespace tokenpace::llm::gemini
