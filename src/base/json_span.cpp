#include "base/json_span.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
#include <utility>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"

// simdjson cannot do this job: it refuses what a provider accepts, such as half a surrogate pair,
// and indexes every byte of a prompt that only has to be stepped over.
namespace tokenpace::inline base {
namespace {

using Problem = JsonObject::Problem;

constexpr bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  Problem problem = Problem::malformed;  // of the call that failed

  bool at_end() { return peek() == '\0' && at_ == text_.size(); }

  bool object(int depth, std::vector<JsonMember>* found) {
    if (!take('{')) return false;
    if (take('}')) return true;
    do {
      if (peek() != '"') return false;
      const JsonSpan name = value(depth);
      if (!take(':')) return false;
      const JsonSpan content = value(depth);
      if (content.raw().empty()) return false;
      if (found != nullptr) found->push_back({name, content});
    } while (take(','));
    return take('}');
  }

  bool array(int depth, std::vector<JsonSpan>* found) {
    if (!take('[')) return false;
    if (take(']')) return true;
    do {
      const JsonSpan item = value(depth);
      if (item.raw().empty()) return false;
      if (found != nullptr) found->push_back(item);
    } while (take(','));
    return take(']');
  }

 private:
  char peek() {
    while (at_ < text_.size() && is_json_space(text_[at_])) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  JsonSpan value(int depth) {
    const char first = peek();
    const std::size_t from = at_;
    bool whole = false;
    if (first == '"') {
      whole = string();
    } else if (first != '{' && first != '[') {
      whole = word();
    } else if (depth == JsonObject::max_depth) {
      problem = Problem::too_deep;
    } else {
      whole = first == '{' ? object(depth + 1, nullptr) : array(depth + 1, nullptr);
    }
    return whole ? JsonSpan(text_.substr(from, at_ - from)) : JsonSpan();
  }

  bool string() {
    for (std::size_t quote = at_; (quote = text_.find('"', quote + 1)) != std::string_view::npos;) {
      std::size_t slashes = 0;
      while (text_[quote - 1 - slashes] == '\\') ++slashes;
      if (slashes % 2 != 0) continue;
      at_ = quote + 1;
      return true;
    }
    at_ = text_.size();
    return false;
  }

  bool word() {
    for (const std::string_view known : {"true", "false", "null"}) {
      if (!text_.substr(at_).starts_with(known)) continue;
      at_ += known.size();
      return true;
    }
    skip("-");
    if ((!skip("0") && !digits()) || (skip(".") && !digits())) return false;
    if (!skip("eE")) return true;
    skip("+-");
    return digits();
  }

  bool skip(std::string_view one_of) {
    const bool there = at_ < text_.size() && one_of.find(text_[at_]) != std::string_view::npos;
    at_ += there ? 1 : 0;
    return there;
  }

  bool digits() {
    const std::size_t from = at_;
    while (at_ < text_.size() && is_digit(text_[at_])) ++at_;
    return at_ > from;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

JsonSpan last_named(const std::vector<JsonMember>& members, std::string_view name) {
  for (const JsonMember& member : std::views::reverse(members)) {
    // Most lookups find nothing, and one byte rules out most names.
    const char first = member.name.raw()[1];
    if ((name.empty() || first == name[0] || first == '\\') && member.name.is(name))
      return member.value;
  }
  return {};
}

void append_utf8(std::string& out, char32_t code) {
  const auto point = static_cast<utf8proc_int32_t>(code);
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size =
      utf8proc_encode_char(utf8proc_codepoint_valid(point) ? point : 0xFFFD, bytes.data());
  out.append(bytes.begin(), bytes.begin() + size);
}

// Takes the four digits after a \u, if they are there.
std::optional<char32_t> take_code(std::string_view& rest) {
  constexpr std::size_t digits = 4;
  const auto code = parse_as<std::uint16_t>(rest.substr(0, digits), 16);
  if (!code || rest.size() < digits) return std::nullopt;
  rest.remove_prefix(digits);
  return *code;
}

}  // namespace

std::string_view JsonSpan::escaped() const {
  return is_string() ? raw_.substr(1, raw_.size() - 2) : std::string_view();
}

bool JsonSpan::is(std::string_view wanted) const {
  if (!is_string() || raw_.size() < wanted.size() + 2) return false;
  if (raw_.size() == wanted.size() + 2) return escaped() == wanted && !contains(wanted, "\\");
  // An escape takes at most six bytes for one.
  return raw_.size() <= (wanted.size() * 6) + 2 && (raw_[1] == wanted[0] || raw_[1] == '\\') &&
         contains(raw_, "\\") && text() == wanted;
}

std::string JsonSpan::text() const {
  std::string out;
  for (std::string_view rest = escaped();;) {
    const std::size_t slash = rest.find('\\');
    out += rest.substr(0, slash);
    if (slash == std::string_view::npos || slash + 1 == rest.size()) return out;
    const char kind = rest[slash + 1];
    rest.remove_prefix(slash + 2);
    const std::optional<char32_t> high = kind == 'u' ? take_code(rest) : std::nullopt;
    if (!high) {
      const std::size_t known = std::string_view("bfnrt").find(kind);
      out += known == std::string_view::npos ? kind : "\b\f\n\r\t"[known];
      continue;
    }
    char32_t code = *high;
    if ((code & 0xFC00U) == 0xD800 && rest.starts_with("\\u")) {
      std::string_view after = rest.substr(2);
      if (const char32_t low = take_code(after).value_or(0); (low & 0xFC00U) == 0xDC00) {
        code = 0x10000 + ((code & 0x3FFU) << 10U) + (low & 0x3FFU);
        rest = after;
      }
    }
    append_utf8(out, code);
  }
}

std::optional<double> JsonSpan::number() const {
  if (raw_.empty() || (raw_[0] != '-' && !is_digit(raw_[0]))) return std::nullopt;
  double value = 0;
  const auto read = std::from_chars(raw_.data(), raw_.data() + raw_.size(), value);
  return read.ec == std::errc{} ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> JsonSpan::count() const {
  const auto value = number();
  if (!(value >= 0 && value <= 1e9)) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

std::vector<JsonMember> JsonSpan::members() const {
  std::vector<JsonMember> found;
  found.reserve(4);
  Scanner(raw_).object(1, &found);
  return found;
}

std::vector<JsonSpan> JsonSpan::items() const {
  std::vector<JsonSpan> found;
  Scanner(raw_).array(1, &found);
  return found;
}

JsonSpan JsonSpan::operator[](std::string_view name) const {
  return is_object() ? last_named(members(), name) : JsonSpan();
}

JsonSpan JsonObject::operator[](std::string_view name) const { return last_named(members, name); }

JsonObject scan_object(std::string_view text) {
  JsonObject object{.text = text};
  object.members.reserve(8);
  Scanner scanner(text);
  if (scanner.object(1, &object.members) && scanner.at_end()) return object;
  return {.text = text, .problem = scanner.problem};
}

std::string with_members(const JsonObject& object, std::span<const BodyField> changes) {
  const std::string_view text = object.text;
  const auto offset = [&](JsonSpan span) -> std::size_t { return span.raw().data() - text.data(); };
  std::string out;
  out.reserve(text.size() + 128);
  std::size_t done = text.find('{') + 1;
  out += text.substr(0, done);
  bool any = false;
  for (const auto& [name, value] : object.members) {
    const auto change =
        std::ranges::find_if(changes, [&](const BodyField& field) { return name.is(field.name); });
    std::string_view lead = text.substr(done, offset(value) - done);
    const bool follows_another = value.raw().data() != object.members[0].value.raw().data();
    done = offset(value) + value.raw().size();
    if (change != changes.end() && change->json.empty()) continue;
    if (!any && follows_another) lead.remove_prefix(lead.find(',') + 1);
    out.append(lead).append(change == changes.end() ? value.raw() : change->json);
    any = true;
  }
  for (const BodyField& field : changes) {
    if (field.json.empty() || !object[field.name].raw().empty()) continue;
    if (std::exchange(any, true)) out += ',';
    append_json_string(out, field.name);
    out.append(":").append(field.json);
  }
  return out.append(text.substr(done));
}

std::string on_one_line(std::string_view json) {
  std::string line(json);
  std::erase_if(line, [](char c) { return c == '\n' || c == '\r'; });
  return line;
}

}  // namespace tokenpace::inline base
