#include "analysis/slowest.h"

#include <algorithm>

namespace tokenpace {
namespace {

using Rank = std::pair<std::optional<double>, std::int64_t>;

Rank by_end(const Record& record) {
  return {record.status == Status::ok ? record.total_ms : record.duration_ms, -record.id};
}

Rank by_beginning(const Record& record) {
  return {record.ttfo_ms ? record.ttfo_ms : record.ttft_ms, -record.id};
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
  return belongs(to_end_, record, by_end) || belongs(to_begin_, record, by_beginning);
}

void Slowest::add(const Record& record) {
  offer(to_end_, record, by_end);
  offer(to_begin_, record, by_beginning);
}

}  // namespace tokenpace
