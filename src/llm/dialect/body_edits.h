#pragma once
// Changes to the members of a request's body, which leave its other bytes as they are.

#include <string>
#include <string_view>
#include <vector>

#include "base/json_span.h"

namespace tokenpace::llm {

class BodyEdits {
 public:
  explicit BodyEdits(const JsonObject& original) : body(original) {}

  // Merges object by object, so that one member can be added deep inside the client's.
  void set(std::string_view name, std::string_view json);
  void replace(const std::string& name, std::string json) {
    fields_.push_back({name, std::move(json)});
  }

  [[nodiscard]] bool empty() const { return fields_.empty(); }
  [[nodiscard]] std::string apply() const { return with_members(body, fields_); }

  const JsonObject& body;

 private:
  std::vector<BodyField> fields_;
};

}  // namespace tokenpace::llm
