#pragma once
// Reads an object of Gemini's API. It is protobuf's JSON, so each name has two spellings, which
// the SDKs mix in one request.

#include <string>
#include <string_view>
#include <vector>

#include "base/json_span.h"

namespace tokenpace::llm::gemini {

// Is `name` that one, in camelCase or in snake_case?
bool is_named(JsonSpan name, std::string_view camel_case);
std::string in_camel_case(std::string_view name);

// The items of a list. One item may stand for a list of one.
std::vector<JsonSpan> repeated(JsonSpan value);

// Is it absent, or one of protobuf's ways to say nothing?
bool is_unset(JsonSpan value);

// Names are asked for in camelCase.
struct Fields {
  explicit Fields(JsonSpan object) : members(object.members()) {}
  explicit Fields(const JsonObject& object) : members(object.members) {}
  // Throws Untranslatable unless it is absent, or an object that sets only `known` members.
  Fields(JsonSpan object, std::string_view where, std::string_view known);

  JsonSpan operator[](std::string_view name) const;
  [[nodiscard]] std::string spelling_of(
      std::string_view name) const;  // the client's, if it has one
  void allow_only(std::string_view where, std::string_view known) const;

  std::vector<JsonMember> members;
};

JsonSpan member_of(const JsonObject& body, std::string_view name);

// The request itself, or the one that a request to count tokens holds.
Fields request_in(const JsonObject& body);

}  // namespace tokenpace::llm::gemini
