#pragma once
// The ways in which a reply's body is divided into events.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tokenpace::llm {

enum class Framing : std::uint8_t { whole, events, lines, array };

std::string_view content_type_of(Framing framing);

// Rewrites server-sent events of one line each as the items of a JSON array.
class ArrayFramer {
 public:
  void reframe(std::string& out, std::size_t from);  // the whole events that begin at `from`
  void close(std::string& out) const;

 private:
  bool opened_ = false;
};

}  // namespace tokenpace::llm
