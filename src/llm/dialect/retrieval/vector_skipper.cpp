#include "llm/dialect/retrieval/vector_skipper.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>
#include <vector>

#include "base/base64.h"
#include "base/json_span.h"
#include "base/text.h"

namespace tokenpace::llm::retrieval {

void VectorSkipper::take(char c, std::string& outline) {
  if (state_ == State::between) {
    if (is_space(c) && outline.ends_with(R"("embedding")")) return;
    if (outline.ends_with(R"("embedding":)")) {
      if (is_space(c)) return;
      if (c == '[' || c == '"') {
        closer_ = c == '[' ? ']' : '"';
        state_ = State::vector_start;
        return;
      }
    }
    if (c == '"') state_ = State::string;
  } else if (state_ == State::escape) {
    state_ = State::string;
  } else if (c == '"' || c == '\\') {
    state_ = c == '"' ? State::between : State::escape;
  }
  outline += c;
}

void VectorSkipper::add(std::string_view bytes, std::string& outline) {
  while (!bytes.empty()) {
    const char c = bytes.front();
    if (state_ == State::vector) {
      const std::size_t end = bytes.find(closer_);
      if (keeping_ && first_.size() < max_vector_bytes) first_ += bytes.substr(0, end);
      if (end == std::string_view::npos) return;
      bytes.remove_prefix(end + 1);
      keeping_ = false;
      state_ = State::between;
    } else if (state_ != State::vector_start) {
      take(c, outline);
      bytes.remove_prefix(1);
    } else if (is_space(c)) {
      bytes.remove_prefix(1);
    } else {
      const bool is_vector = closer_ == '"' ? c != '"' : is_digit(c) || c == '-';
      outline += is_vector ? "true" : "false";
      state_ = State::vector;
    }
  }
}

std::string VectorSkipper::first_vector() const {
  if (first_.empty() || first_.size() >= max_vector_bytes) return {};
  if (closer_ == ']') {
    const std::string array = "[" + on_one_line(first_) + "]";
    const bool only_numbers =
        first_.find_first_not_of("0123456789+-.eE, \t\r\n") == std::string::npos;
    return only_numbers && scan_object(R"({"":)" + array + "}") ? array : "";
  }
  const std::string bytes = from_base64(replaced(first_, "\\/", "/")).value_or("");
  if (bytes.empty() || bytes.size() % sizeof(float) != 0) return {};
  std::vector<float> numbers(bytes.size() / sizeof(float));
  std::memcpy(numbers.data(), bytes.data(), bytes.size());
  if (!std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); })) return {};
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

}  // namespace tokenpace::llm::retrieval
