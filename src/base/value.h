#pragma once

// Structs that are stored or exported list their fields once, in a static `fields(self, visit)`.
// JSON, CSV and SQLite all work from that list, through Value.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/clock.h"

namespace tokenpace::inline base {

using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

// An enum takes part by having `names_of(E)`, its names in order.
template <class E>
  requires std::is_enum_v<E>
constexpr std::string_view name_of(E value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <class E>
constexpr std::optional<E> enum_named(std::string_view name) {
  constexpr auto names = names_of(E{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names.at(i) == name) return static_cast<E>(i);
  }
  return std::nullopt;
}

template <class T>
Value to_value(const T& field) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(name_of(field));
  } else if constexpr (std::is_same_v<T, WallTime>) {
    return format_time(field);
  } else {
    return field;
  }
}

template <class T>
Value to_value(const std::optional<T>& field) {
  return field ? to_value(*field) : Value{};
}

// Leaves the field alone, and returns false, where the value does not fit its type.
template <class T>
bool from_value(const Value& value, T& field) {
  std::optional<T> read;
  if constexpr (std::is_arithmetic_v<T>) {
    if (const auto* same = std::get_if<T>(&value)) read = *same;
    if (const auto* whole = std::get_if<std::int64_t>(&value)) read = static_cast<T>(*whole);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    if constexpr (std::is_enum_v<T>) {
      read = enum_named<T>(*text);
    } else if constexpr (std::is_same_v<T, WallTime>) {
      read = parse_time(*text);
    } else {
      read = *text;
    }
  }
  if (read) field = *read;
  return read.has_value();
}

template <class T>
bool from_value(const Value& value, std::optional<T>& field) {
  if (std::holds_alternative<std::monostate>(value)) {
    field.reset();
    return true;
  }
  T read{};
  if (!from_value(value, read)) return false;
  field = std::move(read);
  return true;
}

template <class T>
std::vector<std::string_view> field_names() {
  std::vector<std::string_view> names;
  const T any;
  T::fields(any, [&](std::string_view name, const auto& /*field*/) { names.push_back(name); });
  return names;
}

}  // namespace tokenpace::inline base
