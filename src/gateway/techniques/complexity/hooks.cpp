// Routing by complexity on a route: its settings and hooks.

#include "gateway/techniques/complexity/complexity.h"

#include <fmt/format.h>

#include <bit>
#include <filesystem>

#include "config/setting.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/routing/eligibility.h"
#include "gateway/techniques/tiers.h"

namespace tokenpace::gateway::complexity {
namespace {

struct Score {
  double hardness = 0;
  bool is_simple = false;
  std::optional<double> strong_wait_ms;  // the forecast for the tier that it did not need
};

class Complexity final : public RouteTechnique {
 public:
  explicit Complexity(const config::Setting& table) {
    for (const config::Setting& setting :
         table.members({"fast", "strong", "model", "strong_share"})) {
      tiers_.read(setting);
      if (setting.name == "model")
        router_path_ =
            std::filesystem::path(setting.path).parent_path() / setting.text("router.json");
      if (setting.name == "strong_share") strong_share_ = setting.share("0.5");
    }
    table.refuse_unless(router_path_.has_value(), {"strong_share"}, R"(model = "router.json")");
  }

  [[nodiscard]] std::string name() const override { return "complexity"; }

  void prepare(const RouteDraft& draft) override {
    if (router_path_) router_ = read_router(*router_path_);
    if (router_ && tiers_.fast_names.empty() && tiers_.strong_names.empty() &&
        std::ranges::count(draft.settings.targets, router_->strong) > 0)
      tiers_.strong_names = {router_->strong};
    tiers_.complete(draft, name());
  }

  void attach(Route& route, ConfigSnapshot& /*snapshot*/, const Route* /*earlier*/) override {
    route.answer_settings += fmt::format(" complexity {} {} {} {}", tiers_.fast, tiers_.strong,
                                         strong_share_, router_path_.value_or(""));
  }

  void on_request(Worker& worker, RequestContext& context, ParsedPrompt& prompt) const override {
    routing::RouteRequest& route_request = context.route_request;
    if (!context.is_awaited() || route_request.preferred != 0) return;
    const double hardness = hardness_of(prompt.blocks(), router_ ? &*router_ : nullptr);
    const bool hard = hardness >= 1 || (strong_share_ > 0 && hardness >= 1 - strong_share_);
    Score& score = context.state.get<Score>() = {hardness, !hard};
    context.techniques.applied.add(Technique::complexity);
    route_request.preferred = route_request.allowed & (hard ? tiers_.strong : tiers_.fast);
    if (hard) return;
    prompt.prefixes();  // the forecast depends on what a target has cached
    worker.shared_state().dispatcher.exclusively([&] {
      const double ms = routing::soonest_ms(route_request, route_request.allowed & tiers_.strong,
                                            0.5, worker.now());
      if (ms > 0) score.strong_wait_ms = ms;
    });
  }

  void on_end(const RequestOutcome& outcome, Record& record) const override {
    RequestContext& context = outcome.context;
    const Score* score = context.state.find<Score>();
    if (score == nullptr) return;
    record.complexity = score->hardness;
    const Attempt* attempt = outcome.served(record);
    if (attempt == nullptr || !score->is_simple ||
        (tiers_.fast & routing::bit(attempt->lease.index)) == 0)
      return;
    Effect effect{Technique::complexity};
    if (score->strong_wait_ms && record.ttft_ms)
      effect.saved_ms = *score->strong_wait_ms -
                        (*record.ttft_ms - to_ms(attempt->lease.at - context.request.at));
    const auto& strong = context.route->upstreams[std::countr_zero(tiers_.strong)]->target.price;
    const auto& own = attempt->upstream_request->upstream().target.price;
    const auto would = strong ? cost_of(*strong, record) : std::nullopt;
    if (would && own) effect.saved_usd = *would - cost_of(*own, record).value_or(0);
    context.techniques.effects.push_back(effect);
  }

 private:
  Tiers tiers_;
  std::optional<std::string> router_path_;
  std::optional<Router> router_;
  double strong_share_ = 0.5;
};

}  // namespace

bool found_simple(const RequestContext& context) {
  const Score* score = context.state.find<Score>();
  return score != nullptr && score->is_simple;
}

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  return std::make_shared<Complexity>(table);
}

}  // namespace tokenpace::gateway::complexity
