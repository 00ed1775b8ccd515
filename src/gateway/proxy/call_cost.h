#pragma once

// What a call may cost its key before it is sent, and what the key is charged after it.

#include <optional>

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

// Null where the target has none, or only that of another model than the call names.
const Price* price_of(const Upstream& upstream, const RequestContext& context);

// For a key with a dollar limit: leaves out the targets that have no price for this call, and
// fills in what it may cost at the others.
std::optional<Problem> estimate_cost(RequestContext& context, const Key* key);

// The record's cost. Where that is unknown although the target may bill the call, as when a client
// leaves before the usage comes, it is an estimate.
double charge_for(const RequestContext& context, const Upstream& upstream, const Record& record);

Problem no_price();

}  // namespace tokenpace::gateway
