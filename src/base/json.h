#pragma once

// Parses JSON, and keeps simdjson's large header out of every other file.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/value.h"

namespace tokenpace::inline base {

// A value in a parsed document, valid until its parser's next parse. Asking for what is absent or
// of another type gives an absent value, so lookups chain: json["usage"]["prompt_tokens"].count().
class Json {
 public:
  Json() = default;

  // False for absent and for null.
  explicit operator bool() const { return present_; }
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] bool is_true() const;

  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool has(std::string_view key) const;  // even as null

  Json operator[](std::string_view key) const;
  [[nodiscard]] Json first() const;
  void for_each_item(const std::function<void(Json)>& visit) const;
  void for_each_member(const std::function<void(std::string_view, Json)>& visit) const;

  [[nodiscard]] std::string_view text() const;              // empty unless a string
  [[nodiscard]] std::optional<double> amount() const;       // a number that is not negative
  [[nodiscard]] std::optional<std::int64_t> count() const;  // the same, whole and plausible
  [[nodiscard]] Value value() const;
  [[nodiscard]] std::string dump() const;

  // Sets each listed field of a struct for which this object has a member of the right type.
  template <class T>
  void read_fields(T& object) const {
    T::fields(object, [&](std::string_view name, auto& field) {
      from_value((*this)[name].value(), field);
    });
  }

 private:
  friend struct JsonAccess;
  std::array<std::uintptr_t, 2> element_{};
  bool present_ = false;
};

class JsonParser {
 public:
  static constexpr std::size_t max_depth = 128;

  JsonParser();
  ~JsonParser();
  JsonParser(const JsonParser&) = delete;
  JsonParser& operator=(const JsonParser&) = delete;

  // Absent where the text is not JSON.
  Json parse(std::string_view text);
  [[nodiscard]] bool too_deep() const;  // was that why the last parse failed?

 private:
  struct State;
  std::unique_ptr<State> state_;
};

bool is_utf8(std::string_view text);

}  // namespace tokenpace::inline base
