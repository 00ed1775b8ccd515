#pragma once
// Stores the spans of one file as a run, whichever format they came in.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_file.h"
#include "store/database.h"
#include "traces/span_builder.h"

namespace tokenpace::imports {

// A trace's spans may be anywhere in a file, so all are held until its end. Throws Error.
class TraceRun {
 public:
  static constexpr std::size_t most_spans = 5'000'000;

  // `attributes` are kept as tags.
  TraceRun(InputFile file, std::string source, const std::vector<std::string>& attributes);

  [[nodiscard]] traces::SpanBuilder& builder() { return builder_; }
  void take_built();  // after each request or row
  [[nodiscard]] std::vector<traces::Span>& spans() { return spans_; }
  [[nodiscard]] bool saw_nothing() const { return spans_.empty() && invalid_ == 0; }

  void note(Warning warning) { notes_.push_back(std::move(warning)); }  // on each result

  // Its id comes from its spans, in whatever order they were.
  void save(store::Database& into) &&;

 private:
  InputFile file_;
  std::string source_;
  traces::SpanBuilder builder_;
  std::vector<traces::Span> spans_;
  std::int64_t invalid_ = 0;
  std::vector<Warning> notes_;
};

}  // namespace tokenpace::imports
