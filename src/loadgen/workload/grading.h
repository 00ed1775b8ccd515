#pragma once
// Grades a model's answer against the expected one. docs/reference/pick.md gives each rule.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loadgen/workload/final_answer.h"
#include "loadgen/workload/promptfoo.h"

namespace tokenpace::loadgen {

enum class Grader : std::uint8_t {
  exact,
  contains,
  regex,
  number,
  choice,
  label,
  json,
  promptfoo,
  judge
};
constexpr std::array<std::string_view, 9> names_of(Grader /*tag*/) {
  return {"exact", "contains", "regex", "number", "choice", "label", "json", "promptfoo", "judge"};
}

struct EvalCase {
  Grader grader = Grader::contains;
  std::string expected;
  std::string question;                   // kept only for a judge
  std::vector<std::string> alternatives;  // each as right as `expected`
  std::vector<Assertion> assertions;      // all of which must hold
  // What the model chooses among, each bare(): the file's labels, or the texts of a row's choices.
  std::shared_ptr<const std::vector<std::string>> labels;
  bool decimal_comma = false;  // the model, like the file, may mean a fraction by 1,250
};

// The grader that best suits an expected answer.
Grader grader_for(std::string_view expected);

// Why this grader cannot use this expected answer; nothing where it can.
std::optional<std::string> fault_in(Grader grader, const std::string& expected);

// Nothing where it is left to a judge, or a pattern is too costly to match.
std::optional<bool> grade(const EvalCase& asked, const ModelAnswer& answer);

}  // namespace tokenpace::loadgen
