#pragma once

// Writes JSON text.

#include <string>
#include <string_view>

#include <span>
#include "base/value.h"

namespace tokenpace::inline base {

// `text` must be UTF-8.
void append_json_string(std::string& out, std::string_view text);

std::string json_string(std::string_view text);

// Appends compact JSON to a string as it goes, with numbers in their shortest exact form.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);
  JsonWriter& string(std::string_view text);
  JsonWriter& escaped(std::string_view text);  // a string that lacks only its quotes
  JsonWriter& value(const Value& value);
  JsonWriter& raw(std::string_view json);

  JsonWriter& text(std::string_view name, std::string_view text) { return key(name).string(text); }

  template <class T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(to_value(content));
  }

  JsonWriter& texts(std::string_view name, std::span<const std::string> list);
  // Every listed field of a struct, as members of the open object.
  template <class T>
  JsonWriter& fields(const T& object) {
    T::fields(object, [&](std::string_view name, const auto& content) { field(name, content); });
    return *this;
  }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  std::string& out_;
  bool needs_comma_ = false;
};

}  // namespace tokenpace::inline base
