#include "ledger/task_links.h"

#include <algorithm>

#include "core/hash.h"

namespace tokenpace::ledger {

const TaskLinks::Link* TaskLinks::find(std::uint64_t key, WallTime at) const {
  if (key == 0) return nullptr;
  const Set& set = sets_[key % sets_.size()];
  const auto* found = std::ranges::find(set, key, &Link::key);
  return found != set.end() && at - found->at < longest_pause ? found : nullptr;
}

void TaskLinks::keep(std::uint64_t key, const Record& record) {
  if (key == 0) return;
  Set& set = sets_[key % sets_.size()];
  auto* place = std::ranges::find(set, key, &Link::key);
  if (place == set.end()) place = std::ranges::min_element(set, {}, &Link::at);
  *place = {key, *record.task, *record.step, record.started_at};
}

void TaskLinks::link(const Entry& entry, Record& record) {
  // An errand carries the trace of the request that caused it, but its client does not wait for it.
  const std::uint64_t trace =
      entry.trace && entry.errand == Errand::none
          ? hash_of(entry.trace->trace_id, hash_of(record.tenant.value_or("")))
          : 0;
  const Link* before = find(trace, record.started_at);
  if (before == nullptr) before = find(entry.continues, record.started_at);
  record.task = before != nullptr ? before->task : record.id;
  record.step = before != nullptr ? before->step + 1 : 0;
  keep(trace, record);
  keep(entry.conversation, record);
  keep(entry.stored_as, record);
}

}  // namespace tokenpace::ledger
