#include "gateway/techniques/trial/trial.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "base/units.h"
#include "config/setting.h"
#include "gateway/proxy/call_routing.h"
#include "gateway/proxy/route_technique.h"
#include "results/render/trials.h"

namespace tokenpace::gateway::trial {
namespace {

using results::Arm;

struct TrialSettings final : RouteTechnique {
  [[nodiscard]] std::string name() const override {
    return fmt::format("trial of {} on {:g}%", candidate, 100 * share);
  }

  void prepare(const RouteDraft& draft) override {
    const auto found = draft.routes.find(candidate);
    if (found == draft.routes.end() || candidate == draft.name)
      throw draft.error(
          fmt::format("trial needs another route, and there is no other called \"{}\".",
                      printable(candidate)),
          fmt::format("Add a [routes.{}] table with the settings to try.",
                      found == draft.routes.end() ? printable(candidate) : "NAME"));
    const config::RouteSettings& other = found->second;
    if (std::ranges::any_of(other.techniques, [](const auto& each) {
          return dynamic_cast<const TrialSettings*>(each.get()) != nullptr;
        }))
      throw draft.error(fmt::format("{} has a trial of its own.", candidate),
                        "Try one change at a time.");
    for (const std::string& target : other.targets) {
      if (other.regions.empty() ||
          std::ranges::count(other.regions, draft.target(target).region) > 0)
        draft.require_region(target);
      if (target != draft.settings.targets.front()) draft.require_own_key(target, "trial");
    }
    seed = hash_of(other.toml, hash_of(draft.settings.toml, hash_of(draft.name)));
    for (const auto* targets : {&draft.settings.targets, &other.targets}) {
      for (const std::string& target : *targets)
        seed = hash_of(draft.target(target).model.value_or(""), seed);
    }
    to_adopt = fmt::format("[routes.{}]\n{}", json_string(draft.name), other.toml);
  }

  void attach(Route& route, ConfigSnapshot& /*snapshot*/, const Route* earlier) override {
    const auto* old = technique_of<TrialSettings>(earlier);
    baseline = &route;
    trial = old != nullptr && old->seed == seed
                ? old->trial
                : std::make_shared<Trial>(fmt::format("{}@{:08x}", candidate, seed >> 32U),
                                          std::array{route.name, candidate},
                                          TrialState{to_adopt, tolerance});
  }

  void add(Arm arm, std::int64_t group, const RequestOutcome& outcome, Record& record) const {
    const Route& route = *outcome.context.route;
    record.trial = trial->id();
    record.trial_arm = name_of(arm);
    record.trial_group = group;
    const auto& served = outcome.answering != nullptr
                             ? route.route_targets[outcome.answering->lease.index]
                             : route.refusals;
    trial->add(arm, record, served->conditions, baseline->clauses);
  }

  std::string candidate, to_adopt;
  double share = 0.1, tolerance = 0.05;
  std::uint64_t seed = 0;  // the same in every gateway that has these two routes
  const Route* baseline = nullptr;
  std::shared_ptr<Trial> trial;
};

// Every turn repeats the first user message. A system prompt may hold the time of day.
std::uint64_t conversation_of(const RequestContext& context, std::uint64_t seed) {
  const JsonObject& body = context.body;
  std::uint64_t hash = seed + context.route_request.tenant;
  for (const JsonSpan user : {body["user"], body["safety_identifier"], body["metadata"]["user_id"]})
    hash = hash_of(user.raw(), hash);
  std::optional<std::int64_t> first;
  for (const llm::Block& block : llm::blocks_of(context.api, body)) {
    if (!block.is_users_text()) continue;
    if (block.message != first.value_or(block.message)) break;
    first = block.message;
    hash = hash_of(block.value.raw(), hash);
  }
  return hash;
}

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  const auto made = std::make_shared<TrialSettings>();
  for (const config::Setting& setting : table.members({"route", "share", "tolerance"})) {
    if (setting.name == "route") made->candidate = setting.text("chat-next");
    if (setting.name == "share") made->share = setting.share("0.1");
    if (setting.name == "tolerance") made->tolerance = setting.share("0.05");
  }
  if (made->candidate.empty())
    throw table.error("trial needs a route to try.",
                      R"(Write it like trial = { route = "chat-next", share = 0.1 }.)");
  if (made->share == 0 || made->share == 1)
    throw table.error("trial needs a share above 0 and below 1.", "Write it like share = 0.1.");
  return made;
}

TrialState Trial::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

results::TrialFinding Trial::finding_under_lock() const {
  results::TrialFinding found = log_.finding(state_.tolerance);
  found.routes = routes_;
  found.stopped = state_.stopped;
  found.stopped_elsewhere = stopped_elsewhere_;
  found.to_adopt = state_.to_adopt;
  return found;
}

results::TrialFinding Trial::finding() const {
  const std::scoped_lock lock(mutex_);
  return finding_under_lock();
}

void Trial::add(Arm arm, const Record& record, const Conditions& conditions,
                std::span<const Clause> clauses) {
  const std::scoped_lock lock(mutex_);
  log_.add(arm, record, conditions, clauses);
  const std::int64_t tried = log_.requests(Arm::candidate);
  if (stopped_ || tried < next_look_) return;
  next_look_ = tried + std::clamp<std::int64_t>(tried / 32, 1, 50);
  const results::TrialFinding found = finding_under_lock();
  if (found.verdict != results::TrialVerdict::worse) return;
  state_.stopped = fmt::format("{} Its trial stopped after {}.",
                               headline_of(found).sentences.front(), count_of(tried, "request"));
  stopped_ = true;
}

void Trial::stop_as(const TrialState& other) {
  const std::scoped_lock lock(mutex_);
  if (stopped_.exchange(true)) return;
  state_ = other;
  stopped_elsewhere_ = true;
}

Trial* trial_of(const Route& route) {
  const auto* settings = technique_of<TrialSettings>(&route);
  return settings != nullptr ? settings->trial.get() : nullptr;
}

void enrol(RequestContext& context) {
  const auto* settings = technique_of<TrialSettings>(context.route);
  if (settings == nullptr || settings->trial->stopped() ||
      context.route_request.priority == Priority::batch)
    return;
  const Route& candidate = context.snapshot().routes.find(settings->candidate)->second;
  if (!can_move_to(candidate, context)) return;
  Random draws(conversation_of(context, settings->seed));
  const Arm arm = draws.chance(settings->share) ? Arm::candidate : Arm::baseline;
  const auto group = static_cast<std::int64_t>(draws.next() % results::TrialLog::most_groups);
  context.on_record = [settings, arm, group](const RequestOutcome& outcome, Record& record) {
    if (outcome.context.route != nullptr) settings->add(arm, group, outcome, record);
  };
  if (arm == Arm::candidate) move_to(candidate, context);
  net::append_header(context.techniques.lines, "x-tokenpace-trial", name_of(arm));
}

}  // namespace tokenpace::gateway::trial
