#include "gateway/techniques/verify/verify.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/setting.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/proxy/call_routing.h"
#include "gateway/techniques/verify/sample.h"

namespace tokenpace::gateway::verify {
namespace {

routing::Mask paused_among(const Route& route, const CheckBoard::Pauses& pauses) {
  routing::Mask mask = 0;
  for (std::size_t i = 0; i < route.upstreams.size(); ++i)
    mask |= std::ranges::count(pauses.targets, route.upstreams[i]->target.name) > 0
                ? routing::bit(i)
                : 0;
  return mask;
}

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  const auto made = std::make_shared<Verification>();
  for (const config::Setting& setting :
       table.members({"against", "share", "floor", "grader", "judge", "max_daily_cost"})) {
    const std::string& name = setting.name;
    constexpr auto graders = names_of(Grader{});
    if (name == "against") made->reference_name = setting.text("large");
    if (name == "share") made->share = setting.share("0.02");
    if (name == "floor") made->floor = setting.share("0.8");
    if (name == "grader")
      made->grader =
          enum_named<Grader>(setting.choice({graders.begin(), graders.end()})).value_or(Grader{});
    if (name == "judge") made->judge_name = setting.text("large");
    if (name == "max_daily_cost") made->max_daily_usd = setting.amount();
  }
  table.refuse_unless(made->grader == Grader::judge, {"judge"}, R"(grader = "judge")");
  if (made->reference_name.empty())
    throw table.error("verify needs a reference.",
                      R"(Write it like verify = { against = "large", share = 0.02 }.)");
  if (made->floor == 1)
    throw table.error("verify needs a floor below 1.",
                      "Two good answers differ now and then: write it like floor = 0.8.");
  return made;
}

std::string Verification::name() const {
  return fmt::format("{:g}% verified against {}", 100 * share, reference_name);
}

void Verification::prepare(const RouteDraft& draft) {
  if (judge_name.empty()) judge_name = reference_name;
  for (std::string* each : {&reference_name, &judge_name}) {
    *each = draft.open(*each);
    draft.require_region(*each);
    draft.require_own_key(*each, "verify");
    const Target& target = draft.target(*each);
    if (operation_of(target.api) != Operation::generation)
      throw draft.error(*each + " generates no text, so it cannot verify answers.",
                        "Name a chat model.");
    if (target.hosted && !target.price)
      throw draft.error(*each + " has no price, so verify cannot keep to its max_daily_cost.",
                        "Give the target a price, which may be { input = 0, output = 0 }.");
  }
}

void Verification::attach(Route& route, ConfigSnapshot& snapshot, const Route* earlier) {
  reference = &add_side_route(route, {reference_name}, snapshot);
  judge = &add_side_route(route, {judge_name}, snapshot);
  stand_in = &add_side_route(route, {reference_name}, snapshot, SideRoute::for_clients);
  route.checks = std::make_shared<CheckBoard>(
      route.name, floor > 0 ? std::optional(floor) : std::nullopt, reference_name);
  const auto* old = technique_of<Verification>(earlier);
  cap = old != nullptr ? old->cap : std::make_shared<DailyCap>();
}

// A call that only a paused target can take still goes there.
void Verification::on_request(Worker& /*worker*/, RequestContext& context,
                              ParsedPrompt& /*prompt*/) const {
  const auto pauses = context.route->checks->pauses();
  if (!pauses) return;
  context.techniques.paused = pauses->techniques;
  routing::Mask& allowed = context.route_request.allowed;
  if (const routing::Mask left = allowed & ~paused_among(*context.route, *pauses); left != 0)
    allowed = left;
}

void Verification::on_end(const RequestOutcome& outcome, Record& record) const {
  check_if_sampled(outcome, record);
}

void heed_pauses(RequestContext& context) {
  const auto pauses = context.route->checks->pauses();
  const auto* settings = pauses ? technique_of<Verification>(context.route) : nullptr;
  if (settings == nullptr) return;
  context.techniques.cached_since = pauses->last_at;
  if ((permitted(*context.route, context.key) & ~paused_among(*context.route, *pauses)) == 0 &&
      can_move_to(*settings->stand_in, context))
    move_to(*settings->stand_in, context);
}

}  // namespace tokenpace::gateway::verify
