#include "commands/serve/techniques.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tokenpace::serve {
namespace {

class Preparation {
 public:
  Preparation(const std::string& name, gateway::Setup& setup, const TargetOpener& open)
      : name_(name), setup_(setup), route_(setup.routes.at(name)), open_(open) {}

  void run() {
    config::TechniqueSettings& settings = route_.techniques;
    if (settings.complexity) prepare_complexity(*settings.complexity);
    if (settings.cascade) complete(*settings.cascade, "cascade");
    if (settings.cache && settings.cache->embedder) open_beside(*settings.cache->embedder);
    if (settings.disaggregate) prepare_prefill(settings.disaggregate->prefill);
    if (settings.output_floor) check_total();
    for (const std::string& each : route_.targets) {
      const Target& own = target(each);
      if ((settings.keep_warm || settings.batch) && own.hosted && own.provider &&
          !gateway::has_credential(own))
        throw error(
            fmt::format(
                "{} has no API key of its own, and the gateway never keeps a client's for {}.",
                each, settings.batch ? "batch" : "keep_warm"),
            "Give it an api_key_env.");
      if (settings.keep_warm && own.hosted && !own.price &&
          (settings.keep_warm->models || settings.keep_warm->prefixes > 0))
        throw error(
            fmt::format("{} has no price, so keep_warm could not hold its max_daily_cost.", each),
            "Give it a price, or keep only connections warm with models = false and prefixes = 0.");
    }
    if (settings.batch && settings.batch->via_provider &&
        std::ranges::all_of(route_.targets, [&](const std::string& each) {
          return target(each).api == Api::anthropic || target(each).api == Api::gemini;
        }))
      throw error(R"(via = "provider" needs a target with OpenAI's batch API.)",
                  R"(Use via = "spare".)");
  }

 private:
  [[nodiscard]] Error error(const std::string& cause, const std::string& fix) const {
    return {fmt::format("{}: route {}: {}", route_.origin, name_, cause), fix};
  }

  [[nodiscard]] const Target& target(const std::string& name) const {
    return std::ranges::find(setup_.targets, name, [](const auto& one) { return one.target.name; })
        ->target;
  }

  void open_beside(std::string& name) {
    name = open_(name);
    const Target& own = target(name);
    if (own.api == Api::anthropic || own.api == Api::gemini)
      throw error(name + " does not speak OpenAI's API.", "Name a target that does.");
    if (!route_.regions.empty() && std::ranges::count(route_.regions, own.region) == 0)
      throw error(fmt::format("{} would see its prompts, and is not in {}.", name,
                              join(route_.regions, " or ")),
                  fmt::format(R"(Give it region = "{}".)", route_.regions.front()));
  }

  void prepare_prefill(std::vector<std::string>& names) {
    if (names.size() > config::RouteSettings::most_targets)
      throw error("it has too many prefill targets.", "Give at most 64.");
    for (std::string& each : names) {
      open_beside(each);
      if (std::ranges::count(route_.targets, each) > 0)
        throw error(each + " is given for both prefill and decode.",
                    "The route's targets are the ones that decode.");
    }
    for (std::string each : route_.targets) open_beside(each);
  }

  void complete(config::Tiers& tiers, std::string_view table) {
    for (auto* names : {&tiers.fast, &tiers.strong}) {
      for (std::string& each : *names) {
        each = without_credentials(each);
        if (std::ranges::count(route_.targets, each) == 0)
          throw error(fmt::format("{} names {}, which is not among its targets.", table, each),
                      fmt::format("They are {}.", join(route_.targets, ", ")));
      }
    }
    if (tiers.fast.empty() && tiers.strong.empty()) {
      const auto quality = [&](const std::string& each) {
        return target(each).quality.value_or(0);
      };
      const double best = quality(std::ranges::max(route_.targets, {}, quality));
      std::ranges::copy_if(route_.targets, std::back_inserter(tiers.strong),
                           [&](const std::string& each) { return quality(each) == best; });
    }
    const auto fill = [&](std::vector<std::string>& empty, const std::vector<std::string>& other) {
      std::ranges::copy_if(route_.targets, std::back_inserter(empty), [&](const std::string& each) {
        return std::ranges::count(other, each) == 0;
      });
    };
    if (tiers.fast.empty()) fill(tiers.fast, tiers.strong);
    if (tiers.strong.empty()) fill(tiers.strong, tiers.fast);
    if (tiers.fast.empty() || tiers.strong.empty() ||
        std::ranges::find_first_of(tiers.fast, tiers.strong) != tiers.fast.end())
      throw error(
          fmt::format("{} needs a fast target and a different, strong one.", table),
          fmt::format(
              R"(Name them, as in {} = {{ fast = "small", strong = "large" }}, or give the targets a quality.)",
              table));
  }

  void prepare_complexity(config::ComplexitySettings& settings) {
    config::Tiers& tiers = settings.tiers;
    if (settings.model) {
      const auto router = std::make_shared<const gateway::complexity::Router>(
          gateway::complexity::read_router(*settings.model));
      setup_.routers[name_] = router;
      if (tiers.fast.empty() && tiers.strong.empty() &&
          std::ranges::count(route_.targets, router->strong) > 0)
        tiers.strong = {router->strong};
    }
    complete(tiers, "complexity");
  }

  void check_total() const {
    const std::vector<Clause> clauses =
        route_.budget ? parse_budget(*route_.budget).clauses : std::vector<Clause>();
    if (std::ranges::count(clauses, Metric::total, &Clause::metric) == 0)
      throw error("output_limit needs a budget with a total.",
                  R"(Add one, as in budget = "ttft=500ms,total=3s".)");
  }

  const std::string& name_;
  gateway::Setup& setup_;
  config::RouteSettings& route_;
  const TargetOpener& open_;
};

}  // namespace

void prepare_techniques(const std::string& name, gateway::Setup& setup, const TargetOpener& open) {
  Preparation(name, setup, open).run();
}

}  // namespace tokenpace::serve
