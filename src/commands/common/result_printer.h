#pragma once
// Prints the results of `bench` and `report`.
#include <optional>
#include <string>

#include <span>
#include "base/error.h"
#include "results/summary/summary.h"

namespace tokenpace::inline commands {

bool none_succeeded(const results::RunSummary& summary);
ExitStatus exit_status_of(std::optional<results::Verdict> verdict);
ExitStatus status_of_a_choice(bool any_fits, bool any_undecided);

void print_warnings(const std::vector<Warning>& warnings);
// Prints the cause for each result in which every request failed, and returns whether there was
// one.
bool print_why_all_failed(std::span<const results::ResultSummary> results);

// Prints a run, for `bench` and `report` alike. Standard output that cannot be written never stops
// a measurement: finish() reports it.
class ResultPrinter {
 public:
  // With `json`, conditions go to standard error as a result is measured, and nowhere afterwards.
  explicit ResultPrinter(bool json) : json_(json) {}

  // For a run of one result, whose conditions need not wait for its figures.
  void begin(const Conditions& conditions);

  // False where standard output could not be written.
  bool finish(const results::RunSummary& summary);

 private:
  void print(const std::string& text);
  void print_page(const results::ResultSummary& result);
  void print_sweep(const results::RunSummary& summary);

  bool json_;
  bool begun_ = false;
  bool first_ = true;
  std::optional<Error> failure_;
};

}  // namespace tokenpace::inline commands
