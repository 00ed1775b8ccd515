#include "results/history/picks.h"

#include <algorithm>

#include "base/lists.h"

namespace tokenpace::history {
namespace {

// The most that one list may hold: what the short ones leave unused goes to the longer ones.
std::size_t share_of(std::size_t total, std::vector<std::size_t> sizes) {
  std::ranges::sort(sizes);
  std::size_t left = total;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t even = left / (sizes.size() - i);
    if (sizes[i] > even) return std::max<std::size_t>(even, 1);
    left -= sizes[i];
  }
  return total;
}

constexpr auto is_greater = [](const auto& a, const auto& b) { return b < a; };

template <class T>
void keep_greatest(std::vector<T>& heap, const T& item) {
  if (heap.size() == Notable::most) {
    if (!(heap.front() < item)) return;
    std::pop_heap(heap.begin(), heap.end(), is_greater);
    heap.pop_back();
  }
  heap.push_back(item);
  std::push_heap(heap.begin(), heap.end(), is_greater);
}

}  // namespace

void Latest::add(const Selected& selected) {
  const bool by_tenant = by_ == By::tenant;
  std::vector<List*> lists(by_tenant ? selected.texts.size() : selected.kinds.size());
  for (const Series& series : selected.series) {
    const Kind& kind = selected.kinds[series.kind];
    if (kind.role == (by_tenant ? Role::subrequest : Role::traced_task)) continue;
    List*& list = lists[by_tenant ? series.tenant : series.kind];
    if (list == nullptr)
      list = by_tenant ? &lists_[{std::string(selected.texts[series.tenant]), ""}]
                       : &lists_[{kind.route, kind.budget}];
    for (std::size_t i = series.end; i-- > series.begin;) {
      if (series.second_at(i) < list->first_second) break;
      if (!selected.holds(series.at(i))) continue;
      list->refs.push_back(selected.ref_to(series, series.at(i)));
      ++held_;
    }
  }
  if (held_ > (2 * capacity_) + lists_.size()) trim();
}

void Latest::trim() {
  const std::size_t most = share_of(
      capacity_, map_to_vector(lists_, [](const auto& each) { return each.second.refs.size(); }));
  for (auto& [name, list] : lists_) {
    if (list.refs.size() <= most) continue;
    const auto last = list.refs.begin() + static_cast<std::ptrdiff_t>(most - 1);
    std::nth_element(list.refs.begin(), last, list.refs.end(), is_greater);
    list.first_second = last->second;
    held_ -= list.refs.size() - most;
    list.refs.resize(most);
    whole_ = false;
  }
}

Latest::Picked Latest::finish() && {
  std::erase_if(lists_, [](const auto& each) { return each.second.refs.empty(); });
  trim();
  std::vector<List*> lists;
  lists.reserve(lists_.size());
  for (auto& [name, list] : lists_) lists.push_back(&list);
  std::ranges::sort(lists, std::greater{}, [](const List* list) { return list->refs.size(); });
  const std::size_t kept = std::min(lists.size(), most_groups);
  Picked picked{.whole = whole_ && kept == lists.size(), .groups_left_out = lists.size() - kept};
  for (List* list : std::span(lists).first(kept)) append_all(picked.refs, std::move(list->refs));
  std::ranges::sort(picked.refs, std::less{});
  return picked;
}

void Notable::add(const Selected& selected) {
  for (const Series& series : selected.series) {
    if (selected.kinds[series.kind].role != Role::request) continue;
    const TimeCode least = slowest_.size() == most ? slowest_.front().first : 1;
    for (std::size_t i = series.begin; i < series.end; ++i) {
      const Row row = series.at(i);
      const bool failed = Row::ending_in(row.outcome()) == Ending::failed;
      if ((row.wait() < least && !failed) || !selected.holds(row)) continue;
      if (failed) {
        keep_greatest(failed_, selected.ref_to(series, row));
      } else {
        keep_greatest(slowest_, {row.wait(), selected.ref_to(series, row)});
      }
    }
  }
}

std::vector<RecordRef> Notable::slowest() const {
  return map_to_vector(slowest_, [](const auto& each) { return each.second; });
}

void read_records(Catalog& catalog, std::span<const RecordRef> refs,
                  std::vector<std::string_view> only,
                  const std::function<void(const Run&, const ResultInfo&, const Record&)>& visit) {
  if (!only.empty()) only.insert(only.end(), {"result", "id"});
  std::map<std::size_t, std::vector<store::RecordKey>> by_run;
  for (const RecordRef& ref : refs) by_run[ref.run].push_back({ref.result, ref.id});
  for (auto& [run, keys] : by_run) {
    const RunEntry& entry = catalog.runs()[run];
    const std::vector<ResultInfo>& results = catalog.results(entry);
    std::ranges::sort(keys);
    catalog.database().for_each_in_run(entry.run.id, {only, keys}, [&](const Record& record) {
      const auto info = std::ranges::lower_bound(results, record.result, {}, &ResultInfo::index);
      if (info != results.end() && info->index == record.result) visit(entry.run, *info, record);
    });
  }
}

}  // namespace tokenpace::history
