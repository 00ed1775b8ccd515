#pragma once
#include <optional>

#include "analysis/summary.h"
#include "core/error.h"

namespace tokenpace::cli {

// Prints a run, result by result, for `bench` and `report` alike. Standard output that cannot be
// written never stops a measurement: finish() reports it.
class ResultPrinter {
 public:
  explicit ResultPrinter(bool json) : json_(json) {}

  void begin(const Conditions& conditions);
  void end(const ResultSummary& result);
  // False where standard output could not be written.
  bool finish(const RunSummary& summary);

 private:
  void print(const std::string& text);

  bool json_;
  bool first_ = true;
  std::optional<Error> failure_;
};

}  // namespace tokenpace::cli
