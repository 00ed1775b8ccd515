#pragma once
// The progress line of a measurement.
#include <string>

#include "results/render/style.h"
#include "results/summary/progress.h"

namespace tokenpace::results {

// What to write to standard error while measuring: one line redrawn in place on a terminal, and a
// plain line every few seconds elsewhere.
class ProgressLine {
 public:
  ProgressLine(const Style& style, Instant start) : style_(style), shown_at_(start) {}

  std::string update(const Progress& progress, Instant at);  // empty when it is too soon
  std::string clear();

 private:
  Style style_;
  Instant shown_at_;
  std::size_t frame_ = 0;
  std::size_t drawn_width_ = 0;
};

}  // namespace tokenpace::results
