#include "routing/lane.h"

#include <algorithm>

namespace tokenpace::routing {

std::int64_t Lane::slots_for(Priority priority, Instant at) const {
  const std::int64_t cap = *limits.max_concurrency;
  if (priority == Priority::interactive) return cap;
  const bool wanted = interactive_at && at - *interactive_at < reserve_held_for;
  return std::max<std::int64_t>(
      cap - reserve.value_or(wanted ? std::max<std::int64_t>(cap / 4, 1) : 0), 1);
}

bool Lane::has_room(Priority priority, double tokens, Instant at) const {
  if (at < cooling_until || (claimed_by && priority >= *claimed_by) ||
      quota.wait_for(tokens, limits, at) > Duration{} || quota.is_in_doubt(tokens, limits))
    return false;
  return !limits.max_concurrency || (in_flight < *limits.max_concurrency &&
                                     in_flight - interactive_in_flight < slots_for(priority, at));
}

bool Lane::has_spare(std::int64_t most_without_a_cap, double tokens, Instant at) const {
  if (!has_room(Priority::batch, tokens, at)) return false;
  // Half of a quota is left for whoever comes next.
  if (quota.requests.wait_for(static_cast<double>(limits.rpm.value_or(0)) / 2, limits.rpm, at) >
          Duration{} ||
      quota.tokens.wait_for(static_cast<double>(limits.tpm.value_or(0)) / 2, limits.tpm, at) >
          Duration{})
    return false;
  if (!limits.max_concurrency)
    return in_flight == batch_in_flight && in_flight < most_without_a_cap;
  const std::int64_t cap = *limits.max_concurrency;
  return in_flight <
         std::max<std::int64_t>(cap - reserve.value_or(std::max<std::int64_t>(cap / 4, 1)), 1);
}

bool Lane::lacks(std::uint64_t model, Instant at) const {
  const auto found = lacking.find(model);
  return found != lacking.end() && at < found->second;
}

double Lane::overdue_ms(Instant at) const {
  return awaiting > 0 ? std::max(to_ms(at - token_due), 0.0) : 0;
}

const Forecaster* Lane::forecaster(Kind kind, std::uint64_t model) const {
  const auto found = forecasters.find({kind, model});
  return found == forecasters.end() ? nullptr : &found->second;
}

Forecaster* Lane::learner(Kind kind, std::uint64_t model) {
  if (const auto found = forecasters.find({kind, model}); found != forecasters.end())
    return &found->second;
  return forecasters.size() < most_models ? &forecasters[{kind, model}] : nullptr;
}

}  // namespace tokenpace::routing
