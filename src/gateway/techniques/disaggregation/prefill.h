#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gateway/proxy/upstream_request.h"
#include "gateway/proxy/worker.h"

// Prefill on one target and decode on another, in vLLM's way or SGLang's.
namespace tokenpace::gateway::disaggregation {

// A client must not steer a transfer of other people's caches.
void strip_transfer_fields(Order& order);

bool is_worth_splitting(const Order& order, const routing::Grant& at_decode);

// The prefill side of one attempt.
class Split final : Leg::Owner {
 public:
  // `on_end` is called when a prefill has ended of itself, well or not.
  Split(Worker& worker, const Order& order, std::function<void()> on_end);
  ~Split() override;
  Split(const Split&) = delete;
  Split& operator=(const Split&) = delete;

  bool begin(Manner manner);         // false where no prefill target is left to try
  bool begin_again(Manner& manner);  // after a failure; false where that would not help
  void cancel(routing::Report::Verdict verdict);

  [[nodiscard]] bool running() const { return grant_.has_value(); }
  [[nodiscard]] bool succeeded() const;
  [[nodiscard]] bool at_once() const { return settings_.at_once; }
  [[nodiscard]] bool holds_decode() const { return running() && !at_once(); }
  [[nodiscard]] Manner for_decode(Manner manner) const;
  [[nodiscard]] const Leg& leg() const { return *leg_; }

 private:
  void on_progress(Leg& leg) override;
  void on_done(Leg& leg) override;
  [[nodiscard]] std::vector<BodyField> bootstrap(const Upstream& upstream) const;

  Worker& worker_;
  const Order& order_;
  const config::DisaggregateSettings& settings_;
  std::function<void()> on_end_;
  routing::Ticket ticket_;
  std::optional<routing::Grant> grant_;
  std::unique_ptr<Leg> leg_;
  std::vector<BodyField> fields_;  // for the decode side
  std::string request_id_;
};

}  // namespace tokenpace::gateway::disaggregation
