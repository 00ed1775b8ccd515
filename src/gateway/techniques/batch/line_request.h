#pragma once

#include <memory>
#include <variant>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/job.h"

// A batch's lines as requests of the key that made it.
namespace tokenpace::gateway::batch {

const Key* key_of(const Job& job, const ConfigSnapshot& snapshot);  // null where it has none
bool has_lost_its_key(const Job& job, const ConfigSnapshot& snapshot);
net::Reservation reservation_for(const Job& job, const ConfigSnapshot& snapshot,
                                 SharedState& shared_state);

// A batch's request as an order under the present plan, or why it can be none. Its bytes are for
// the caller to reserve.
std::variant<std::unique_ptr<RequestContext>, Problem> context_of(
    SharedState& shared_state, std::shared_ptr<const WorkerConfig> worker_config, const Job& job,
    const Line& line);

}  // namespace tokenpace::gateway::batch
