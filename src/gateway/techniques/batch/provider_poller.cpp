#include "gateway/techniques/batch/provider_poller.h"

#include <algorithm>

#include "base/error.h"
#include "gateway/techniques/batch/input.h"

namespace tokenpace::gateway::batch {

ProviderBatchPoller::ProviderBatchPoller(const std::string& path, SharedState& shared_state,
                                         SnapshotSource snapshots)
    : batch_store_(path),
      shared_state_(shared_state),
      snapshots_(std::move(snapshots)),
      thread_([this] { run(); }) {}

ProviderBatchPoller::~ProviderBatchPoller() {
  stop_signal_.close();
  thread_.join();
}

void ProviderBatchPoller::advance(const Job& job) {
  const Duration age = std::chrono::seconds(seconds_now() - job.created_at);
  Poll& poll = polls_[job.id];
  poll.due = now() + std::clamp<Duration>(age / 10, 500ms, 30s);
  try {
    advance_at_provider(job, {batch_store_, shared_state_, snapshots_(), poll.progress,
                              unpaid_tokens_[job.owner], [this] { return stop_signal_.closed(); }});
  } catch (const ProviderError& error) {
    shared_state_.log.event(telemetry::Log::Level::warning, "handover_failed", error.what(),
                            {{"batch", job.id}, {"final", error.final}});
    if (error.final)
      batch_store_.end(
          job.id, Stage::failed, seconds_now(),
          errors_json("provider_refused",
                      error.what() + (error.quoted.empty() ? "" : ": " + error.quoted)));
  }
}

// One job of each owner, so that an owner with many does not hold up the others.
bool ProviderBatchPoller::advance_some() {
  const std::vector<Job> jobs = batch_store_.open_jobs();
  std::map<std::string, Poll> open;
  std::map<std::string, const Job*> chosen;
  for (const Job& job : jobs) {
    if (!job.via_provider) continue;
    const Instant due = (open[job.id] = polls_[job.id]).due;
    if (now() < due) continue;
    const Job*& longest_due = chosen[job.owner];
    if (longest_due == nullptr || due < open[longest_due->id].due) longest_due = &job;
  }
  polls_ = std::move(open);
  std::erase_if(unpaid_tokens_, [](const auto& each) { return each.second <= 0; });
  for (const auto& [owner, job] : chosen) {
    if (!stop_signal_.closed()) advance(*job);
  }
  return !chosen.empty();
}

void ProviderBatchPoller::run() {
  Duration patience = 0s;
  for (std::vector<bool> none; stop_signal_.take(none, 0s, patience);) {
    try {
      patience = advance_some() ? 0ms : 250ms;
    } catch (const Error& error) {
      shared_state_.log.event(telemetry::Log::Level::error, "batch_store_failed", error.what());
      patience = 5s;
    }
  }
}

}  // namespace tokenpace::gateway::batch
