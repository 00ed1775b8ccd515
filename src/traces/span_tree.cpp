#include "traces/span_tree.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace tokenpace::traces {
namespace {

using Skew = WallTime::duration;

// A span from another clock cannot have begun before its parent. Where it is a request that was
// served, it also cannot have begun after it. It is then put in the middle, since the network's
// share each way is unknown.
Skew skew_of(const Span& span, const Node& parent) {
  if (span.resource->clock == parent.span->resource->clock)
    return parent.start - parent.span->start;
  const Skew room = (parent.end - parent.start) - (span.end - span.start);
  const bool fits =
      span.start >= parent.start && (span.end <= parent.end || room < Skew{} || !span.entry);
  return fits ? Skew{} : parent.start + (std::max(room, Skew{}) / 2) - span.start;
}

}  // namespace

std::vector<Node> tree_of(std::span<const Span> spans) {
  std::vector<const Span*> by_parent;
  std::vector<std::uint64_t> ids;
  by_parent.reserve(spans.size());
  ids.reserve(spans.size());
  for (const Span& span : spans) {
    by_parent.push_back(&span);
    ids.push_back(span.id);
  }
  std::ranges::sort(by_parent, {},
                    [](const Span* span) { return std::tie(span->parent, span->start, span->id); });
  std::ranges::sort(ids);
  // The second of each pair is set for a span that only a cycle keeps from the top.
  std::vector<std::pair<const Span*, bool>> tops;
  tops.reserve(spans.size());
  for (const Span& span : spans)
    tops.emplace_back(&span, std::ranges::binary_search(ids, span.parent));
  std::ranges::sort(tops, {}, [](const auto& top) {
    return std::tie(top.second, top.first->start, top.first->id);
  });

  struct Pending {
    const Span* span;
    std::optional<std::size_t> parent;
    std::size_t depth;
  };
  std::vector<Node> nodes;
  nodes.reserve(spans.size());
  std::vector<bool> placed(spans.size());
  std::vector<Pending> stack;
  stack.reserve(spans.size());
  for (const auto& [top, has_parent] : tops) {
    stack.push_back({top, std::nullopt, 0});
    while (!stack.empty()) {
      const auto [span, parent, depth] = stack.back();
      stack.pop_back();
      if (placed[span - spans.data()]) continue;
      placed[span - spans.data()] = true;
      const Skew skew = parent ? skew_of(*span, nodes[*parent]) : Skew{};
      nodes.push_back({span, parent, nodes.size() + 1, span->start + skew, span->end + skew});
      const auto children = std::ranges::equal_range(by_parent, span->id, {}, &Span::parent);
      const bool deeper = depth < deepest_span;
      for (auto child = children.end(); child != children.begin();)
        stack.push_back({*--child, deeper ? nodes.size() - 1 : parent, depth + (deeper ? 1 : 0)});
    }
  }
  for (std::size_t i = nodes.size(); i-- > 0;) {
    if (const auto parent = nodes[i].parent)
      nodes[*parent].after = std::max(nodes[*parent].after, nodes[i].after);
  }
  return nodes;
}

}  // namespace tokenpace::traces
