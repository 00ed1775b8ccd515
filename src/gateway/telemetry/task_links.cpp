#include "gateway/telemetry/task_links.h"

#include <algorithm>
#include <tuple>

#include "base/hash.h"

namespace tokenpace::telemetry {

const TaskLinks::Link* TaskLinks::find(std::uint64_t key, WallTime at) const {
  if (key == 0) return nullptr;
  const Set& set = sets_[key % sets_.size()];
  const auto* found = std::ranges::find(set, key, &Link::key);
  return found != set.end() && at - found->at < longest_pause ? found : nullptr;
}

void TaskLinks::keep(std::uint64_t key, const Record& record, std::int64_t& held) {
  if (key == 0) return;
  Set& set = sets_[key % sets_.size()];
  auto* place = std::ranges::find(set, key, &Link::key);
  const auto is_live = [&](const Link& link) {
    return link.held != nullptr && record.started_at - link.at < longest_pause;
  };
  if (place == set.end()) {
    // An unused place, or else the oldest link of the tenant that holds the most.
    place = std::ranges::min_element(set, {}, [&](const Link& link) {
      return std::tuple(is_live(link), is_live(link) ? -*link.held : 0, link.at);
    });
    if (is_live(*place) && *place->held < held) return;
  }
  if (place->held != nullptr) --*place->held;
  ++held;
  *place = {key, *record.task, *record.step, record.started_at, &held};
}

void TaskLinks::link(const RequestEvent& event, Record& record) {
  // A subrequest carries the trace of the request that caused it, but no client waits for it.
  const std::uint64_t trace =
      event.trace && event.subrequest == SubrequestKind::none
          ? hash_of(event.trace->trace_id, hash_of(record.tenant.value_or("")))
          : 0;
  const Link* before = find(trace, record.started_at);
  if (before == nullptr) before = find(event.continues, record.started_at);
  record.task = before != nullptr ? before->task : record.id;
  record.step = before != nullptr ? before->step + 1 : 0;
  std::int64_t& held = held_[event.tenant];
  for (const std::uint64_t key : {trace, event.conversation, event.stored_as})
    keep(key, record, held);
}

}  // namespace tokenpace::telemetry
