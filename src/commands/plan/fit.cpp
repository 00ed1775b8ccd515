#include "commands/plan/fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "base/lists.h"
#include "commands/plan/calibration.h"
#include "commands/plan/replica.h"
#include "commands/plan/timelines.h"
#include "stats/least_squares.h"
#include "stats/moments.h"

namespace tokenpace::plan {
namespace {

using stats::Observation;
using Visits = std::vector<const Visit*>;

constexpr double shortest_ms = 0.01;

// For each request, what a cache of that size at each target would have held of it.
std::vector<double> held_by_caches(const Traffic& traffic, double tokens) {
  std::vector<PrefixCache> caches;
  caches.reserve(traffic.targets.size());
  for (std::size_t i = 0; i < traffic.targets.size(); ++i) caches.emplace_back(tokens);
  return map_to_vector(traffic.requests, [&](const Request& request) {
    const std::vector<routing::PrefixMark> marks(request.marks.begin(), request.marks.end());
    return request.reached_target ? caches[request.target].use(marks) : 0;
  });
}

// The largest that holds no more than the servers said they had. Nothing where they did not say.
std::optional<double> reported_cache_size(const Traffic& traffic) {
  const auto sum_where_reported = [&](const std::vector<double>& tokens) {
    double sum = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i)
      sum += traffic.requests[i].cached && traffic.requests[i].reached_target ? tokens[i] : 0;
    return sum;
  };
  const double all = sum_where_reported(map_to_vector(traffic.requests, &Request::input));
  const double reported = sum_where_reported(
      map_to_vector(traffic.requests, [](const Request& each) { return each.cached.value_or(0); }));
  const auto holds_more = [&](double size) {
    return sum_where_reported(held_by_caches(traffic, size)) > reported + (0.02 * all);
  };
  if (all == 0) return std::nullopt;
  if (!holds_more(never)) return never;
  double fits = 16;
  double too_large = all;
  while (too_large > 1.3 * fits) {
    const double middle = std::sqrt(fits * too_large);
    (holds_more(middle) ? too_large : fits) = middle;
  }
  return reported > 0.01 * all ? fits : 0;
}

// With `cache_tokens` for the requests whose servers did not say what they had cached.
std::vector<Timeline> timelines_of(std::span<const Traffic> measured, double cache_tokens) {
  std::map<std::string, Timeline> by_target;
  for (const Traffic& traffic : measured) {
    const std::vector<double> held = held_by_caches(traffic, cache_tokens);
    const std::int64_t users = traffic.targets.size() == 1 ? traffic.users.value_or(0) : 0;
    for (std::size_t i = 0; i < held.size(); ++i) {
      const Request& request = traffic.requests[i];
      if (!request.reached_target) continue;
      const double began = to_ms(traffic.began_at - measured.front().began_at) + request.at_ms;
      const bool streamed = request.stream && request.ttft_ms;
      by_target[traffic.targets[request.target]].push_back(
          {.arrived = began + request.sent_ms,
           .first_token = began + (streamed ? *request.ttft_ms : request.ended_ms),
           .ended = began + request.ended_ms,
           .input = request.input,
           .fresh = std::max(request.input - request.cached.value_or(held[i]), 1.0),
           .output = request.output,
           .streamed = streamed,
           .timed = request.ok,
           .load = static_cast<std::size_t>(&traffic - measured.data()),
           .users = std::cmp_greater_equal(i, users) ? users : 0});
    }
  }
  std::vector<Timeline> timelines;
  for (auto& [target, timeline] : by_target) {
    std::ranges::sort(timeline, {}, &Visit::arrived);
    timelines.push_back(std::move(timeline));
  }
  return timelines;
}

class Fitter {
 public:
  explicit Fitter(std::vector<Timeline> timelines) : timelines_(std::move(timelines)) {
    const Visits streams =
        visits_where([](const Visit& each) { return each.timed && each.streamed; });
    model_.knows_first_tokens = std::ssize(streams) >= fewest_to_fit;
    fitted_ = model_.knows_first_tokens
                  ? streams
                  : visits_where([](const Visit& each) { return each.timed && !each.streamed; });
    model_.requests = std::ssize(fitted_);
    stats::Moments fresh;
    for (const Visit* visit : fitted_) fresh.add(visit->fresh);
    model_.usual_prompt = fresh.mean;
    model_.knows_prefill = std::sqrt(fresh.variance()) > std::max(0.1 * fresh.mean, 10.0);
    longest_varies_ = model_.knows_prefill && std::ssize(fitted_) >= 4 * fewest_to_fit;
  }

  [[nodiscard]] bool has_enough() const { return model_.requests >= fewest_to_fit; }

  // Returns how badly the best number fits.
  double find_slots() {
    std::int64_t seen = 1;
    for (const Timeline& timeline : timelines_) {
      seen = std::max(seen, most_generating(timeline));
      model_.most_tokens_held = std::max(model_.most_tokens_held, most_tokens_held(timeline));
      model_.most_at_once = std::max(model_.most_at_once, most_open(timeline));
    }
    model_.most_generating = model_.knows_first_tokens ? seen : model_.most_at_once;
    model_.often_generating = often_generating(timelines_);
    least_slots_ = seen;
    const double unlimited = loss_with(INT64_MAX);
    const std::int64_t most =
        std::min(model_.most_at_once - 1, model_.knows_first_tokens ? (2 * seen) + 4 : INT64_MAX);
    std::map<std::int64_t, double> losses;
    const auto step = [](std::int64_t slots) { return std::max<std::int64_t>(slots / 8, 1); };
    const auto attempt = [&](std::int64_t slots) {
      if (slots >= least_slots_ && slots <= most && !losses.contains(slots))
        losses[slots] = loss_with(slots);
    };
    const auto best = [&] {
      return *std::ranges::min_element(losses, {}, [](const auto& each) { return each.second; });
    };
    for (std::int64_t slots = least_slots_; slots <= most; slots += step(slots)) attempt(slots);
    if (!losses.empty()) {
      const std::int64_t near = best().first;
      for (std::int64_t slots = near - step(near) + 1; slots < near + step(near); ++slots)
        attempt(slots);
      // It must explain several requests that were far slower than the rest.
      if (best().second < unlimited - 2 - (unlimited / 30)) model_.slots = best().first;
    }
    least_slots_ = 0;
    return loss_with(model_.slots.value_or(INT64_MAX));
  }

  ServerModel finish() && {
    model_.knows_first_tokens ? fit_streams() : fit_whole_replies();
    stats::Moments wait;
    stats::Moments pace;
    for (const ServerModel::Noise& each : model_.noise) {
      wait.add(each.wait);
      pace.add(each.pace);
    }
    model_.speed_error =
        std::sqrt(std::max(wait.variance() / std::min(wait.n, static_cast<double>(waits_fitted_)),
                           pace.variance() / pace.n));
    return calibrated(model_, timelines_);
  }

 private:
  [[nodiscard]] Visits visits_where(auto holds) const {
    Visits found;
    for (const Timeline& timeline : timelines_) {
      for (const Visit& visit : timeline) {
        if (holds(visit)) found.push_back(&visit);
      }
    }
    return found;
  }

  // Where all prompts are of one length, their whole wait is put down to prefill.
  [[nodiscard]] Observation wait_of(const Visit& visit) const {
    const double context = visit.input - (visit.fresh / 2);
    return {{model_.knows_prefill ? 1.0 : 0, visit.fresh,
             longest_varies_ ? visit.fresh * context : 0, visit.others_at_first, visit.fresh_ahead},
            std::max(visit.first_token - visit.admitted, shortest_ms)};
  }
  [[nodiscard]] Observation generation_of(const Visit& visit) const {
    const double tokens = visit.output - 1;
    return {{tokens, tokens * std::pow(visit.others_meanwhile, model_.batch_exponent),
             visit.fresh_meanwhile},
            std::max(visit.ended - visit.first_token, shortest_ms)};
  }
  [[nodiscard]] Observation whole_of(const Visit& visit) const {
    Observation whole = generation_of(visit);
    whole.terms.insert(whole.terms.end(), {1, model_.knows_prefill ? visit.fresh : 0});
    whole.value = std::max(visit.ended - visit.admitted, shortest_ms);
    return whole;
  }
  [[nodiscard]] std::vector<Observation> observed(const Visits& visits,
                                                  Observation (Fitter::*of)(const Visit&)
                                                      const) const {
    return map_to_vector(visits, [&](const Visit* visit) { return (this->*of)(*visit); });
  }

  double loss_with(std::int64_t slots) {
    for (Timeline& timeline : timelines_) admit(timeline, slots);
    const std::vector<Observation> all =
        observed(fitted_, model_.knows_first_tokens ? &Fitter::wait_of : &Fitter::whole_of);
    const std::vector<double> fit = stats::fit_non_negative(all);
    double loss = 0;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (fitted_[i]->open_on_arrival < static_cast<double>(least_slots_)) continue;
      const double queued = fitted_[i]->admitted - fitted_[i]->arrived;
      loss += std::min(std::abs(std::log((queued + stats::predicted(fit, all[i]) + shortest_ms) /
                                         (queued + all[i].value))),
                       2.0);
    }
    return loss;
  }

  // It also chooses how the time for a token grows with the batch. Returns the fit and each ratio
  // to it.
  std::pair<std::vector<double>, std::vector<double>> fit_pace(
      const Visits& visits, Observation (Fitter::*of)(const Visit&) const) {
    std::pair<std::vector<double>, std::vector<double>> best{{0, 0, 0}, {1}};
    double best_exponent = 1;
    double least = never;
    for (const double exponent : {1.0, 0.5, 0.75, 1.5}) {
      model_.batch_exponent = exponent;
      const std::vector<Observation> all = observed(visits, of);
      const std::vector<double> fit = stats::fit_non_negative(all);
      const std::vector<double> ratios = map_to_vector(all, [&](const Observation& each) {
        return each.value / std::max(stats::predicted(fit, each), shortest_ms);
      });
      double loss = 0;
      for (const double ratio : ratios) loss += std::abs(std::log(ratio));
      if (all.empty() || loss > 0.95 * least) continue;
      best = {fit, ratios};
      best_exponent = exponent;
      least = loss;
    }
    model_.batch_exponent = best_exponent;
    model_.token_ms = best.first[0];
    model_.token_ms_per_other = best.first[1];
    return best;
  }

  void fit_streams() {
    constexpr double times_for_a_stall = 3;
    Visits replies = fitted_;
    std::erase_if(replies, [](const Visit* visit) { return visit->output < 2; });
    const auto [pace, paces] = fit_pace(replies, &Fitter::generation_of);

    Visits waits = fitted_;
    std::vector<double> fit = stats::fit_non_negative(observed(waits, &Fitter::wait_of));
    Visits alone = fitted_;
    std::erase_if(alone, [](const Visit* visit) { return !visit->prefilled_alone; });
    const std::vector<double> own = std::ssize(alone) >= fewest_to_fit
                                        ? stats::fit_non_negative(observed(alone, &Fitter::wait_of))
                                        : fit;
    stats::Moments context;
    for (const Visit* visit : fitted_) context.add(visit->input - (visit->fresh / 2));
    const double per_token_ms = std::max(own[1] + (own[2] * context.mean), 1e-9);
    if (pace[2] > 0.3 * per_token_ms || fit[4] > 0.5 * per_token_ms) {
      model_.prefill = Prefill::in_turn;
      model_.prefill_blocks = std::min(pace[2] / per_token_ms, 1.0);
      if (std::ssize(alone) >= fewest_to_fit) waits = alone;
      fit = own;
    }
    model_.fixed_ms = fit[0];
    model_.prefill_ms = fit[1];
    model_.prefill_ms_per_context = fit[2];
    model_.fixed_ms_per_other = fit[3];

    // Stalls that spare an idle server are a queue, which more replicas would mend.
    const auto stalled_share = [&](const Visits& visits) {
      const auto stalls = std::ranges::count_if(visits, [&](const Visit* visit) {
        return wait_of(*visit).value > times_for_a_stall * stats::predicted(fit, wait_of(*visit));
      });
      return static_cast<double>(stalls) / static_cast<double>(visits.size());
    };
    Visits idle = waits;
    std::erase_if(idle, [](const Visit* visit) { return visit->open_on_arrival > 0; });
    if (idle.size() >= 100 && stalled_share(waits) > 0.02 + (2 * stalled_share(idle))) waits = idle;
    waits_fitted_ = waits.size();
    model_.noise.resize(std::max(waits.size(), paces.size()));
    for (std::size_t i = 0; ServerModel::Noise & noise : model_.noise) {
      const Observation wait = wait_of(*waits[i % waits.size()]);
      const double usual_ms = std::max(stats::predicted(fit, wait), shortest_ms);
      const bool stalled = wait.value > times_for_a_stall * usual_ms;
      noise = {stalled ? 1 : wait.value / usual_ms, paces[i++ % paces.size()],
               stalled ? wait.value - usual_ms : 0};
    }
  }

  void fit_whole_replies() {
    const auto [fit, ratios] = fit_pace(fitted_, &Fitter::whole_of);
    model_.fixed_ms = fit[3];
    model_.prefill_ms = fit[4];
    if (fit[4] > 0 && fit[2] > 0.3 * fit[4]) {
      model_.prefill = Prefill::in_turn;
      model_.prefill_blocks = std::min(fit[2] / fit[4], 1.0);
    }
    waits_fitted_ = ratios.size();
    model_.noise =
        map_to_vector(ratios, [](double ratio) { return ServerModel::Noise{ratio, ratio}; });
  }

  std::vector<Timeline> timelines_;
  Visits fitted_;
  ServerModel model_;
  bool longest_varies_ = false;
  std::int64_t least_slots_ = 0;  // a request that met fewer says nothing of their number
  std::size_t waits_fitted_ = 1;
};

std::optional<std::array<double, 3>> prices_in(std::span<const Traffic> measured) {
  std::vector<Observation> costs;
  bool any_priced = false;
  bool any_cached = false;
  for (const Traffic& traffic : measured) {
    for (const Request& request : traffic.requests) {
      if (!request.ok || !request.reached_target || !request.cost_usd) continue;
      const double cached = request.cached.value_or(0);
      any_priced = true;
      any_cached = any_cached || cached > 0;
      if (*request.cost_usd > 0)
        costs.push_back({{request.input - cached, cached, request.output}, *request.cost_usd});
    }
  }
  if (costs.empty()) return any_priced ? std::optional(std::array<double, 3>{}) : std::nullopt;
  const std::vector<double> fit = stats::fit_non_negative(costs);
  return std::array{fit[0], any_cached ? fit[1] : fit[0], fit[2]};
}

}  // namespace

std::optional<ServerModel> fit_server(std::span<const Traffic> measured) {
  const Traffic& first = measured.front();
  const std::vector<double> shareable = held_by_caches(first, never);
  double unshared = 0;
  double all = 0;
  for (std::size_t i = 0; i < shareable.size(); ++i) {
    unshared += first.requests[i].input - shareable[i];
    all += first.requests[i].input;
  }
  const bool shares = unshared < 0.95 * all;
  // A server that does not say what it cached may still be seen to be quicker for it.
  const std::optional<double> reported = shares ? reported_cache_size(first) : never;
  std::optional<Fitter> best;
  double best_size = 0;
  double least = never;
  for (const double size : reported ? std::set{*reported} : std::set{0.0, never}) {
    Fitter fitter(timelines_of(measured, size));
    if (!fitter.has_enough()) return std::nullopt;
    const double loss = fitter.find_slots();
    if (loss > 0.9 * least) continue;
    least = loss;
    best.emplace(std::move(fitter));
    best_size = size;
  }
  if (!best) return std::nullopt;
  ServerModel model = std::move(*best).finish();
  model.cache_tokens = best_size;
  model.knows_cache = shares;
  model.usd_per_token = prices_in(measured);
  return model;
}

}  // namespace tokenpace::plan
