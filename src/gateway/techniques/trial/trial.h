#pragma once

// A trial: a share of a route's conversations goes to another route, until that is shown worse.

#include <atomic>
#include <memory>
#include <mutex>

#include "gateway/proxy/request_context.h"
#include "model/trial_state.h"
#include "results/summary/trial.h"

namespace tokenpace::gateway::trial {

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

// A reload keeps it, unless either route has changed. Any thread may call it.
class Trial {
 public:
  Trial(std::string id, std::array<std::string, 2> routes, TrialState state)
      : id_(std::move(id)), routes_(std::move(routes)), state_(std::move(state)) {}

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] bool stopped() const { return stopped_; }
  [[nodiscard]] TrialState state() const;
  [[nodiscard]] results::TrialFinding finding() const;

  void add(results::Arm arm, const Record& record, const Conditions& conditions,
           std::span<const Clause> clauses);
  void stop_as(const TrialState& other);  // which another gateway, or an earlier one, has stopped

 private:
  [[nodiscard]] results::TrialFinding finding_under_lock() const;

  std::string id_;
  std::array<std::string, 2> routes_;
  mutable std::mutex mutex_;
  TrialState state_;
  results::TrialLog log_;
  std::int64_t next_look_ = 0;
  bool stopped_elsewhere_ = false;
  std::atomic<bool> stopped_ = false;
};

Trial* trial_of(const Route& route);  // null where it has none

// Puts a call in an arm of its route's trial, if it can be in either. That may change its route.
void enrol(RequestContext& context);

}  // namespace tokenpace::gateway::trial
