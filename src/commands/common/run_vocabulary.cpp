#include "commands/common/run_vocabulary.h"

#include <algorithm>

#include "base/text.h"
#include "results/summary/budget_split.h"

namespace tokenpace::inline commands {

results::Vocabulary vocabulary_of(std::span<const StoredRun> runs, std::string_view wanted) {
  results::Vocabulary vocabulary;
  for (const StoredRun& stored : runs) {
    for (const auto& [key, value] : stored.run.tags) vocabulary.tags.insert(key);
    if (std::ranges::none_of(stored.results, [](const ResultInfo& info) {
          return info.conditions.route.has_value();
        }))
      continue;
    vocabulary.request_tags.merge(stored.store->request_tag_names(stored.run.id, wanted));
    if (!contains(lower(wanted), "kind")) continue;
    for (const ResultInfo& info : stored.store->results(stored.run.id)) {
      if (!results::holds_tasks(info.conditions)) continue;
      const auto add = [&](const Record& task) {
        vocabulary.kinds->add({&stored.run, &info}, task.id);
      };
      stored.store->for_each_record(stored.run.id, info.index, add, {{"id"}});
    }
  }
  vocabulary.tags.insert(vocabulary.request_tags.begin(), vocabulary.request_tags.end());
  return vocabulary;
}

}  // namespace tokenpace::inline commands
