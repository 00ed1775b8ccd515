#pragma once
// What an app tells the gateway about a request, in headers. Records keep it as text.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/run.h"

namespace tokenpace::inline model {

// Work that the app did before the request, such as a retrieval.
struct AppSpan {
  std::string name;
  double ms = 0;
  double ago_ms = 0;  // from its end to the request

  bool operator==(const AppSpan&) const = default;
};

constexpr std::size_t most_annotations = 16, longest_annotation = 128;

// "embed;dur=12, search;dur=80;ago=5" or "embed=12ms". One with no `ago` ends where the next
// begins. Nothing where the text is not of that form.
std::optional<std::vector<AppSpan>> parse_spans(std::string_view text);
std::string spans_text(const std::vector<AppSpan>& spans);

// "team=search,tier=free". Nothing where the text is not of that form.
std::optional<Tags> parse_request_tags(std::string_view text);
std::string request_tags_text(const Tags& tags);
// Those of a record: its run's, and then its own.
Tags with_request_tags(Tags of_the_run, const std::optional<std::string>& text);

struct TraceParent {
  std::string trace_id, span_id;
  bool sampled = true;
};

std::optional<TraceParent> parse_traceparent(std::string_view text);

}  // namespace tokenpace::inline model
