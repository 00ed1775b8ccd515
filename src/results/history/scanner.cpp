#include "results/history/scanner.h"

#include <algorithm>
#include <ranges>

#include "base/lists.h"

namespace tokenpace::history {
namespace {

bool is_wanted_at_any_target(const Kind& kind, const Selection& selection) {
  if (kind.role == Role::traced_task) return !selection.splits_tasks();
  return (!selection.model || *selection.model == kind.model) &&
         (!selection.route || *selection.route == route_without_subrequest(kind.route));
}

std::optional<Places> places_tagged(const Selection& selection, const Run& run,
                                    std::string_view bytes) {
  std::optional<Places> places;
  for (const auto& [name, value] : selection.tags) {
    if (selection.with_run_tags && run.tags.contains(name) && run.tags.at(name) == value) continue;
    places = places.value_or(Places{}.set()) & places_with_tag(bytes, name, value);
  }
  return places;
}

std::size_t first_row_from(const Series& series, std::int64_t second) {
  return *std::ranges::partition_point(
      std::views::iota(series.begin, series.end + 1),
      [&](std::size_t row) { return row < series.end && series.second_at(row) < second; });
}

void cut_to(Selected& selected, const Selection& selection, const store::SegmentInfo& info,
            const Catalog& catalog) {
  const std::vector<bool> wanted = map_to_vector(
      selected.kinds, [&](const Kind& kind) { return is_wanted_at_any_target(kind, selection); });
  std::erase_if(selected.series, [&](const Series& series) {
    return !wanted[series.kind] || catalog.hides(selected.texts[series.tenant]) ||
           (selection.tenant && *selection.tenant != selected.texts[series.tenant]);
  });
  for (Series& series : selected.series) {
    if (info.first_second >= selection.from && info.last_second < selection.to) break;
    series.end = first_row_from(series, selection.to);
    series.begin = first_row_from(series, selection.from);
  }
  if (!selection.target) return;
  std::erase_if(selected.series, [&](const Series& series) {
    if (selected.kinds[series.kind].target == *selection.target) return false;
    if (contains(selected.texts[series.tried], *selection.target))
      selected.answered_elsewhere.push_back(series);
    return true;
  });
}

}  // namespace

void Scanner::plan_run(Plan& plan, std::size_t run, std::int64_t& records_to_read) {
  const RunEntry& entry = catalog_.runs()[run];
  for (std::int64_t number = entry.last_segment(); number >= entry.first_segment(); --number) {
    Plan::Part part{run};
    if (const auto stored = entry.stored.find(number); stored != entry.stored.end()) {
      part.info = stored->second;
    } else {
      const std::pair key(entry.run.id, number);
      if (!made_.contains(key) || !entry.is_current(made_[key].segment->info)) {
        if (records_to_read <= 0) {
          plan.lacking = true;
          continue;
        }
        made_[key] = {std::make_shared<store::Segment>(catalog_.build(entry, number)), now()};
        records_to_read -= std::max<std::int64_t>(made_[key].segment->info.records, 500);
      }
      part.made = made_[key].segment;
      part.info = part.made->info;
    }
    if (part.info.records == 0) continue;
    if (part.info.last_second < plan.selection.from) return;
    if (part.info.first_second < plan.selection.to) plan.parts.push_back(std::move(part));
  }
}

Scanner::Plan Scanner::plan(Selection selection, std::int64_t most) {
  // A record may come after one with a higher id, which only the store's own segments notice.
  std::erase_if(made_, [at = now()](const auto& each) { return at - each.second.at > 3s; });
  Plan plan{std::move(selection)};
  std::int64_t records_to_read = 400'000;
  for (std::size_t run = 0; run < catalog_.runs().size(); ++run)
    plan_run(plan, run, records_to_read);
  std::ranges::sort(plan.parts, std::greater{},
                    [](const Plan::Part& part) { return part.info.last_second; });
  const auto too_many = std::ranges::find_if(
      plan.parts, [&](const Plan::Part& part) { return (most -= part.info.records) < 0; });
  if (too_many != plan.parts.end()) {
    plan.cut = true;
    plan.selection.from = std::min(too_many->info.last_second + 1, plan.selection.to);
    plan.parts.erase(too_many, plan.parts.end());
  }
  return plan;
}

void Scanner::scan(const Plan& plan, const std::function<void(const Selected&)>& visit) {
  const auto take = [&](const Plan::Part& part, std::string_view rows, std::string_view tags) {
    const auto tagged = places_tagged(plan.selection, catalog_.runs()[part.run].run, tags);
    if (tagged && tagged->none()) return;
    Selected selected{read_rows(rows), part.run, part.info.number * store::ids_in_a_segment,
                      tagged};
    cut_to(selected, plan.selection, part.info, catalog_);
    visit(selected);
  };
  std::vector<std::int64_t> keys;
  std::map<std::int64_t, const Plan::Part*> unread;
  for (const Plan::Part& part : plan.parts) {
    if (part.made) {
      take(part, part.made->rows, part.made->tags);
    } else {
      unread[keys.emplace_back(part.info.key)] = &part;
    }
  }
  if (keys.empty()) return;
  catalog_.database().segments().read(
      keys, !plan.selection.tags.empty(),
      [&](std::int64_t key, std::string_view rows, std::string_view tags) {
        take(*unread.extract(key).mapped(), rows, tags);
      });
  // These were outdated since the plan was made.
  for (const auto& [key, part] : unread) {
    const store::Segment made = catalog_.build(catalog_.runs()[part->run], part->info.number);
    take({part->run, made.info}, made.rows, made.tags);
  }
}

}  // namespace tokenpace::history
