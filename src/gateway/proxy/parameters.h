#pragma once

// Chooses the forms of the parameters that the gateway writes into a request, by what the target's
// model takes.

#include "gateway/proxy/outbound.h"

namespace tokenpace::gateway {

// From a refusal of this request, else from an earlier one, else from the table of known models.
Quirks quirks_for(const RequestContext& context, const Upstream& upstream,
                  const UpstreamOptions& options, Api api);

// It keeps a key's prompts apart from other keys' in an engine's cache.
bool needs_cache_salt(const RequestContext& context, const Target& target, const Outbound& out);
void write_cache_salt(const RequestContext& context, const Target& target, llm::BodyEdits& edits,
                      Outbound& out);

// The target's `reasoning` setting, or an output limit's lower effort.
void write_reasoning(const RequestContext& context, const Target& target,
                     const UpstreamOptions& options, llm::BodyEdits& edits, Outbound& out);

// Adds to `out.applied` each parameter that is not in its usual form.
void name_changed_parameters(const RequestContext& context, const Target& target, Outbound& out);

bool needs_responses_api(const RequestContext& context, const Outbound& out);

}  // namespace tokenpace::gateway
