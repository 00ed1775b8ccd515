#include "gateway/proxy/request_memory.h"

namespace tokenpace::gateway {

net::Reservation reservation_for(SharedState& shared_state, const net::HttpHead& head,
                                 const Key* key) {
  return {&shared_state.memory,
          key != nullptr ? key->tenant() : hash_of(credential_in(head.headers))};
}

bool reserve_for_attempts(RequestContext& context, std::size_t attempts) {
  net::ReceivedRequest& request = context.request;
  const std::size_t copies = context.route->has_side_requests ? 2 * attempts : attempts;
  const std::size_t bytes = net::bytes_to_reserve(request.head, request.body.size()) +
                            ((copies - 1) * request.body.size()) +
                            (context.body.members.capacity() * sizeof(JsonMember));
  return request.memory.try_resize(bytes, net::MemoryBudget::Use::request);
}

Problem out_of_memory() {
  return {503, "too_much_waiting",
          "Too many large requests are waiting for an answer. The gateway's --max-buffered sets "
          "the limit."};
}

std::unique_lock<std::recursive_mutex> lock_if_large(std::string_view body) {
  static std::recursive_mutex mutex;
  if (body.size() < net::MemoryBudget::large_bytes) return {};
  return std::unique_lock(mutex);
}

}  // namespace tokenpace::gateway
