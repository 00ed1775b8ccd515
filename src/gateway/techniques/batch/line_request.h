#pragma once

#include <memory>
#include <variant>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/job.h"

// A batch's lines as requests of the key that made it.
namespace tokenpace::gateway::batch {

const Key* key_of(const Job& job, const ConfigSnapshot& plan);  // null where it has none
bool has_lost_its_key(const Job& job, const ConfigSnapshot& plan);
net::Reservation reservation_for(const Job& job, const ConfigSnapshot& plan, SharedState& commons);

// A batch's request as an order under the present plan, or why it can be none. Its bytes are for
// the caller to reserve.
std::variant<std::unique_ptr<RequestContext>, Problem> order_of(
    SharedState& commons, std::shared_ptr<const WorkerConfig> posting, const Job& job,
    const Line& line);

}  // namespace tokenpace::gateway::batch
