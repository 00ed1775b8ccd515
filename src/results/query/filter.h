#pragma once
// The conditions of `report --where`.
#include <string>
#include <vector>

#include "results/query/dimension.h"

namespace tokenpace::results {

// One condition of --where, such as cache=hit, model!=a|b or ttft>500ms.
struct Filter {
  enum class Test : std::uint8_t { is, is_not, below, at_most, above, at_least };
  struct Operand {
    std::string text;
    std::optional<double> number;
  };

  Dimension dimension;
  Test test = Test::is;
  std::vector<Operand> operands;  // any of them

  [[nodiscard]] bool accepts(const Value& value) const;
  // An unfinished task may lack the span that has its kind or its attribute.
  [[nodiscard]] bool cannot_yet_tell(const Origin& origin, const Record& record) const;
};

// Commas separate conditions. Throws Error.
std::vector<Filter> parse_filters(std::string_view text, const Vocabulary& vocabulary);

}  // namespace tokenpace::results
