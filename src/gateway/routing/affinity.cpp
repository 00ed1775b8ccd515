#include "gateway/routing/affinity.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tokenpace::routing {
namespace {

constexpr std::uint32_t most_uses_of_its_own = 3;  // a turn, and its retries
constexpr double load_bound = 1.25, load_slack = 2;
// Two forecasts also differ by chance, so without a backlog the margin is wider than a tie's.
constexpr double patience_without_backlog = 2;

// A target that has only just answered is likely to get that conversation's next turn.
auto appeal(const Option& option) {
  return std::tuple(option.held_tokens, option.neglected, option.draw);
}

}  // namespace

const Option* home_among(std::span<const Option> options) {
  const Option& home = *std::ranges::max_element(options, {}, &Option::held_tokens);
  if (home.held_tokens == 0 || home.uses > most_uses_of_its_own) return nullptr;
  // Without a forecast, a shared prefix is not worth waiting for.
  if (!home.known && home.in_flight > 0 && home.held_tokens < home.tokens / 2) return nullptr;
  const Option& best = *std::ranges::max_element(options, {}, rank_of);
  if (home.known ? rank_of(home) < rank_of(best) : home.quality < best.quality) return nullptr;
  const auto is_better = [&](const Option& other) {
    if (&other == &home) return false;
    if (other.held_tokens == home.held_tokens) return true;
    if (!other.known || !home.known || rank_of(other) != rank_of(home)) return false;
    return !ties(
        home.wait_ms / (home.awaiting > other.awaiting || home.in_flight > other.in_flight + 1
                            ? 1
                            : patience_without_backlog),
        other.wait_ms);
  };
  return std::ranges::any_of(options, is_better) ? nullptr : &home;
}

const Option* place_among(std::span<const Option> options) {
  const auto best = rank_of(std::ranges::max(options, {}, rank_of));
  constexpr double never = std::numeric_limits<double>::infinity();
  double soonest = never;
  double soonest_cold = never;
  double equals = 0;
  double load = 0;
  double in_flight = 1;
  for (const Option& option : options) {
    if (rank_of(option) != best) continue;
    ++equals;
    load += option.load;
    in_flight += static_cast<double>(option.in_flight);
    if (!option.known) continue;
    soonest = std::min(soonest, option.wait_ms);
    soonest_cold = std::min(soonest_cold, option.cold_wait_ms);
  }
  const Option* found = nullptr;
  const Option* untried = nullptr;
  const auto keep_better = [](const Option*& kept, const Option& option) {
    if (kept == nullptr || appeal(option) > appeal(*kept)) kept = &option;
  };
  for (const Option& option : options) {
    if (rank_of(option) != best) continue;
    // At the cost of one more prefill, another replica has the prefix too.
    const bool soon = option.known
                          ? ties(option.wait_ms, soonest) || ties(option.cold_wait_ms, soonest_cold)
                          : soonest == never;
    const bool has_room =
        option.load <= (load_bound * load / equals) + load_slack &&
        static_cast<double>(option.in_flight) < std::ceil(load_bound * in_flight / equals);
    if (soon && has_room) keep_better(found, option);
    if (!option.known && option.in_flight == 0) keep_better(untried, option);
  }
  return found != nullptr ? found : untried;
}

}  // namespace tokenpace::routing
