#pragma once
// Trials and checks of answers on made-up traffic, for their rates of error.
#include <cmath>
#include <optional>

#include "base/random.h"
#include "gateway/techniques/trial/trial.h"
#include "results/summary/agreement.h"

namespace tokenpace::made_up {

struct TrialTraffic {
  double share = 0.1, slower_by = 1, more_failures = 0;
  double noise = 0.5, between_conversations = 0.3;  // of the logarithm of a wait
  std::int64_t turns = 3;
  double spells = 0;  // each route by itself is now and then that much slower, for 200 requests
};

// After how many of the candidate's requests it stopped, if it did within `most`.
inline std::optional<std::int64_t> stop_of_a_trial(const TrialTraffic& traffic, std::int64_t most,
                                                   std::uint64_t seed) {
  using results::Arm;
  Random random(seed);
  gateway::trial::Trial trial("id", {"a", "b"}, {});
  const std::vector<Clause> clauses = parse_budget("ttft=1500ms").clauses;
  const Conditions conditions;
  Record record{.status = Status::ok};
  std::array<double, 2> spell{1, 1};
  const auto next_spell = [&] { return 1 + (random.chance(0.1) ? traffic.spells : 0); };
  std::int64_t tried = 0;
  for (std::int64_t sent = 0; tried < most;) {
    const bool candidate = random.chance(traffic.share);
    record.trial_group = static_cast<std::int64_t>(random.next() % results::TrialLog::most_groups);
    const Arm arm = candidate ? Arm::candidate : Arm::baseline;
    const double failing = 0.005 + (candidate ? traffic.more_failures : 0);
    const double own_ms = (candidate ? traffic.slower_by : 1) * 400 *
                          std::exp(traffic.between_conversations * random.normal());
    for (std::int64_t turn = 0; turn < traffic.turns; ++turn) {
      if (sent % 200 == 0) spell = {next_spell(), next_spell()};
      record.started_at = WallTime(1'800'000'000s) + (100ms * sent++);
      record.ttft_ms = record.ttfo_ms = own_ms * std::exp(traffic.noise * random.normal()) *
                                        spell.at(static_cast<std::size_t>(arm));
      record.total_ms = record.duration_ms = *record.ttft_ms * 4;
      record.status = random.chance(failing) ? Status::http_error : Status::ok;
      trial.add(arm, record, conditions, clauses);
      tried += candidate ? 1 : 0;
      if (trial.stopped()) return tried;
    }
  }
  return std::nullopt;
}

// A model agrees at one rate for `before` checks, and at another for `after` more. This is the
// check at which it is paused, counted from the change.
inline std::optional<std::int64_t> pause_of_a_model(std::array<double, 2> rates,
                                                    std::int64_t before, std::int64_t after,
                                                    std::uint64_t seed) {
  Random random(seed);
  results::FloorTest test;
  for (std::int64_t check = 1 - before; check <= after; ++check) {
    if (test.add(random.chance(rates.at(check > 0 ? 1 : 0)), 0.8, {})) return check;
  }
  return std::nullopt;
}

}  // namespace tokenpace::made_up
