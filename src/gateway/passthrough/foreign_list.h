#pragma once

// Gives a client the list of models of a target that has none in the client's API.

#include <string>
#include <string_view>

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

// Does it ask for a list at the path where a target of another API has its own, in another shape?
bool may_get_foreign_list(const RequestContext& context, const Upstream& upstream);
bool is_foreign_list(std::string_view reply);

// If the request is for a list of models, turns it into one for the target's own, and returns true.
bool ask_for_targets_own_list(RequestContext& context, const Upstream& upstream);

std::string converted_list(const llm::Dialect& dialect, std::string_view list, WallTime since);

}  // namespace tokenpace::gateway
