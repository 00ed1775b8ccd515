#include "commands/tokens/prediction.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/units.h"
#include "stats/length_curve.h"
#include "stats/percentile.h"

namespace tokenpace::tokens {
namespace {

std::vector<explain::Wait> usable(std::span<const explain::Phase> phases, bool loaded) {
  std::vector<explain::Wait> waits;
  for (const explain::Phase& phase : phases) {
    const Conditions& conditions = phase.info.conditions;
    if (!conditions.stream || conditions.idle_ms || conditions.cache_mode == "warm") continue;
    std::ranges::copy_if(phase.waits, std::back_inserter(waits), [&](const explain::Wait& wait) {
      const bool may_be_cached = wait.cache == CacheState::unknown
                                     ? wait.repeated && conditions.cache_mode != "cold"
                                     : wait.cache == CacheState::hit;
      return wait.loaded == loaded && !may_be_cached && wait.input_size > 0;
    });
  }
  return waits;
}

std::optional<double> median_over(std::span<const explain::Wait> waits, auto figure) {
  std::vector<double> values;
  for (const explain::Wait& wait : waits) {
    if (const std::optional<double> value = figure(wait)) values.push_back(*value);
  }
  return stats::median(std::move(values));
}

// Beyond the lengths that were measured, the error of its slope grows with the distance.
bool reaches(const stats::LengthCurve& curve, double shortest, double longest, double tokens) {
  constexpr double furthest = 4, short_prompt = 500, most_doubt = 0.25;
  const double beyond = std::max({tokens - longest, shortest - tokens, 0.0});
  return tokens <= furthest * longest && shortest <= std::max(furthest * tokens, short_prompt) &&
         2 * curve.slope_error * beyond <= most_doubt * (curve.fixed_ms + curve.growth_ms(tokens));
}

}  // namespace

Prediction predict(std::span<const explain::Phase> phases, double input_tokens,
                   double output_tokens) {
  std::vector<explain::Wait> waits = usable(phases, false);
  const bool loaded = waits.empty();
  if (loaded) waits = usable(phases, true);
  Prediction found{.requests = std::ssize(waits)};
  if (waits.empty()) return found;
  found.reasoning_tokens =
      std::llround(median_over(waits, std::mem_fn(&explain::Wait::reasoning_tokens)).value_or(0));

  const auto first_token = [](const explain::Wait& wait) {
    return wait.ttft_ms - wait.setup_ms - wait.cap_wait_ms - wait.detour_ms;
  };
  std::vector<stats::LengthPoint> points;
  points.reserve(waits.size());
  for (const explain::Wait& wait : waits)
    points.push_back({wait.input_size, wait.cached_tokens, first_token(wait)});
  const auto curve = stats::fit_length_curve(points);
  const double longest = std::ranges::max(waits, {}, &explain::Wait::input_size).input_size;
  const double shortest = std::ranges::min(waits, {}, &explain::Wait::input_size).input_size;
  if (curve && reaches(*curve, shortest, longest, input_tokens)) {
    found.ttft_ms = curve->fixed_ms + curve->growth_ms(input_tokens);
    if (input_tokens > 1.25 * longest)
      found.caveat = fmt::format("That reaches beyond the longest prompt measured, of {} tokens.",
                                 format_number(longest));
  } else {
    found.ttft_ms = median_over(waits, [&](const explain::Wait& wait) {
      return std::abs(wait.input_size - input_tokens) <= 0.25 * input_tokens
                 ? std::optional(first_token(wait))
                 : std::nullopt;
    });
  }
  if (!found.ttft_ms) {
    found.caveat =
        fmt::format("The stored prompts, of {} to {} tokens, do not show what this length takes.",
                    format_count(std::llround(shortest)), format_count(std::llround(longest)));
    return found;
  }
  if (loaded) found.caveat = "Every stored request met other load, and so do these times.";
  const auto thinking = median_over(waits, [](const explain::Wait& wait) {
    return wait.ttfo_ms ? std::optional(*wait.ttfo_ms - wait.ttft_ms) : std::nullopt;
  });
  const auto tpot = median_over(waits, [](const explain::Wait& wait) { return wait.tpot_ms; });
  if (thinking) found.ttfo_ms = *found.ttft_ms + *thinking;
  if (thinking && tpot) found.total_ms = *found.ttfo_ms + ((output_tokens - 1) * *tpot);
  if (!found.total_ms)
    found.caveat = "No stored reply was streamed for long enough to give a token rate.";
  return found;
}

}  // namespace tokenpace::tokens
