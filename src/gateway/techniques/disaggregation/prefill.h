#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gateway/proxy/upstream_request.h"
#include "gateway/proxy/worker.h"

// Prefill on one target and decode on another, in vLLM's way or SGLang's.
namespace tokenpace::gateway::disaggregation {

// A client must not steer a transfer of other people's caches.
void strip_transfer_fields(RequestContext& order);

bool is_worth_splitting(const RequestContext& order, const routing::Lease& at_decode);

// The prefill side of one attempt.
class PrefillRequest final : UpstreamRequest::Owner {
 public:
  // `on_end` is called when a prefill has ended of itself, well or not.
  PrefillRequest(Worker& worker, const RequestContext& order, std::function<void()> on_end);
  ~PrefillRequest() override;
  PrefillRequest(const PrefillRequest&) = delete;
  PrefillRequest& operator=(const PrefillRequest&) = delete;

  bool begin(UpstreamOptions manner);         // false where no prefill target is left to try
  bool begin_again(UpstreamOptions& manner);  // after a failure; false where that would not help
  void cancel(routing::Report::Verdict verdict);

  [[nodiscard]] bool running() const { return grant_.has_value(); }
  [[nodiscard]] bool succeeded() const;
  [[nodiscard]] bool at_once() const { return settings_.at_once; }
  [[nodiscard]] bool holds_decode() const { return running() && !at_once(); }
  [[nodiscard]] UpstreamOptions for_decode(UpstreamOptions manner) const;
  [[nodiscard]] const UpstreamRequest& leg() const { return *leg_; }

 private:
  void on_progress(UpstreamRequest& leg) override;
  void on_done(UpstreamRequest& leg) override;
  [[nodiscard]] std::vector<BodyField> bootstrap(const Upstream& upstream) const;

  Worker& worker_;
  const RequestContext& order_;
  const config::DisaggregateSettings& settings_;
  std::function<void()> on_end_;
  routing::Ticket ticket_;
  std::optional<routing::Lease> grant_;
  std::unique_ptr<UpstreamRequest> leg_;
  std::vector<BodyField> fields_;  // for the decode side
  std::string request_id_;
};

}  // namespace tokenpace::gateway::disaggregation
