#pragma once

// A JSON object that is assembled from the parts of a stream. Values keep their exact text.

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "base/json_span.h"

namespace tokenpace::llm {

class MergedObject {
 public:
  MergedObject() = default;
  explicit MergedObject(JsonSpan object) { overlay(object); }

  JsonSpan operator[](const std::string& name) const;  // valid until that member changes
  MergedObject& set(const std::string& name, std::string_view json);
  MergedObject& erase(std::initializer_list<const char*> names);
  // Sets each of the object's members, but a null replaces nothing.
  MergedObject& overlay(JsonSpan object);

  // These take one more part of a member. They return false where it contradicts an earlier one.
  [[nodiscard]] bool append(const std::string& name, JsonSpan part);  // to a string or a list
  [[nodiscard]] bool set_same(const std::string& name, JsonSpan value);
  // For a member whose meaning is unknown: a second value might replace the first, or continue it.
  [[nodiscard]] bool set_once(const std::string& name, JsonSpan value);

  [[nodiscard]] std::string json() const;

 private:
  bool is_settled_by(const std::string& name, JsonSpan value);

  std::map<std::string, std::string> members_;
};

}  // namespace tokenpace::llm
