#include "gateway/routing/choice.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "gateway/routing/affinity.h"

namespace tokenpace::routing {
namespace {

constexpr double new_target_share = 0.25;

// One of those that `fits`, each with the same chance; null where none does.
const Option* any_of(std::span<const Option> options, Random& random, const auto& fits) {
  const Option* found = nullptr;
  std::uint64_t count = 0;
  for (const Option& option : options) {
    if (fits(option) && random.next() % ++count == 0) found = &option;
  }
  return found;
}

// A server is as quick as ever until its last slot is taken, so no forecast sees a queue coming.
const Option& or_emptier_replica(const Option& best, std::span<const Option> options) {
  const Option* found = &best;
  for (const Option& option : options) {
    const bool alike = best.model && option.model == best.model && option.quality == best.quality;
    if (best.may_be_full && alike && option.known && option.in_flight < found->in_flight &&
        option.held_tokens >= best.held_tokens && option.idle_wait_ms <= 2 * best.wait_ms)
      found = &option;
  }
  return *found;
}

}  // namespace

std::tuple<int, double> rank_of(const Option& option) {
  if (option.likely) return {2, option.quality};
  return option.known ? std::tuple(0, 0.0) : std::tuple(1, option.quality);
}

const Option& best_of(std::span<const Option> options, Random& random) {
  if (options.front().draw != 0) {
    if (const Option* home = home_among(options)) return *home;
    if (const Option* place = place_among(options)) return or_emptier_replica(*place, options);
  }
  const auto best = rank_of(std::ranges::max(options, {}, rank_of));
  double soonest = std::numeric_limits<double>::infinity();
  for (const Option& option : options) {
    if (rank_of(option) == best && option.known) soonest = std::min(soonest, option.wait_ms);
  }
  const auto is_level = [&](const Option& option) {
    const double wait_ms = option.known ? option.wait_ms : std::numeric_limits<double>::infinity();
    return rank_of(option) == best && ties(wait_ms, soonest);
  };
  std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
  for (const Option& option : options) {
    if (is_level(option)) fewest = std::min(fewest, option.in_flight);
  }
  const Option* chosen = any_of(options, random, [&](const Option& option) {
    return is_level(option) && option.in_flight == fewest;
  });
  return or_emptier_replica(*chosen, options);
}

const Option& choose(std::span<const Option> options, double exploration, Random& random) {
  // A conversation is never moved for the sake of exploration.
  if (const Option* home = home_among(options)) return *home;
  if (const auto probe = std::ranges::find_if(options, &Option::wants_probe);
      probe != options.end())
    return *probe;
  const Option& best = best_of(options, random);
  const auto could_win = [&](const Option& option) {
    return &option != &best && option.quiet && (!best.likely || option.quality >= best.quality);
  };
  const double draw = random.uniform();
  const Option* other = any_of(options, random, [&](const Option& option) {
    const bool worth_trying = !option.known || (option.promising && !option.likely);
    return could_win(option) &&
           (worth_trying ? draw < new_target_share : option.neglected && draw < exploration);
  });
  return other != nullptr ? or_emptier_replica(*other, options) : best;
}

}  // namespace tokenpace::routing
