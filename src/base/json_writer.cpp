#include "base/json_writer.h"

#include <fmt/format.h>

#include <cmath>
#include <iterator>

namespace tokenpace::inline base {

namespace {

bool needs_escape(unsigned char c) { return c < 0x20 || c == '"' || c == '\\'; }

// Prompts are long and have few escapes. The inner loop has no exit, so the compiler vectorises it.
std::size_t next_escape(std::string_view text, std::size_t from) {
  constexpr std::size_t block = 16;
  for (; from + block <= text.size(); from += block) {
    unsigned char found = 0;
    for (std::size_t i = 0; i < block; ++i)
      found |= static_cast<unsigned char>(needs_escape(text[from + i]));
    if (found != 0) break;
  }
  while (from < text.size() && !needs_escape(text[from])) ++from;
  return from;
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  std::size_t copied = 0;
  for (std::size_t i = next_escape(text, 0); i < text.size(); i = next_escape(text, copied)) {
    const auto c = static_cast<unsigned char>(text[i]);
    out += text.substr(copied, i - copied);
    copied = i + 1;
    if (c == '\n') {
      out += "\\n";
    } else if (c < 0x20) {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", c);
    } else {
      out += '\\';
      out += text[i];
    }
  }
  out += text.substr(copied);
  out += '"';
}

std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

void JsonWriter::separate() {
  if (needs_comma_) out_ += ',';
  needs_comma_ = true;
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ += bracket;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_ += bracket;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  out_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  separate();
  append_json_string(out_, text);
  return *this;
}

JsonWriter& JsonWriter::escaped(std::string_view text) {
  separate();
  out_.append("\"").append(text).append("\"");
  return *this;
}

JsonWriter& JsonWriter::texts(std::string_view name, std::span<const std::string> list) {
  key(name).begin_array();
  for (const std::string& text : list) string(text);
  return end_array();
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  out_ += json;
  return *this;
}

JsonWriter& JsonWriter::value(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return string(*text);
  if (const auto* flag = std::get_if<bool>(&value)) return raw(*flag ? "true" : "false");
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return raw(std::to_string(*whole));
  const auto* real = std::get_if<double>(&value);
  return raw(real != nullptr && std::isfinite(*real) ? fmt::to_string(*real) : "null");
}

}  // namespace tokenpace::inline base
