#pragma once

// Which route takes a call, and which of its targets. A target serves chat and whatever else its
// server has, unless its `api` is of one kind of call, such as speech.

#include <optional>

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

inline bool serves_one_kind(const Upstream& upstream) {
  return operation_of(upstream.target.api) != Operation::generation;
}

inline bool is_for_its_kind(const Upstream& upstream, const RequestContext& context) {
  return serves_one_kind(upstream) && operation_of(upstream.target.api) == context.operation();
}

// Null where there is none.
const Route* route_of_call(const RequestContext& context);

// Could another route take this call for text, with nothing lost now or in a later turn?
bool can_move_to(const Route& route, const RequestContext& context);
void move_to(const Route& route, RequestContext& context);  // before its targets are chosen

// Fills in which targets of its route may take it, and how they are chosen and judged.
std::optional<Problem> choose_targets(RequestContext& context);

}  // namespace tokenpace::gateway
