#pragma once

// Writes JSON text.

#include <span>
#include <string>
#include <string_view>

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

  // An object, from pairs of a name and a value.
  JsonWriter& members(const auto& pairs) {
    begin_object();
    for (const auto& [name, content] : pairs) field(name, content);
    return end_object();
  }

  // An array with an object for each item. `write` gives its members.
  JsonWriter& objects(std::string_view name, const auto& items, auto write) {
    key(name).begin_array();
    for (const auto& item : items) {
      begin_object();
      write(item);
      end_object();
    }
    return end_array();
  }

  // The same for one item, or null where there is none.
  JsonWriter& object_or_null(std::string_view name, const auto& item, auto write) {
    if (!item) return key(name).value({});
    key(name).begin_object();
    write(*item);
    return end_object();
  }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  std::string& out_;
  bool needs_comma_ = false;
};

inline std::string json_text(const Value& value) {
  std::string out;
  JsonWriter(out).value(value);
  return out;
}

// An object with every listed field of a struct.
std::string fields_json(const auto& object) {
  std::string out;
  JsonWriter(out).begin_object().fields(object).end_object();
  return out;
}

}  // namespace tokenpace::inline base
