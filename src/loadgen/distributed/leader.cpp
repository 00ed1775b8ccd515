#include "loadgen/distributed/leader.h"

#include <fmt/format.h>

#include "base/units.h"
#include "loadgen/distributed/distributed_load.h"
#include "model/warning_code.h"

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
      {code_text(WarningCode::mixed_regions),
       fmt::format("These figures pool the regions {}, so one that is slow may be hidden. See each "
                   "with tokenpace report --by region.",
                   join(parts, ", "))});
}

}  // namespace

bool Leader::gather(std::span<const loadgen::BenchmarkSpec> plan) {
  return membership_.gather(terms_of(plan, membership_.settings().max_cost));
}

std::map<std::int64_t, Report> Leader::await_preparation(std::int64_t result, std::int64_t ranks) {
  std::map<std::int64_t, Report> prepared;
  for (std::int64_t rank = 1; rank < ranks && !membership_.settings().interrupted();) {
    if (prepared.contains(rank) || membership_.member(rank).lost) {
      ++rank;
      continue;
    }
    membership_.listen(report_interval);
    for (auto& [from, report] : membership_.take_reports(result))
      prepared[from] = std::move(report);
  }
  return prepared;
}

loadgen::Coordinator::PreparedLoad Leader::prepare_ranks(const loadgen::BenchmarkSpec& spec,
                                                         ResultInfo& info, loadgen::LoadPlan own,
                                                         loadgen::SharedLimits shared_limits) {
  const loadgen::Share share = spec.share();
  membership_.tell(share.ranks, {.verb = CommandKind::prepare,
                                 .result = info.index,
                                 .conditions = to_json(info.conditions),
                                 .prefix = spec.prefix.value_or(0),
                                 .schedule = spec.schedule.value_or(0),
                                 .prompts_used = spec.target_state->prompts_used,
                                 .ahead_us = membership_.ahead_us()});
  own.call.epoch = membership_.clock();
  auto load =
      std::make_unique<DistributedLoad>(membership_, info.index, std::move(own), shared_limits);
  const std::map<std::int64_t, Report> prepared = await_preparation(info.index, share.ranks);
  note_regions(prepared, info);
  if (const std::int64_t all = membership_.settings().rank.count;
      share.ranks < all && !info.conditions.capacity_role) {
    info.notes.push_back(
        {"idle_ranks",
         fmt::format("Only {} of {} sent requests, since the concurrency is lower than the number "
                     "of ranks. Give --concurrency {} or more, or --rate.",
                     share.ranks, count_of(all, "rank"), all)});
  }
  for (const auto& [rank, report] : prepared) {
    if (report.spent_usd)
      info.probes.spent_usd = info.probes.spent_usd.value_or(0) + *report.spent_usd;
  }
  for (const auto& [rank, report] : prepared) {
    if (!report.polled.records.empty()) {
      Record failure = report.polled.records.front();
      failure.rank = rank;
      failure.error = fmt::format("at {}, {}", membership_.name(rank), failure.error.value_or(""));
      return {.failure = std::move(failure)};
    }
    if (report.polled.ending) {
      load->halt(*report.polled.ending);
    } else if (report.model != info.conditions.model) {
      throw Error(fmt::format("{} is answered by {}, and rank 0 by {}.", membership_.name(rank),
                              report.model.value_or("an unnamed model"),
                              info.conditions.model.value_or("an unnamed model")),
                  "One result is of one model. Check the address, or name it with --model.");
    }
  }
  return {.load = std::move(load)};
}

}  // namespace tokenpace::distributed
