#pragma once

// How requests draw on the gateway's memory budget. The server reserves a body and one copy of it.

#include <mutex>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

// An empty reservation for the request's tenant. `key` may be null.
net::Reservation reservation_for(SharedState& shared_state, const net::HttpHead& head,
                                 const Key* key);

// Reserves for a parsed request that is to have this many attempts at once.
[[nodiscard]] bool reserve_for_attempts(RequestContext& context, std::size_t attempts);
Problem out_of_memory();

// Reading and editing a body makes several short-lived copies. With large bodies one thread does so
// at a time, so that the peak does not grow with the number of threads.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_if_large(std::string_view body);

}  // namespace tokenpace::gateway
