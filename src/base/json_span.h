#pragma once

// Reads and edits JSON in place, leaving every other byte unchanged.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::inline base {

struct JsonMember;

// A member to set in an object, such as one of a request body that the user supplies.
struct BodyField {
  std::string name, json;

  bool operator==(const BodyField&) const = default;
};

// A JSON value as its source text, so that it can be forwarded exactly: no key moves, and no number
// goes through a double. Asking for what is absent gives an absent value.
class JsonSpan {
 public:
  JsonSpan() = default;
  // `raw` is one whole value, with no space round it.
  explicit JsonSpan(std::string_view raw) : raw_(raw) {}

  // False for absent and for null.
  explicit operator bool() const { return !raw_.empty() && raw_[0] != 'n'; }
  [[nodiscard]] std::string_view raw() const { return raw_; }
  [[nodiscard]] bool is_object() const { return raw_.starts_with('{'); }
  [[nodiscard]] bool is_array() const { return raw_.starts_with('['); }
  [[nodiscard]] bool is_string() const { return raw_.starts_with('"'); }
  [[nodiscard]] bool is_true() const { return raw_.starts_with('t'); }
  [[nodiscard]] bool is_false() const { return raw_.starts_with('f'); }
  [[nodiscard]] bool is(std::string_view wanted) const;  // is it that string?

  // If a name occurs twice, the last one counts.
  JsonSpan operator[](std::string_view name) const;
  [[nodiscard]] std::vector<JsonMember> members() const;
  [[nodiscard]] std::vector<JsonSpan> items() const;

  [[nodiscard]] std::string text() const;          // empty unless a string
  [[nodiscard]] std::string_view escaped() const;  // the same, as it stands between its quotes
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::optional<std::int64_t> count() const;  // not negative, and plausible

 private:
  std::string_view raw_;
};

struct JsonMember {
  JsonSpan name, value;
};

// An object whose structure has been validated. The content of its strings has not.
struct JsonObject {
  enum class Problem : std::uint8_t { none, malformed, too_deep };
  static constexpr int max_depth = 128;

  std::string_view text;  // with any space round it
  std::vector<JsonMember> members;
  Problem problem = Problem::none;

  explicit operator bool() const { return problem == Problem::none; }
  JsonSpan operator[](std::string_view name) const;
};

JsonObject scan_object(std::string_view text);

std::string on_one_line(std::string_view json);

// The object's text with each changed member replaced, appended or, if its JSON is empty, removed.
std::string with_members(const JsonObject& object, std::span<const BodyField> changes);

}  // namespace tokenpace::inline base
