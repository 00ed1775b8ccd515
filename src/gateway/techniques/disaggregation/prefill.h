#pragma once

// Runs the prefill on one target and the decode on another, with vLLM's protocol or SGLang's.

#include <memory>
#include <optional>

#include "gateway/proxy/side_request.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway::disaggregation {

struct Settings {
  bool at_once = false;  // SGLang's way; vLLM's is in sequence
  std::vector<std::string> prefill;
  std::int64_t min_tokens = 0, bootstrap_port = 8998;
};

// The prefill side of one attempt.
class PrefillRequest final : public SideRequest, UpstreamRequest::Owner {
 public:
  PrefillRequest(Worker& worker, const RequestContext& context, const Settings& settings,
                 const Route& route);
  ~PrefillRequest() override;

  bool begin(const UpstreamOptions& options) override;
  bool retry(UpstreamOptions& options) override;
  void cancel(routing::Report::Verdict verdict) override;

  [[nodiscard]] Technique technique() const override { return Technique::disaggregation; }
  [[nodiscard]] std::string_view purpose() const override { return "prefill"; }
  [[nodiscard]] bool comes_first() const override { return !settings_.at_once; }
  [[nodiscard]] bool running() const override { return lease_.has_value(); }
  [[nodiscard]] bool succeeded() const override;
  [[nodiscard]] UpstreamOptions for_attempt(UpstreamOptions options) const override;
  [[nodiscard]] const UpstreamRequest& upstream_request() const override {
    return *upstream_request_;
  }

 private:
  bool send(UpstreamOptions options);
  void on_progress(UpstreamRequest& upstream_request) override;
  void on_done(UpstreamRequest& upstream_request) override;
  [[nodiscard]] std::vector<BodyField> bootstrap(const Upstream& upstream) const;

  Worker& worker_;
  const RequestContext& context_;
  const Settings& settings_;
  const Route& route_;  // of the prefill targets
  routing::Ticket ticket_;
  std::optional<routing::Lease> lease_;
  std::unique_ptr<UpstreamRequest> upstream_request_;
  std::vector<BodyField> fields_;  // for the decode side
  std::string request_id_;
};

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

}  // namespace tokenpace::gateway::disaggregation
