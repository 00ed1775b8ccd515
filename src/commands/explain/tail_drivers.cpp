#include "commands/explain/tail_drivers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "base/units.h"
#include "commands/explain/attribution.h"
#include "commands/explain/input_size.h"
#include "stats/clustering.h"
#include "stats/percentile.h"
#include "stats/tails.h"

namespace tokenpace::explain {
namespace {

struct TailFactor {
  std::string code, description;
  std::function<bool(const Wait&)> includes;
};

int hour_of(const Wait& wait) {
  return static_cast<int>(
      std::chrono::floor<std::chrono::hours>(wait.began).time_since_epoch().count() % 24);
}

// The least value of the highest quarter, if that stands well apart from the lowest.
std::optional<double> top_quarter(std::span<const Wait> waits, double (*figure)(const Wait&)) {
  std::vector<double> values;
  for (const Wait& wait : waits) values.push_back(figure(wait));
  std::ranges::sort(values);
  const double quartile = values[values.size() * 3 / 4];
  const double apart = 1.2 * values.front();
  if (quartile > apart) return quartile;
  const auto first_above = std::ranges::upper_bound(values, apart);
  return first_above == values.end() ? std::nullopt : std::optional(*first_above);
}

std::vector<TailFactor> suspects_in(std::span<const Wait> waits, Operation operation) {
  std::vector<TailFactor> suspects{
      {"cache_misses", "cache misses",
       [](const Wait& wait) { return wait.cache == CacheState::miss; }},
      {"cold_starts", "the first request after a pause",
       [](const Wait& wait) {
         return wait.rested || (!wait.loaded && wait.load_ms > wait.ttft_ms / 2);
       }},
      {"new_connections", "requests that opened a connection",
       [](const Wait& wait) { return wait.setup_ms > 0; }},
      {"other_attempts", "requests that first waited at another target",
       [](const Wait& wait) { return wait.detour_ms > 1; }}};
  constexpr std::size_t most_tenants = 50;
  std::map<std::string, const std::string*> tenants;
  for (const Wait& wait : waits) {
    if (wait.tenant && tenants.size() < most_tenants)
      tenants.try_emplace(*wait.tenant, wait.tenant.get());
  }
  for (const auto& [name, tenant] : tenants)
    suspects.push_back({"tenant", "the tenant " + printable(name),
                        [tenant](const Wait& wait) { return wait.tenant.get() == tenant; }});
  const auto add_quarter = [&](const char* code, const auto& describe,
                               double (*figure)(const Wait&)) {
    const auto least = top_quarter(waits, figure);
    if (!least) return;
    suspects.push_back(
        {code, describe(*least), [=](const Wait& wait) { return figure(wait) >= least; }});
  };
  add_quarter(
      "long_prompts",
      [&](double size) {
        return fmt::format("the longest {} ({} or more)",
                           operation == Operation::generation ? "prompts" : "inputs",
                           describe_input(operation, size));
      },
      [](const Wait& wait) { return wait.input_size; });
  add_quarter(
      "load",
      [](double others) {
        return fmt::format("load ({} or more others in flight)",
                           format_count(std::llround(others)));
      },
      [](const Wait& wait) { return static_cast<double>(wait.in_flight); });
  std::set<int> hours;
  for (const Wait& wait : waits) hours.insert(hour_of(wait));
  // A run that merely crosses the hour says nothing of the time of day.
  if (hours.size() < 3) return suspects;
  for (const int hour : hours) {
    suspects.push_back({"hour", fmt::format("the hour from {:02}:00 UTC", hour),
                        [=](const Wait& wait) { return hour_of(wait) == hour; }});
  }
  return suspects;
}

}  // namespace

std::vector<TailDriver> tail_drivers(std::span<const Wait> waits, double percent,
                                     Operation operation) {
  const double threshold = slowest_of(waits, percent).back().wait_ms();
  std::vector<bool> in_tail;
  for (const Wait& wait : waits) in_tail.push_back(wait.wait_ms() >= threshold);
  const double cluster = std::min(stats::cluster_size(in_tail), 3.0);
  const auto tail = static_cast<double>(std::count(in_tail.begin(), in_tail.end(), true));

  std::vector<TailDriver> drivers;
  const std::vector<TailFactor> suspects = suspects_in(waits, operation);
  for (const TailFactor& suspect : suspects) {
    std::array<stats::Moments, 2> groups;
    double held = 0;
    for (const Wait& wait : waits) {
      const bool included = suspect.includes(wait);
      groups.at(included ? 1 : 0).add(wait.wait_ms());
      held += included && wait.wait_ms() >= threshold ? 1 : 0;
    }
    const auto& [others, own] = groups;
    if (own.n == 0 || others.n == 0) continue;
    const double share = own.n / static_cast<double>(waits.size());
    const double chance = stats::chance_of_at_least(held / cluster, tail / cluster, share);
    const bool beyond_chance = chance <= 0.05 / static_cast<double>(suspects.size());
    // A tail of a few requests can show little by itself, but the kind's own mean can.
    const double noise = std::sqrt((own.variance() / own.n) + (others.variance() / others.n));
    const bool slower_throughout =
        own.n >= 5 && held / tail >= std::max(2 * share, 0.5) && own.mean - others.mean > 4 * noise;
    if ((!beyond_chance && !slower_throughout) || own.mean < 1.05 * others.mean) continue;
    drivers.push_back(
        {suspect.code, suspect.description, share, held / tail, own.mean - others.mean});
  }
  std::ranges::sort(drivers, std::ranges::greater{}, [](const TailDriver& driver) {
    return std::pair(driver.share_of_tail - driver.share_of_all, driver.extra_ms);
  });
  return drivers;
}

}  // namespace tokenpace::explain
