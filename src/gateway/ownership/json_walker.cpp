#include "gateway/ownership/json_walker.h"

#include <algorithm>
#include <utility>

#include "base/json_span.h"
#include "base/text.h"

namespace tokenpace::gateway {

JsonWalker::JsonWalker() {
  levels_.reserve(16);
  path_.reserve(127);
}

void JsonWalker::feed(std::string_view bytes, Visitor& visitor) {
  for (std::size_t at = 0; at < bytes.size();) {
    if (in_string_) {
      at = read_string(bytes, at, visitor);
    } else if (const char c = bytes[at++]; c == '{' || !levels_.empty()) {
      read_punctuation(c, visitor);
    }
  }
}

void JsonWalker::read_punctuation(char c, Visitor& visitor) {
  if (c == '"') {
    in_string_ = true;
  } else if (c == '{' || c == '[') {
    if (levels_.size() == deepest) {
      ++too_deep_by_;
      return;
    }
    expects_name_ = c == '{';
    levels_.push_back({path_.size(), c == '{'});
  } else if (c == '}' || c == ']') {
    if (too_deep_by_ > 0) {
      --too_deep_by_;
      return;
    }
    path_.resize(levels_.back().path_size);
    if (levels_.back().is_object) visitor.on_object_end(path_);
    levels_.pop_back();
    expects_name_ = false;
  } else if (c == ',') {
    expects_name_ = too_deep_by_ == 0 && levels_.back().is_object;
  }
}

// Returns the position at which to continue.
std::size_t JsonWalker::read_string(std::string_view bytes, std::size_t from, Visitor& visitor) {
  const std::size_t start = from + (std::exchange(after_backslash_, false) ? 1 : 0);
  const auto is_escaped = [&](std::size_t at) {
    std::size_t backslashes = 0;
    while (at - backslashes > start && bytes[at - backslashes - 1] == '\\') ++backslashes;
    return backslashes % 2 != 0;
  };
  std::size_t quote = bytes.find('"', start);
  while (quote != std::string_view::npos && is_escaped(quote)) quote = bytes.find('"', quote + 1);

  const bool ends = quote != std::string_view::npos;
  const std::string_view piece =
      bytes.substr(from, ends ? quote - from : quote).substr(0, longest_string - partial_.size());
  if (!ends) {
    partial_ += piece;
    after_backslash_ = is_escaped(bytes.size());
    return bytes.size();
  }
  end_string(partial_.empty() ? piece : std::string_view(partial_.append(piece)), visitor);
  partial_.clear();
  in_string_ = false;
  return quote + 1;
}

void JsonWalker::end_string(std::string_view escaped, Visitor& visitor) {
  // Prose is of no interest to a visitor, so it is not worth decoding.
  const auto special = std::ranges::find_if(escaped, [](char c) { return c == ' ' || c == '\\'; });
  std::string decoded;
  if (special != escaped.end() && *special == '\\')
    escaped = decoded = JsonSpan('"' + std::string(escaped) + '"').text();
  if (!std::exchange(expects_name_, false)) {
    visitor.on_string(path_, escaped);
    return;
  }
  constexpr std::size_t longest_name = 64;
  const std::string_view name = escaped.substr(0, longest_name);
  const std::size_t dot = levels_.back().path_size;
  path_.resize(dot + 1 + name.size());
  path_[dot] = '.';
  std::ranges::transform(name, &path_[dot + 1],
                         [](char c) { return c == '.' ? '_' : to_lower(c); });
}

}  // namespace tokenpace::gateway
