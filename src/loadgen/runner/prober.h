#pragma once
// Sends unmeasured requests, such as calibration's, under the same quota and cost limit as measured
// ones.

#include <functional>
#include <optional>

#include "llm/client/probe.h"
#include "loadgen/generator/cost_limiter.h"
#include "loadgen/generator/task.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

class Prober {
 public:
  Prober(TargetState& target_state, CostLimiter& cost_limiter, llm::CallSettings call,
         std::function<bool()> interrupted);

  // One that could not be sent comes back as cancelled, and stopped() then says why.
  llm::Call::Outcome ask(Request request, bool stream);
  llm::Call::Outcome ask(Request request) { return ask(std::move(request), call_.stream); }

  // Gives `work` a prober of another target, whose spend and whose stopping count as this one's.
  void with_another(TargetState& target_state, llm::CallSettings call,
                    const std::function<void(Prober&)>& work);

  [[nodiscard]] const llm::CallSettings& call() const { return call_; }
  [[nodiscard]] llm::Probe& probe() { return probe_; }
  [[nodiscard]] const net::Route& route() const { return route_; }
  [[nodiscard]] const Epoch& epoch() const { return call_.epoch; }
  [[nodiscard]] std::optional<StopReason> stopped() const { return stopped_; }
  [[nodiscard]] std::optional<double> spent_usd() const { return spent_usd_; }
  [[nodiscard]] std::int64_t rate_limited() const { return rate_limited_; }

 private:
  TargetState& target_state_;
  CostLimiter& cost_limiter_;
  llm::CallSettings call_;
  std::function<bool()> interrupted_;
  net::Route route_;
  llm::Probe probe_;
  std::optional<StopReason> stopped_;
  std::optional<double> spent_usd_;
  std::int64_t rate_limited_ = 0;
};

}  // namespace tokenpace::loadgen
