#pragma once

// Sets the output cap or the reasoning effort that lets a reply end within the budget's total.

#include "gateway/proxy/outbound.h"

namespace tokenpace::gateway::output_limit {

void limit_output(UpstreamOptions& options, const RequestContext& context, const Upstream& upstream,
                  const routing::OutputRoom& room);

}  // namespace tokenpace::gateway::output_limit
