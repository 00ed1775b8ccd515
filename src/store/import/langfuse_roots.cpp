#include "store/import/langfuse_roots.h"

#include <algorithm>
#include <span>
#include <tuple>

namespace tokenpace::imports {
namespace {

using traces::Span;

struct TraceOutline {
  std::span<Span> spans;
  std::string name;                                         // the trace's own, or empty
  std::vector<Span*> tops;                                  // in the order that they began
  WallTime start = WallTime::max(), end = WallTime::min();  // of the tops
  bool lacks_a_top = false;  // an observation outside them has no parent here
};

TraceOutline outline_of(std::span<Span> spans) {
  TraceOutline outline{.spans = spans};
  std::vector<std::uint64_t> ids;
  for (const Span& span : spans) ids.push_back(span.id);
  std::ranges::sort(ids);
  std::vector<const Span*> orphans;
  for (Span& span : spans) {
    if (span.id == trace_itself || std::ranges::binary_search(ids, span.parent)) continue;
    if (span.parent != 0 && !span.entry) {
      orphans.push_back(&span);
      continue;
    }
    if (outline.tops.empty() || outline.tops.back()->id != span.id) outline.tops.push_back(&span);
    outline.start = std::min(outline.start, span.start);
    outline.end = std::max(outline.end, span.end);
  }
  outline.lacks_a_top = std::ranges::any_of(orphans, [&](const Span* orphan) {
    return outline.tops.size() > 1 || orphan->start < outline.start;
  });
  return outline;
}

// The traces of one name.
class TraceFamily {
 public:
  void add(const TraceOutline& trace) {
    members_.push_back(&trace);
    longest_ = std::max(longest_, trace.end - trace.start);
    several_tops_ = several_tops_ || trace.tops.size() > 1;
  }

  // Learns how a trace begins and ends from those that are far from both ends of the file.
  void settle(WallTime first, WallTime last) {
    first_ = first;
    last_ = last;
    for (const TraceOutline* trace : members_) {
      if (reaches(*trace, first) || reaches(*trace, last)) continue;
      openings_.insert(trace->tops.front()->name);
      closings_.insert(trace->tops.back()->name);
      fewest_tops_ = std::min(fewest_tops_, trace->tops.size());
    }
  }

  // One root covers its trace, whatever else is missing. With several tops, nothing says how many
  // there were.
  [[nodiscard]] bool may_be_cut(const TraceOutline& trace, std::span<const WallTime> cuts) const {
    if (!several_tops_ && members_.size() > 1) return false;
    if (std::ranges::any_of(cuts, [&](WallTime cut) { return reaches(trace, cut); })) return true;
    if (openings_.empty()) return false;
    // A filter on time leaves no mark of where it cut.
    const bool few = trace.tops.size() < fewest_tops_;
    return (reaches(trace, first_) && (few || !openings_.contains(trace.tops.front()->name))) ||
           (reaches(trace, last_) && (few || !closings_.contains(trace.tops.back()->name)));
  }

 private:
  [[nodiscard]] bool reaches(const TraceOutline& trace, WallTime at) const {
    return at >= trace.end - longest_ && at <= trace.start + longest_;
  }

  std::vector<const TraceOutline*> members_;
  WallTime::duration longest_{};
  bool several_tops_ = false;
  WallTime first_, last_;
  std::set<std::string> openings_, closings_;
  std::size_t fewest_tops_ = SIZE_MAX;
};

void share_tags(std::span<Span> spans) {
  const auto carrier = std::ranges::find(spans, trace_itself, &Span::id);
  if (carrier == spans.end()) return;
  const auto resource =
      std::make_shared<traces::Resource>(traces::Resource{.tags = carrier->known().tags});
  for (Span& span : spans) span.resource = resource;
}

Span root_over(const TraceOutline& trace, bool ended) {
  for (Span& span : trace.spans) {
    if (span.parent == 0 || std::ranges::binary_search(trace.tops, &span))
      span.parent = trace_itself;
  }
  return {.trace = trace.spans[0].trace,
          .id = trace_itself,
          .name = trace.name.empty() ? "trace" : trace.name,
          .start = trace.start,
          .end = trace.end,
          .failed = trace.tops.back()->failed,
          .ended = ended,
          .resource = trace.tops[0]->resource};
}

}  // namespace

std::int64_t give_roots(std::vector<Span>& spans, const LangfuseExport& known) {
  std::ranges::sort(spans, {},
                    [](const Span& span) { return std::tie(span.trace, span.start, span.id); });
  std::vector<TraceOutline> outlines;
  WallTime first = WallTime::max();
  WallTime last = WallTime::min();
  for (auto from = spans.begin(); from != spans.end();) {
    const auto to = std::find_if(from, spans.end(),
                                 [&](const Span& span) { return span.trace != from->trace; });
    TraceOutline outline = outline_of({std::exchange(from, to), to});
    share_tags(outline.spans);
    for (const Span& span : outline.spans) {
      if (span.id == trace_itself) continue;
      first = std::min(first, span.start);
      last = std::max(last, span.start);
    }
    if (const auto name = known.names.find(outline.spans[0].trace); name != known.names.end())
      outline.name = name->second;
    if (!outline.tops.empty()) outlines.push_back(std::move(outline));
  }
  std::map<std::string, TraceFamily> families;
  for (const TraceOutline& trace : outlines) families[trace.name].add(trace);
  for (auto& [name, family] : families) family.settle(first, last);

  std::vector<Span> roots;
  std::int64_t cut = 0;
  for (const TraceOutline& trace : outlines) {
    const bool is_cut =
        !known.whole.contains(trace.spans[0].trace) &&
        (trace.lacks_a_top || families.at(trace.name).may_be_cut(trace, known.cuts));
    cut += is_cut ? 1 : 0;
    if (is_cut || trace.tops.size() > 1 ||
        (!trace.name.empty() && trace.name != trace.tops[0]->name))
      roots.push_back(root_over(trace, !is_cut));
  }
  std::erase_if(spans, [](const Span& span) { return span.id == trace_itself; });
  std::ranges::move(roots, std::back_inserter(spans));
  return cut;
}

}  // namespace tokenpace::imports
