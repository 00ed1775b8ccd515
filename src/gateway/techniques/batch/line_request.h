#pragma once

// Turns a batch's lines into requests from the key that created the batch.

#include <memory>
#include <variant>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/job.h"

namespace tokenpace::gateway::batch {

const Key* key_of(const Job& job, const ConfigSnapshot& snapshot);  // null where it has none
bool has_lost_its_key(const Job& job, const ConfigSnapshot& snapshot);
net::Reservation reservation_for(const Job& job, const ConfigSnapshot& snapshot,
                                 SharedState& shared_state);

// A line as a request under the current configuration, or why it is refused. The caller reserves
// its memory.
std::variant<std::unique_ptr<RequestContext>, Problem> context_of(
    SharedState& shared_state, std::shared_ptr<const WorkerConfig> worker_config, const Job& job,
    const Line& line);

}  // namespace tokenpace::gateway::batch
