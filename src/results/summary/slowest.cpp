#include "results/summary/slowest.h"

#include <algorithm>

namespace tokenpace::results {
namespace {

using Rank = std::pair<std::optional<double>, std::int64_t>;

Rank by_end(const Record& record) {
  return {record.status == Status::ok ? record.total_ms : record.duration_ms, -record.id};
}

Rank by_beginning(const Record& record) {
  const auto& otherwise = record.status == Status::ok ? record.ttft_ms : record.duration_ms;
  return {record.ttfo_ms ? record.ttfo_ms : otherwise, -record.id};
}

auto& list_for(auto& lists, const Record& record) {
  return record.status == Status::ok ? lists.succeeded : lists.failed;
}

bool belongs(const std::vector<Record>& list, const Record& record, Rank (*rank)(const Record&)) {
  return !record.warmup && record.status != Status::cancelled && rank(record).first &&
         (list.size() < Slowest::kept || rank(record) > rank(list.back()));
}

void offer(std::vector<Record>& list, const Record& record, Rank (*rank)(const Record&)) {
  if (!belongs(list, record, rank)) return;
  list.insert(std::ranges::upper_bound(list, rank(record), std::greater(), rank), record);
  if (list.size() > Slowest::kept) list.pop_back();
}

}  // namespace

bool Slowest::would_take(const Record& record) const {
  return belongs(list_for(to_end_, record), record, by_end) ||
         belongs(list_for(to_begin_, record), record, by_beginning);
}

void Slowest::add(const Record& record) {
  offer(list_for(to_end_, record), record, by_end);
  offer(list_for(to_begin_, record), record, by_beginning);
}

}  // namespace tokenpace::results
