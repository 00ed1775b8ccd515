#pragma once

// Finds the strings in JSON that arrives in pieces, without buffering it.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::gateway {

// Text between objects, such as the framing of server-sent events, is skipped. Nothing is
// validated.
class JsonWalker {
 public:
  static constexpr std::size_t longest_string = 8'192;  // a longer one is cut to this
  static constexpr std::size_t deepest = 256;  // what lies deeper has the path of that level

  // A path is the names that lead to a value, in lower case and each after a dot: ".output.id".
  // Arrays add nothing to it.
  class Visitor {
   public:
    virtual ~Visitor() = default;
    // A text with a space before its first escape is not decoded.
    virtual void on_string(std::string_view path, std::string_view text) = 0;
    virtual void on_object_end(std::string_view /*path*/) {}
  };

  JsonWalker();

  void feed(std::string_view bytes, Visitor& visitor);

 private:
  struct Level {
    std::size_t path_size;
    bool is_object;
  };

  std::size_t read_string(std::string_view bytes, std::size_t from, Visitor& visitor);
  void end_string(std::string_view escaped, Visitor& visitor);
  void read_punctuation(char c, Visitor& visitor);

  std::vector<Level> levels_;
  std::size_t too_deep_by_ = 0;
  std::string path_;
  std::string partial_;  // of a string that began in an earlier piece
  bool in_string_ = false, after_backslash_ = false, expects_name_ = false;
};

}  // namespace tokenpace::gateway
