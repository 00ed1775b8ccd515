#pragma once

// Builds the path and the headers of the request that is sent to an upstream.

#include <string>

#include "gateway/proxy/outbound.h"

namespace tokenpace::gateway {

std::string path_for(const RequestContext& context, const Upstream& upstream,
                     const UpstreamOptions& options, Api api);
void append_headers(std::string& request, const RequestContext& context, const Upstream& upstream,
                    const UpstreamOptions& options, const Outbound& out);

}  // namespace tokenpace::gateway
