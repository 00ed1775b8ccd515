#pragma once
// Runs of the real schedule, stop rule and verdict, on a simulated clock, against a made-up server
// that stalls by the clock.

#include <algorithm>
#include <cmath>
#include <vector>

#include "loadgen/generator/schedule.h"
#include "loadgen/runner/stopping.h"
#include "results/summary/summary.h"
#include "support/verdict_trials.h"

namespace tokenpace {

struct StallingServer {
  Duration first_token = 100ms, stream = 500ms;
  Duration freeze{}, every = 20s;
  bool irregular = false;     // each period, and its freeze, is 20% to 100% of that
  bool holds_streams = true;  // a freeze also stops the replies that have begun
  bool holds_first_tokens = true;
  bool one_slot = false;
  double slow_share = 0;  // of requests that are slow on their own
  Duration slow = 3s;
  std::optional<Duration> slow_after;  // from then on, every request is
};

class StallTrial {
 public:
  StallTrial(const StallingServer& server, const Conditions& conditions, std::uint64_t seed)
      : server_(server),
        info_{.conditions = conditions},
        budget_(parse_budget(conditions.budget.value_or(""))),
        random_(seed) {
    loadgen::choose_stop_rule(info_.conditions, budget_);
    for (Instant at = now_ - scaled(server.every, random_.uniform());
         server.freeze > 0s && at < now_ + 40min;) {
      const double size = server.irregular ? 0.2 + (0.8 * random_.uniform()) : 1;
      freezes_.emplace_back(at, at + scaled(server.freeze, size));
      at += scaled(server.every, size);
    }
  }

  results::ResultSummary run() {
    const Conditions& conditions = info_.conditions;
    while (info_.ending == StopReason::unfinished) {
      const loadgen::StopDecision ahead = send_load();
      if (ahead.stop || at_limit()) {
        info_.ending = ahead.stop.value_or(StopReason::limit);
      } else if (ahead.pause) {
        send_probes();
        info_.ending = look().stop.value_or(StopReason::unfinished);
      }
    }
    observations_.close();
    return results::summarise({.conditions = conditions, .ending = info_.ending}, observations_);
  }

  [[nodiscard]] std::size_t most_open() const { return most_open_; }

 private:
  struct Reply {
    Record record;
    Instant sent, first, end;
    bool alone = false;
  };

  [[nodiscard]] loadgen::StopDecision look() const {
    return loadgen::decide_stop(info_.conditions, budget_, observations_, observations_.span());
  }

  [[nodiscard]] bool at_limit() const {
    const Conditions& limits = info_.conditions;
    return sent_ >= limits.max_requests.value_or(INT64_MAX) ||
           to_ms(now_ - began_ - paused_) >= limits.max_duration_ms.value_or(HUGE_VAL);
  }

  [[nodiscard]] const std::pair<Instant, Instant>* freeze_at(Instant at) const {
    const auto next = std::ranges::upper_bound(freezes_, at, {}, [](auto& f) { return f.second; });
    return next != freezes_.end() && next->first <= at ? &*next : nullptr;
  }

  void send(bool probe) {
    const bool slow = random_.chance(server_.slow_share) ||
                      (server_.slow_after && now_ - began_ >= *server_.slow_after);
    Instant first = std::max(now_, server_.one_slot ? free_at_ : now_) +
                    (slow ? server_.slow : 0s) +
                    scaled(server_.first_token, std::exp(0.15 * random_.normal()));
    if (const auto* freeze = freeze_at(first); freeze != nullptr && server_.holds_first_tokens)
      first = freeze->second;
    Instant end = first + (probe ? 10ms : scaled(server_.stream, std::exp(0.1 * random_.normal())));
    Duration gap = 5ms;
    auto next = std::ranges::upper_bound(freezes_, first, {}, [](auto& f) { return f.second; });
    for (; server_.holds_streams && next != freezes_.end() && next->first < end; ++next) {
      const Duration held = next->second - std::max(next->first, first);
      end += held;
      gap = std::max(gap, held);
    }
    free_at_ = end;

    Record record = good_record(position_++, to_ms(first - now_));
    record.scheduled_at = record.started_at =
        WallTime{std::chrono::floor<WallTime::duration>(now_.time_since_epoch())};
    record.total_ms = record.duration_ms = to_ms(end - now_);
    record.max_gap_ms = to_ms(gap);
    record.tps = 1e5 / to_ms(end - first);
    record.round = round_;
    record.warmup = probe;
    if (probe) record.asked_output_tokens.reset();
    sent_ += probe ? 0 : 1;
    open_.push_back({std::move(record), now_, first, end, open_.empty()});
    most_open_ = std::max(most_open_, open_.size());
  }

  [[nodiscard]] std::vector<loadgen::PendingRequest> open_requests() const {
    std::vector<loadgen::PendingRequest> open;
    for (const Reply& reply : open_) {
      const auto* freeze = server_.holds_streams ? freeze_at(now_) : nullptr;
      const Instant last = freeze != nullptr ? std::max(freeze->first, reply.first) : now_;
      open.push_back({reply.sent, reply.first <= now_ ? std::optional(last) : std::nullopt});
    }
    return open;
  }

  [[nodiscard]] Instant next_due(const std::optional<loadgen::Schedule>& schedule) const {
    if (schedule) return schedule->next(open_requests());
    return std::ssize(open_) < info_.conditions.virtual_users() ? now_ : Instant::max();
  }

  // Sends until `enough`, which is asked as replies end, and then waits for the rest.
  void run_round(std::optional<loadgen::Schedule>& schedule, bool probes, const auto& enough) {
    bool sending = true;
    for (Instant look_at = now_; sending || !open_.empty();) {
      Instant due = next_due(schedule);
      sending = sending && (probes ? now_ < probing_until_ : !at_limit());
      if (sending && due <= now_) {
        if (schedule) schedule->sent(now_);
        send(probes);
        continue;
      }
      if (schedule && !open_.empty()) due = std::min(due, now_ + schedule->recheck_interval());
      const auto first = std::ranges::min_element(open_, {}, &Reply::end);
      if (first == open_.end() || (sending && due < first->end)) {
        if (sending) now_ = due;
        continue;
      }
      now_ = first->end;
      observations_.add(first->record);
      if (schedule && first->alone) schedule->answered(now_ - first->sent);
      open_.erase(first);
      if (!sending || now_ < look_at) continue;
      sending = !enough();
      look_at = now_ + 25ms;
    }
    ++round_;
  }

  loadgen::StopDecision send_load() {
    if (info_.conditions.scheduled && !schedule_) {
      schedule_.emplace(loadgen::schedule_rule(
          budget_, 2min, loadgen::schedule_interval(info_.conditions, budget_), random_.next()));
    }
    run_round(schedule_, false, [&] {
      const loadgen::StopDecision ahead = look();
      return ahead.stop || ahead.pause;
    });
    return look();
  }

  void send_probes() {
    const Instant from = now_;
    probing_until_ = now_ + loadgen::longest_probing;
    std::optional<loadgen::Schedule> schedule(
        loadgen::probe_schedule(info_.conditions, budget_, observations_, random_.next()));
    const auto decided = [&] {
      return loadgen::probes_are_decided(info_.conditions, budget_, observations_);
    };
    while (!decided() && now_ < probing_until_) run_round(schedule, true, decided);
    paused_ += now_ - from;
  }

  StallingServer server_;
  ResultInfo info_;
  Budget budget_;
  Random random_;
  Instant began_{1'000h}, now_ = began_, free_at_, probing_until_;
  Duration paused_{};
  std::vector<std::pair<Instant, Instant>> freezes_;
  std::optional<loadgen::Schedule> schedule_;
  std::vector<Reply> open_;
  results::Observations observations_;
  std::int64_t position_ = 0, sent_ = 0, round_ = 0;
  std::size_t most_open_ = 0;
};

// `users` is 0 for a run with no load given.
inline Conditions stall_conditions(std::int64_t users, std::string budget = "ttft=400ms") {
  return {.concurrency = std::max<std::int64_t>(users, 1),
          .budget = std::move(budget),
          .scheduled = users == 0};
}

inline TrialShares run_stall_trials(const StallingServer& server, const Conditions& conditions,
                                    int trials, std::uint64_t seed) {
  Random seeds(seed);
  TrialShares shares;
  for (int trial = 0; trial < trials; ++trial) {
    const results::ResultSummary result = StallTrial(server, conditions, seeds.next()).run();
    shares.add(result.judgement->verdict, result.requests, trials);
    shares.mean_period_s += result.period_s.value_or(0) / trials;
  }
  return shares;
}

}  // namespace tokenpace
