#include "commands/compare/run_history.h"

#include <algorithm>

#include "commands/compare/pair_comparison.h"
#include "model/source.h"
#include "results/summary/differences.h"

namespace tokenpace::compare {
namespace {

bool measures_the_same(const Conditions& a, const Conditions& b) {
  return a.target == b.target && a.model == b.model && a.api == b.api && a.region == b.region &&
         a.reasoning == b.reasoning && a.imported == b.imported &&
         results::differences(a, b).empty();
}

// That many give a median that is far steadier than any drift.
results::Observations latest_requests(const store::Database& store, const Run& run,
                                      const ResultInfo& info) {
  constexpr std::int64_t most = 2'000;
  results::Observations observations;
  const auto oldest = store.last_record(run.id, info.index, most - 1);
  store.for_each_record(run.id, info.index,
                        [&](const Record& record) { observations.append(record, {}); },
                        {results::Observations::fields(), oldest ? oldest->id : 0});
  return observations;
}

}  // namespace

std::vector<Medians> history_of(const Conditions& conditions, const store::Database& store,
                                std::span<const Run> compared) {
  constexpr std::size_t most_runs = 20;
  constexpr std::int64_t fewest_requests = 20;
  const WallTime until = std::ranges::max(compared, {}, &Run::started_at).started_at;
  std::vector<Medians> history;
  for (const Run& run : store.runs()) {
    if (history.size() == most_runs || conditions.continuous()) break;
    // A search's launches share an address, and differ on purpose.
    if (run.started_at > until || made_by(run, Source::tune) ||
        std::ranges::count(compared, run.id, &Run::id) > 0)
      continue;
    const std::vector<ResultInfo> results = store.results(run.id);
    const auto match = std::ranges::find_if(results, [&](const ResultInfo& info) {
      return !info.conditions.continuous() && measures_the_same(info.conditions, conditions);
    });
    if (match == results.end()) continue;
    const results::Observations observations = latest_requests(store, run, *match);
    if (observations.succeeded() >= fewest_requests) history.push_back(medians_of(observations));
  }
  return history;
}

}  // namespace tokenpace::compare
