#include "loadgen/distributed/distributed_load.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/units.h"
#include "model/warning_code.h"

namespace tokenpace::distributed {
namespace {

std::vector<double> fractions_of(loadgen::Share share) {
  std::vector<double> fractions;
  for (share.rank = 0; share.rank < share.ranks; ++share.rank)
    fractions.push_back(share.fraction());
  return fractions;
}

}  // namespace

DistributedLoad::DistributedLoad(Membership& membership, std::int64_t result, loadgen::LoadPlan own,
                                 loadgen::SharedLimits shared_limits)
    : membership_(membership),
      result_(result),
      plan_(std::move(own)),
      shared_limits_{shared_limits.rate_limiter, shared_limits.cost_limiter, own_ids_},
      rank_states_(plan_.share.ranks),
      merge_(fractions_of(plan_.share), shared_limits.next_id) {}

DistributedLoad::~DistributedLoad() { tell(CommandKind::close); }

void DistributedLoad::tell(CommandKind verb) {
  membership_.tell(std::ssize(rank_states_), {.verb = verb, .result = result_});
}

void DistributedLoad::start_round(std::optional<std::int64_t> tasks) {
  if (halted_) return;
  if (!own_) {
    tell(CommandKind::connect);
    own_.emplace(plan_, shared_limits_);
  }
  tasks_ = tasks;
  stage_ = Stage::connecting;
}

void DistributedLoad::start_when_connected() {
  rank_states_[0].connected = own_ && own_->connected();
  if (!own_ || !std::ranges::all_of(rank_states_, &RankState::connected)) return;
  const Instant at = now() + (rank_states_.size() > 1 ? membership_.notice() : 20ms);
  membership_.tell(std::ssize(rank_states_), {.verb = CommandKind::start,
                                              .result = result_,
                                              .tasks = tasks_,
                                              .at = membership_.clock().date(at)});
  own_->join_round(tasks_, at);
  merge_.begin_round();
  for (RankState& rank_state : rank_states_) rank_state.last.at_rest = false;
  stage_ = Stage::sending;
}

void DistributedLoad::end_round() {
  if (stage_ == Stage::connecting) stage_ = Stage::resting;
  if (stage_ == Stage::resting || !own_) return;
  tell(CommandKind::end_round);
  own_->end_round();
}

void DistributedLoad::cancel() {
  halt(StopReason::interrupted);
  halted_ = StopReason::interrupted;
  tell(CommandKind::cancel);
  if (own_) own_->cancel();
}

void DistributedLoad::halt(StopReason why) {
  if (halted_) return;
  halted_ = why;
  end_round();
}

void DistributedLoad::take(std::int64_t rank, loadgen::PollResult polled) {
  if (polled.ending && polled.ending != StopReason::limit)
    halt(polled.ending == StopReason::interrupted ? StopReason::partial : *polled.ending);
  merge_.add(rank, polled);
  rank_states_.at(rank).last = std::move(polled);
}

// One Ctrl-C reaches every rank, so an interrupted rank does not count as lost.
bool DistributedLoad::is_lost(std::int64_t rank) const {
  const Membership::Member& member = membership_.member(rank);
  const loadgen::PollResult& last = rank_states_[rank].last;
  if (member.interrupted || (last.at_rest && last.ending == StopReason::interrupted))
    return !membership_.settings().interrupted();
  return member.lost && !(last.at_rest && last.ending);
}

void DistributedLoad::note_losses() {
  for (std::int64_t rank = 1; rank < std::ssize(rank_states_); ++rank) {
    if (!membership_.member(rank).lost) continue;
    merge_.abandon(rank);
    if (is_lost(rank)) halt(StopReason::partial);
  }
}

loadgen::PollResult DistributedLoad::poll(Duration patience) {
  std::this_thread::sleep_for(patience);
  membership_.listen(0s);
  for (auto& [rank, report] : membership_.take_reports(result_)) {
    if (report.topic == Topic::connected) rank_states_.at(rank).connected = true;
    if (report.topic == Topic::polled) take(rank, std::move(report.polled));
  }
  note_losses();
  if (stage_ == Stage::connecting) start_when_connected();
  if (own_ && stage_ == Stage::sending && !rank_states_[0].last.at_rest) take(0, own_->poll(0s));

  loadgen::PollResult all = totals();
  all.records = merge_.take();
  if (!all.at_rest) return all;
  stage_ = Stage::resting;
  all.notes = notes();
  if (has_warning(all.notes, WarningCode::rank_lost)) all.ending = StopReason::partial;
  return all;
}

loadgen::PollResult DistributedLoad::totals() const {
  loadgen::PollResult all{.at_rest = stage_ != Stage::connecting, .ending = StopReason::limit};
  for (std::int64_t rank = 0; const RankState& rank_state : rank_states_) {
    const loadgen::PollResult& own = rank_state.last;
    const bool gone = membership_.member(rank++).lost.has_value();
    all.in_flight += gone ? 0 : own.in_flight;
    all.tasks_begun += own.tasks_begun;
    all.reach = std::max(all.reach, own.reach);
    all.elapsed = std::max(all.elapsed, own.elapsed);
    all.held = all.held || own.held;
    all.at_rest = all.at_rest && (own.at_rest || gone || stage_ == Stage::resting);
    if (!own.ending) all.ending.reset();
  }
  if (plan_.limits.duration && all.elapsed >= plan_.limits.duration) all.ending = StopReason::limit;
  if (halted_) all.ending = halted_;
  return all;
}

std::vector<Warning> DistributedLoad::notes() const {
  constexpr double shortfall_that_matters = 0.1;
  std::map<std::string, std::vector<std::int64_t>> lost;  // by reason
  for (std::int64_t rank = 1; rank < std::ssize(rank_states_); ++rank) {
    if (is_lost(rank))
      lost[membership_.member(rank).lost.value_or("it was told to stop")].push_back(rank);
  }
  std::vector<Warning> notes;
  for (const auto& [why, ranks] : lost) {
    std::int64_t missing = 0;
    for (const std::int64_t rank : ranks) missing += merge_.missing(rank);
    notes.push_back({code_text(WarningCode::rank_lost),
                     fmt::format("Lost {}, with {} open when last heard: {}.",
                                 ranks.size() == 1 ? membership_.name(ranks[0]) : ranks_text(ranks),
                                 count_of(missing, "request"), why)});
  }
  if (!plan_.open_rate && merge_.shortfall() > shortfall_that_matters) {
    notes.push_back({code_text(WarningCode::uneven_ranks),
                     fmt::format("Some ranks had ended well before the others, so the load was "
                                 "{:.0f}% below what you asked for. {}",
                                 100 * merge_.shortfall(),
                                 plan_.limits.requests || plan_.limits.tasks
                                     ? "Limit the run with --duration alone."
                                     : "See which one stalled with tokenpace report --by rank.")});
  }
  return notes;
}

}  // namespace tokenpace::distributed
