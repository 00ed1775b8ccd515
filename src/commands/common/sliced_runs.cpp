#include "commands/common/sliced_runs.h"

#include <ctime>
#include <utility>

#include "base/lists.h"
#include "base/text.h"
#include "commands/common/run_vocabulary.h"

namespace tokenpace::inline commands {
namespace {

// One that was sent long before another may still have started a little after it.
bool is_all_before(const StoredRun& stored, const ResultInfo& info, WallTime since) {
  const auto last = stored.store->last_record(stored.run.id, info.index);
  return !last || last->started_at + 24h < since;
}

}  // namespace

// Zones change their offset only on a quarter of an hour.
std::function<Duration(WallTime)> local_offsets() {
  using Quarter = std::chrono::duration<std::int64_t, std::ratio<900>>;
  return [known = std::optional<Quarter>(), offset = Duration{}](WallTime at) mutable {
    const auto quarter = std::chrono::floor<Quarter>(at.time_since_epoch());
    if (std::exchange(known, quarter) == quarter) return offset;
    const std::time_t time = std::chrono::seconds(quarter).count();
    std::tm local{};
    ::localtime_r(&time, &local);
    return offset = std::chrono::seconds(local.tm_gmtoff);
  };
}

results::RunSummary slice_runs(const std::vector<StoredRun>& runs,
                               results::RunSummary::Selection selection,
                               const std::optional<std::string>& budget,
                               std::optional<results::Slicer::Listener> listener) {
  const std::string wanted = join(selection.by, ",") + "," + join(selection.where, ",");
  for (const StoredRun& stored : runs) add_once(selection.runs, stored.run, &Run::id);
  const results::Vocabulary vocabulary = selection.by.empty() && selection.where.empty()
                                             ? results::Vocabulary{}
                                             : vocabulary_of(runs, wanted);
  selection.request_tags = vocabulary.request_tags;
  results::Slicer slicer(selection, budget, selection.local_time ? local_offsets() : nullptr,
                         vocabulary.kinds);
  if (listener) slicer.listen(std::move(*listener));
  const auto pass = [&](const StoredRun& stored, const store::Scan& scan,
                        const std::function<void(const Record&)>& take) {
    for (const ResultInfo& info : stored.results) {
      if (selection.since && is_all_before(stored, info, *selection.since)) continue;
      if (slicer.begin({&stored.run, &info}))
        stored.store->for_each_record(stored.run.id, info.index, take, scan);
    }
  };
  if (const store::Scan survey{slicer.survey_fields()}; !survey.only.empty()) {
    for (const StoredRun& stored : runs)
      pass(stored, survey, [&](const Record& record) { slicer.survey(record); });
    slicer.end_survey();
  }
  for (const StoredRun& stored : runs) {
    pass(stored, {slicer.fields()}, [&](const Record& record) { slicer.add(record); });
    if (slicer.wants_tasks() && made_by(stored.run, Source::serve))
      slicer.add_tasks(stored.run, results::result_of_tasks(stored.store->results(stored.run.id)),
                       stored.tasks());
  }
  return std::move(slicer).finish();
}

}  // namespace tokenpace::inline commands
