#include "results/summary/savings.h"

#include "base/lists.h"

namespace tokenpace::results {

void TechniqueCounts::add(const Effect& effect, const Record& record) {
  const bool lacks_a_price = effect.applied && !effect.saved_usd && record.status == Status::ok &&
                             record.cost_usd.value_or(0) == 0;
  *this += {.requests = effect.applied ? 1 : 0,
            .cut_short = effect.technique == Technique::output_limit && hit_its_cap(record) ? 1 : 0,
            .unpriced = lacks_a_price ? 1 : 0,
            .won = effect.won ? 1 : 0,
            .saved_ms = effect.saved_ms,
            .saved_usd = effect.saved_usd};
}

TechniqueCounts& TechniqueCounts::operator+=(const TechniqueCounts& other) {
  requests += other.requests;
  cut_short += other.cut_short;
  unpriced += other.unpriced;
  won += other.won;
  add_known(saved_ms, other.saved_ms);
  add_known(saved_usd, other.saved_usd);
  return *this;
}

void SavingsLog::add(const std::string& route, const Record& record) {
  if (!record.saved_ms && !record.saved_usd) return;
  const std::string applied = record.applied.value_or("");
  Saving& sum = sums_.try_emplace({route, applied}, Saving{route, applied}).first->second;
  ++sum.requests;
  add_known(sum.saved_ms, record.saved_ms);
  add_known(sum.saved_usd, record.saved_usd);
}

std::vector<Saving> SavingsLog::totals() const {
  return map_to_vector(sums_, [](const auto& entry) { return entry.second; });
}

}  // namespace tokenpace::results
