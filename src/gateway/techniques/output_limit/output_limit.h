#pragma once

#include "gateway/proxy/outbound.h"

namespace tokenpace::gateway::output_limit {

// Sets the cap or the effort that lets a reply end within the budget's total.
void limit_output(UpstreamOptions& options, const RequestContext& context, const Upstream& upstream,
                  const routing::OutputRoom& room);

}  // namespace tokenpace::gateway::output_limit
