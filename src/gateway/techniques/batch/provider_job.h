#pragma once

// Takes one job through a provider's batch API: admit, upload, create, poll, download.

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/batch_store.h"

namespace tokenpace::gateway::batch {

// A step that failed. Only a refusal of the batch itself is final.
struct ProviderError : std::runtime_error {
  ProviderError(const std::string& message, bool is_final, std::string providers_words = {})
      : std::runtime_error(message), final(is_final), quoted(std::move(providers_words)) {}
  bool final;
  std::string quoted;  // may repeat a prompt, so it is for the job's owner alone
};

// What is kept between a job's steps. A restart may lose it: lines are then counted against their
// key once more, and a creation is taken to be in doubt.
struct ProviderProgress {
  std::int64_t admitted_to = 0;      // the last line that its key's limits have let through
  std::optional<Instant> create_at;  // from then, no earlier creation can still take effect
};

struct ProviderStep {
  BatchStore& batch_store;
  SharedState& shared_state;
  std::shared_ptr<const ConfigSnapshot> snapshot;
  ProviderProgress& progress;
  double& unpaid_tokens;  // that its owner's earlier jobs produced, and its tpm has yet to cover
  std::function<bool()> stopping;
};

// Takes the job as far as it can go for now. Throws ProviderError, or Error from the BatchStore.
void advance_at_provider(Job job, ProviderStep step);

}  // namespace tokenpace::gateway::batch
