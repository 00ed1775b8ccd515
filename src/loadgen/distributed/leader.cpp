#include "loadgen/distributed/leader.h"

#include <fmt/format.h>

#include "base/units.h"
#include "loadgen/distributed/distributed_load.h"

namespace tokenpace::distributed {
namespace {

void note_regions(const std::map<std::int64_t, Report>& prepared, ResultInfo& info) {
  std::map<std::optional<std::string>, std::vector<std::int64_t>> ranks{
      {info.conditions.region, {0}}};
  for (const auto& [rank, report] : prepared) ranks[report.region].push_back(rank);
  if (ranks.size() == 1) return;
  std::vector<std::string> parts;
  parts.reserve(ranks.size());
  for (const auto& [region, some] : ranks)
    parts.push_back(fmt::format("{} ({})", region.value_or("none"), ranks_text(some)));
  info.conditions.region.reset();
  info.notes.push_back(
      {"mixed_regions",
       fmt::format("These figures pool the regions {}, so one that is slow may be hidden. See each "
                   "with tokenpace report --by region.",
                   join(parts, ", "))});
}

}  // namespace

bool Leader::gather(std::span<const loadgen::BenchmarkSpec> plan) {
  return roster_.gather(terms_of(plan, roster_.settings().max_cost));
}

std::map<std::int64_t, Report> Leader::await_preparation(std::int64_t result, std::int64_t ranks) {
  std::map<std::int64_t, Report> prepared;
  for (std::int64_t rank = 1; rank < ranks && !roster_.settings().interrupted();) {
    if (prepared.contains(rank) || roster_.member(rank).lost) {
      ++rank;
      continue;
    }
    roster_.listen(report_interval);
    for (auto& [from, report] : roster_.take_reports(result)) prepared[from] = std::move(report);
  }
  return prepared;
}

loadgen::Coordinator::Enlisted Leader::enlist(const loadgen::BenchmarkSpec& measurement,
                                              ResultInfo& info, loadgen::LoadPlan own,
                                              loadgen::SharedLimits ledger) {
  const loadgen::Share share = measurement.share();
  roster_.tell(share.ranks, {.verb = CommandKind::prepare,
                             .result = info.index,
                             .conditions = to_json(info.conditions),
                             .prefix = measurement.prefix.value_or(0),
                             .schedule = measurement.schedule.value_or(0),
                             .prompts_used = measurement.subject->prompts_used,
                             .ahead_us = roster_.ahead_us()});
  own.call.epoch = roster_.clock();
  auto load = std::make_unique<DistributedLoad>(roster_, info.index, std::move(own), ledger);
  const std::map<std::int64_t, Report> prepared = await_preparation(info.index, share.ranks);
  note_regions(prepared, info);
  if (const std::int64_t all = roster_.settings().rank.count;
      share.ranks < all && !info.conditions.capacity_role) {
    info.notes.push_back(
        {"idle_ranks", fmt::format("Only {} of {} sent requests, since each needs a caller. Give "
                                   "--concurrency {} or more, or --rate.",
                                   share.ranks, count_of(all, "rank"), all)});
  }
  for (const auto& [rank, report] : prepared) {
    if (report.spent_usd)
      info.probes.spent_usd = info.probes.spent_usd.value_or(0) + *report.spent_usd;
  }
  for (const auto& [rank, report] : prepared) {
    if (!report.harvest.records.empty()) {
      Record failure = report.harvest.records.front();
      failure.rank = rank;
      failure.error = fmt::format("at {}, {}", roster_.name(rank), failure.error.value_or(""));
      return {.failure = std::move(failure)};
    }
    if (report.harvest.ending) {
      load->halt(*report.harvest.ending);
    } else if (report.model != info.conditions.model) {
      throw Error(fmt::format("{} is answered by {}, and rank 0 by {}.", roster_.name(rank),
                              report.model.value_or("an unnamed model"),
                              info.conditions.model.value_or("an unnamed model")),
                  "One result is of one model. Check the address, or name it with --model.");
    }
  }
  return {.load = std::move(load)};
}

}  // namespace tokenpace::distributed
