#include "results/summary/savings.h"

#include "base/lists.h"

namespace tokenpace::results {

void SavingsLog::add(const std::string& route, const Record& record) {
  if (!record.saved_ms && !record.saved_usd) return;
  const std::string applied = record.applied.value_or("");
  Saving& sum = sums_.try_emplace({route, applied}, Saving{route, applied}).first->second;
  ++sum.requests;
  if (record.saved_ms) sum.saved_ms = sum.saved_ms.value_or(0) + *record.saved_ms;
  if (record.saved_usd) sum.saved_usd = sum.saved_usd.value_or(0) + *record.saved_usd;
}

std::vector<Saving> SavingsLog::totals() const {
  return map_to_vector(sums_, [](const auto& entry) { return entry.second; });
}

}  // namespace tokenpace::results
