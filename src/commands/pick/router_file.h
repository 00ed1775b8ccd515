#pragma once
// The file that `pick --router` trains and writes.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "gateway/techniques/complexity/router_training.h"
#include "loadgen/workload/eval_file.h"
#include "model/record.h"
#include "model/run.h"
#include "results/render/style.h"

namespace tokenpace::pick {

// Learns from two targets' grades which questions need the stronger, for `pick --router`.
class RouterFile {
 public:
  // Proves that it can be written, and that the cases are enough. Throws Error.
  RouterFile(std::string path, const loadgen::EvalFile& cases);

  // `place` is 0 for the fast target, and 1 for the strong.
  void add(std::size_t place, const Record& record);
  // Throws Error where too few cases were graded for both.
  void train(const std::string& fast, const std::string& strong);

  [[nodiscard]] bool trained() const { return training_.has_value(); }
  [[nodiscard]] std::string render(const results::Style& style) const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  struct Case {
    std::string question;
    std::array<std::optional<bool>, 2> right;
  };

  [[nodiscard]] std::string route_line() const;

  std::string path_;
  OutputFile file_;
  std::vector<Case> cases_;
  std::optional<gateway::complexity::Training> training_;
};

}  // namespace tokenpace::pick
