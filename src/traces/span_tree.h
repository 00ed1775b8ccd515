#pragma once
// Arranges the spans of one trace as a tree, on one clock.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "traces/span.h"

namespace tokenpace::traces {

struct Node {
  const Span* span = nullptr;
  std::optional<std::size_t> parent;
  std::size_t after = 0;  // the place after its last descendant
  WallTime start, end;    // with another machine's skew taken out
};

constexpr std::size_t deepest_span = 128;  // any deeper one is put beside its parent

// Each node is followed by its descendants, and siblings are in the order that they began. The
// spans must have distinct ids. One whose parent is missing, or is its own descendant, is at the
// top.
std::vector<Node> tree_of(std::span<const Span> spans);

inline double ms_between(WallTime from, WallTime to) {
  return static_cast<double>((to - from).count()) / 1e3;
}

}  // namespace tokenpace::traces
