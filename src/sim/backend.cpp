#include "sim/backend.h"

#include <fmt/format.h>

#include <utility>

#include "llm/dialect/dialect.h"
#include "sim/generation.h"

namespace tokenpace::sim {

std::string Backend::new_id() { return fmt::format("{}{}", llm::simulators_ids, ++ids); }

std::variant<std::unique_ptr<Generation>, Refusal> Backend::start(Job job,
                                                                  net::Responder& responder,
                                                                  Instant received_at,
                                                                  Headers& headers) {
  if (!quota.admit(job.quota_tokens, job.format->api, received_at, headers))
    return Refusal{429, "rate_limit_exceeded", "The simulated rate limit was reached."};
  job.headers.insert(job.headers.end(), headers.begin(), headers.end());
  auto generation =
      std::make_unique<Generation>(*this, responder, std::move(job), received_at, random.next());
  if (!generation->join_queue()) return Refusal{503, "overloaded", "The queue is full."};
  return generation;
}

}  // namespace tokenpace::sim
