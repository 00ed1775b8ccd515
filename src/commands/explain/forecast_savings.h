#pragma once
// Takes the savings of advice from the forecaster of `plan`, where its model fits the records.
#include <map>
#include <span>
#include <vector>

#include "commands/explain/explanation.h"

namespace tokenpace::explain {

class ForecastSavings {
 public:
  void add(std::int64_t result, const Record& record);  // It keeps the first few thousand of each.
  // `results` are all that were added.
  void apply_to(Explanation& found, std::span<const ResultInfo> results) const;

 private:
  std::map<std::int64_t, std::vector<Record>> records_;
};

}  // namespace tokenpace::explain
