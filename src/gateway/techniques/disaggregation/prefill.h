#pragma once

// Runs the prefill on one target and the decode on another, with vLLM's protocol or SGLang's.

#include <functional>
#include <memory>
#include <optional>

#include "gateway/proxy/upstream_request.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway::disaggregation {

// A client must not be able to direct a transfer of other clients' KV caches.
void strip_transfer_fields(RequestContext& context);

bool is_worth_splitting(const RequestContext& context, const routing::Lease& at_decode);

// The prefill side of one attempt.
class PrefillRequest final : UpstreamRequest::Owner {
 public:
  // `on_end` is called when a prefill succeeds or fails, but not when it is cancelled.
  PrefillRequest(Worker& worker, const RequestContext& context, std::function<void()> on_end);
  ~PrefillRequest() override;
  PrefillRequest(const PrefillRequest&) = delete;
  PrefillRequest& operator=(const PrefillRequest&) = delete;

  bool begin(UpstreamOptions options);         // false where no prefill target is left to try
  bool begin_again(UpstreamOptions& options);  // after a failure; false where that would not help
  void cancel(routing::Report::Verdict verdict);

  [[nodiscard]] bool running() const { return lease_.has_value(); }
  [[nodiscard]] bool succeeded() const;
  [[nodiscard]] bool at_once() const { return settings_.at_once; }
  [[nodiscard]] bool holds_decode() const { return running() && !at_once(); }
  [[nodiscard]] UpstreamOptions for_decode(UpstreamOptions options) const;
  [[nodiscard]] const UpstreamRequest& upstream_request() const { return *upstream_request_; }

 private:
  void on_progress(UpstreamRequest& upstream_request) override;
  void on_done(UpstreamRequest& upstream_request) override;
  [[nodiscard]] std::vector<BodyField> bootstrap(const Upstream& upstream) const;

  Worker& worker_;
  const RequestContext& context_;
  const config::DisaggregateSettings& settings_;
  std::function<void()> on_end_;
  routing::Ticket ticket_;
  std::optional<routing::Lease> lease_;
  std::unique_ptr<UpstreamRequest> upstream_request_;
  std::vector<BodyField> fields_;  // for the decode side
  std::string request_id_;
};

}  // namespace tokenpace::gateway::disaggregation
