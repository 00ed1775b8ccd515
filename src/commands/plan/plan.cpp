#include "commands/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/units.h"
#include "commands/plan/fit.h"
#include "results/render/wording.h"

namespace tokenpace::plan {
namespace {

constexpr const char* add_a_probe = "Add --probe with one replica's address.";

bool has_hashes(const Traffic& traffic) {
  return std::ranges::any_of(traffic.requests,
                             [](const Request& each) { return !each.marks.empty(); });
}

// None, each by itself, and then all together.
std::vector<std::vector<Change>> sets_of(const std::vector<Change>& changes) {
  std::vector<std::vector<Change>> sets{{}};
  for (const Change change : changes) sets.push_back({change});
  if (changes.size() > 1) sets.push_back(changes);
  return sets;
}

std::string name_of_load(const Traffic& load) {
  if (load.conditions.route)
    return fmt::format("route {}{}, {} a second", *load.conditions.route,
                       std::ranges::any_of(load.requests, &Request::beside) ? " and others" : "",
                       format_number(load.per_second()));
  return results::describe_load(load.conditions);
}

class Planner {
 public:
  Planner(Plan& plan, const Traffic& traffic, const Recording& measured)
      : plan_(plan), traffic_(traffic), measured_(measured) {
    const Conditions& conditions = measured.loads.front().conditions;
    found_.target =
        conditions.route ? conditions.model.value_or(conditions.target) : conditions.target;
    found_.simulated = conditions.simulated;
    found_.model = fit_server(measured.loads);
  }

  TargetPlan run() && {
    if (!found_.model) {
      say(fmt::format("Fewer than {} requests to {} succeeded, which is too few to fit a model. {}",
                      fewest_to_fit, found_.target, add_a_probe));
      return without_figures();
    }
    settle_cache(*found_.model);
    Forecaster forecaster(traffic_, *found_.model, plan_.clauses);
    check(forecaster);
    if (!found_.trusted) return without_figures();
    const Question& asked = plan_.question;
    for (const std::vector<Change>& with : sets_of(asked.with)) {
      if (!plan_.clauses.empty())
        found_.sizings.push_back(
            {with, can_play(with) ? forecaster.replicas_needed({asked.scale, plan_.replicas, with})
                                  : Needed{.unknown = true}});
    }
    for (const Scenario& scenario : scenarios())
      found_.forecasts.push_back(can_play(scenario.with) ? forecaster.forecast(scenario)
                                                         : unknown(scenario));
    if (!plan_.clauses.empty()) {
      found_.headroom = forecaster.headroom({.replicas = plan_.replicas});
      found_.headroom_is_a_bound =
          found_.headroom && (*found_.headroom >= Forecaster::most_scale ||
                              forecaster.may_take_more({*found_.headroom, plan_.replicas}));
    }
    say_what_is_open(*found_.model);
    return std::move(found_);
  }

 private:
  void say(const std::string& limit) { add_once(plan_.limits, limit); }
  [[nodiscard]] bool is_own() const { return &measured_.loads.front() == &traffic_; }

  // Another server is not credited with a cache that it was never seen to have.
  void settle_cache(ServerModel& model) {
    if (is_own() || model.knows_cache) return;
    model.cache_tokens = 0;
    if (has_hashes(traffic_))
      say(
          fmt::format("{} was not measured on prompts that share a prefix, so it is taken to cache "
                      "none. Measure it with bench --trace on this run.",
                      found_.target));
  }

  // A light load says little of a heavy one, so most of all the busiest must be reproduced.
  void check(Forecaster& forecaster) {
    std::int64_t close = 0;
    std::int64_t all = 0;
    for (const Traffic& load : measured_.loads) {
      if (std::ranges::count(load.requests, true, &Request::ok) < fewest_to_fit / 2) continue;
      const Reproduction& each =
          found_.reproductions.emplace_back(forecaster.reproduce(load, name_of_load(load)));
      close += each.is_close() ? each.requests : 0;
      all += each.requests;
    }
    found_.trusted = 2 * close > all && (!is_own() || found_.reproductions.front().is_close());
    if (found_.trusted) return;
    say(
        fmt::format("The model does not reproduce what was measured on {}, so it gives no "
                    "forecast. The servers may differ from each other, have changed during the "
                    "run, or have had other clients. "
                    "Measure the load itself: tokenpace bench TARGET --trace RUN --speed {:g}.",
                    found_.target, plan_.question.scale));
  }

  bool can_play(const std::vector<Change>& with) {
    if (has_hashes(traffic_) ||
        std::ranges::all_of(with, [](Change each) { return each == Change::hedge; }))
      return true;
    say("These records do not show what their prompts share, so a cache and affinity cannot be "
        "forecast. Record the traffic through tokenpace serve.");
    return false;
  }

  [[nodiscard]] std::vector<Scenario> scenarios() const {
    std::vector counts{plan_.replicas};
    for (const std::int64_t count : plan_.question.replicas) add_once(counts, count);
    if (plan_.question.replicas.empty() && !found_.sizings.empty()) {
      const Needed& needed = found_.sizings.front().needed;
      for (const auto& count : {needed.replicas, needed.high})
        add_once(counts, count.value_or(plan_.replicas));
    }
    std::vector<Scenario> all;
    for (const std::int64_t count : counts) {
      for (const std::vector<Change>& with : sets_of(plan_.question.with))
        all.push_back({plan_.question.scale, count, with});
    }
    return all;
  }

  [[nodiscard]] Forecast unknown(const Scenario& scenario) const {
    Forecast found{.scenario = scenario, .vague = true};
    if (!plan_.clauses.empty()) found.verdict = results::Verdict::undecided;
    return found;
  }

  TargetPlan without_figures() {
    for (const Scenario& scenario : scenarios()) found_.forecasts.push_back(unknown(scenario));
    return std::move(found_);
  }

  void say_what_is_open(const ServerModel& model) {
    const bool matters = found_.headroom_is_a_bound ||
                         std::ranges::any_of(found_.forecasts,
                                             [](const Forecast& each) {
                                               return each.vague && each.total_ms.n > 0;
                                             }) ||
                         std::ranges::any_of(found_.sizings, [](const Sizing& each) {
                           return each.needed.low && !each.needed.replicas;
                         });
    if (!model.slots && matters)
      say(
          fmt::format("No request to {} was seen to wait for a slot, with up to {} at once, so how "
                      "many a replica can take is not known. {}",
                      found_.target, model.most_at_once, add_a_probe));
    if (!model.knows_first_tokens && std::ranges::any_of(traffic_.requests, &Request::stream))
      say(fmt::format(
          "Too few replies of {} were streamed to time its first token apart from the rest. {}",
          found_.target, add_a_probe));
    if (traffic_.affinity && std::ranges::count(plan_.question.with, Change::affinity) > 0)
      say("Affinity was on for this traffic, so every forecast has it. To see what it brings, "
          "record some with affinity = false.");
    for (const Clause& clause : plan_.clauses) {
      if (!Forecaster::can_judge(clause))
        say(
            fmt::format("The model has no figure for {}, so nothing can pass. Measure it with "
                        "tokenpace bench TARGET --trace RUN.",
                        clause_text(clause)));
    }
    if (traffic_.judged() < 300 &&
        std::ranges::count(found_.forecasts, results::Verdict::undecided, &Forecast::verdict) > 0)
      say("So few requests leave the slow end of each forecast wide or open. Record at least 300, "
          "and 1,500 for a limit at p99.");
  }

  Plan& plan_;
  const Traffic& traffic_;
  const Recording& measured_;
  TargetPlan found_;
};

}  // namespace

std::optional<Needed> Plan::needed() const {
  const std::vector<Sizing>& sizings = targets.front().sizings;
  return sizings.empty() ? std::nullopt : std::optional(sizings.front().needed);
}

bool Plan::can_tell() const {
  if (!targets.front().trusted) return false;
  const auto own = needed();
  return own ? own->replicas || !own->low : !first().vague;
}

Plan make_plan(Question question, const Recording& own, std::span<const Recording> versus) {
  const Traffic& traffic = own.loads.front();
  if (!question.budget) question.budget = traffic.conditions.budget;
  Plan plan{.question = std::move(question),
            .conditions = traffic.conditions,
            .requests = own.requests,
            .played = std::ssize(traffic.requests),
            .replicas = std::max<std::int64_t>(std::ssize(traffic.targets), 1),
            .per_second = traffic.per_second(),
            .users = traffic.users,
            .began_at = traffic.began_at,
            .lasted = from_ms(traffic.span_ms())};
  if (plan.question.budget) plan.clauses = parse_budget(*plan.question.budget).clauses;
  plan.targets.push_back(Planner(plan, traffic, own).run());
  for (const Recording& other : versus) plan.targets.push_back(Planner(plan, traffic, other).run());
  return plan;
}

}  // namespace tokenpace::plan
