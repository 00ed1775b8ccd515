// `runs export`: writes runs' records, or those that --where selects.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "commands/common/console.h"
#include "commands/common/run_vocabulary.h"
#include "commands/common/stored_runs.h"
#include "commands/runs/driver.h"
#include "results/query/filter.h"
#include "store/record_file.h"

namespace tokenpace::runs {
namespace {

std::vector<results::Filter> export_filters(const std::vector<StoredRun>& runs,
                                            const std::vector<std::string>& where) {
  std::vector<results::Filter> filters;
  if (where.empty()) return filters;
  const std::string text = join(where, ",");
  return results::parse_filters(text, vocabulary_of(runs, text));
}

// Returns how many records it wrote.
std::int64_t export_run(const StoredRun& stored, std::span<const results::Filter> filters,
                        store::RecordFile& file) {
  const Run& run = stored.run;
  std::vector<ResultInfo> empty;
  std::ranges::copy_if(stored.results, std::back_inserter(empty), [&](const ResultInfo& result) {
    return filters.empty() && !stored.store->last_record(run.id, result.index);
  });
  if (empty.size() == stored.results.size())
    print_note(fmt::format("Run {} has no record to export.\n", printable(run.id)));
  // Requests that were chosen by how they went must not pass for the whole.
  const bool biased = std::ranges::any_of(filters, [](const results::Filter& filter) {
    return results::is_an_outcome(filter.dimension) ||
           results::follows_the_outcome(filter.dimension);
  });
  std::int64_t written = 0;
  for (const ResultInfo& result : stored.results) {
    ResultInfo exported = result;
    exported.conditions.sampled = exported.conditions.sampled || biased;
    file.begin_result(run, exported, store::RecordFile::Written::afterwards, empty);
    stored.store->for_each_record(run.id, result.index, [&](const Record& record) {
      const auto accepts = [&](const results::Filter& filter) {
        const results::Origin origin{&run, &result};
        return filter.accepts(filter.dimension.value(origin, record)) ||
               filter.cannot_yet_tell(origin, record);
      };
      if (!std::ranges::all_of(filters, accepts)) return;
      file.add(record);
      ++written;
    });
  }
  return written;
}

}  // namespace

ExitStatus export_runs(const RunsOptions& options) {
  const std::vector<std::string> names =
      options.runs.empty() ? std::vector<std::string>{"last"} : options.runs;
  check_output("--records", options.records, names, options.db);
  const std::vector<StoredRun> runs =
      open_runs(names, options.db, attributes_named({}, options.where));
  const std::vector<results::Filter> filters = export_filters(runs, options.where);
  store::RecordFile file(options.records.value_or("-"), options.csv);
  std::int64_t written = 0;
  for (const StoredRun& stored : runs) written += export_run(stored, filters, file);
  file.flush();
  if (written == 0 && !filters.empty()) print_note("No record matches.\n");
  return ExitStatus::done;
}

}  // namespace tokenpace::runs
