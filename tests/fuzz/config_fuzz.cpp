// The files that set the program up: the configuration, recipes, price lists and trained routers.
#include <cmath>

#include "base/placeholders.h"
#include "config/config_file.h"
#include "config/price_list.h"
#include "config/recipe.h"
#include "config/targets.h"
#include "gateway/techniques/complexity/router.h"
#include "gateway/techniques/registry.h"
#include "llm/dialect/dialect.h"
#include "model/budget.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

void check_upstream(const std::string& name, const config::TargetSettings& settings) {
  require_same(printable(name), name, "a target's name is safe to show");
  const Environment environment = [](const std::string& variable) {
    return variable.ends_with("KEY") ? std::optional<std::string>("sk-secret") : std::nullopt;
  };
  const auto target =
      unless_refused([&] { return config::make_upstream(name, settings, environment, false); });
  if (!target) return;
  const std::string body =
      llm::dialect_of(target->api).body(*target, {.messages = {{.text = "Hi"}}});
  require(is_json(body), "a configured target's request is JSON", body);
}

void check_config(std::string_view input) {
  const auto config = unless_refused([&] {
    return config::parse_config(input, "file", {true, true, gateway::technique_tables()});
  });
  if (!config) return;
  require(config::parse_config(input, "file").targets.size() == config->targets.size(),
          "every command sees the same targets");
  for (const auto& [name, settings] : config->targets) check_upstream(name, settings);
  for (const auto& [name, route] : config->routes) {
    require_same(printable(name), name, "a route's name is safe to show");
    if (route.budget) parse_request_budget(*route.budget);
    for (const auto& timeout : {route.first_token_timeout, route.stall_timeout, route.timeout})
      require(!timeout || timeout > 0s, "a timeout is above zero");
  }
}

void check_recipe(std::string_view input) {
  const auto recipe = unless_refused([&] { return config::parse_recipe(input, "file"); });
  if (!recipe) return;
  const std::set<std::string> names = config::placeholders_in(*recipe);
  require(names.contains("port") && !recipe->command.at(0).empty(), "a recipe can start an engine");
  for (const config::Recipe::Choice& setting : recipe->settings)
    require(setting.options.size() >= 2, "a setting can be varied");
  for (const std::string& word : recipe->command) {
    const std::string same = fill_placeholders(word, [&](const std::string& name) {
      require(names.contains(name), "each placeholder is listed", name);
      return "{" + name + "}";
    });
    if (!contains(word, "{{")) require_same(same, word, "filling changes only the placeholders");
  }
}

void check_prices(std::string_view input) {
  unless_refused([&] {
    const config::PriceList list(file_with("prices.json", input));
    for (const char* provider : {"", "groq", "gemini"}) {
      const auto price = list.find({.provider = provider, .model = "m"});
      if (!price) continue;
      for (const std::int64_t tokens : {1, 1'000'000'000}) {
        const double cost = highest_cost(*price, {tokens, tokens});
        require(std::isfinite(cost) && cost >= 0, "a listed price gives a finite cost");
      }
    }
    return true;
  });
}

void check_router(std::string_view input) {
  std::string most_weights;
  for (std::uint32_t i = 2; i < gateway::complexity::Router::features; ++i) most_weights += "0,";
  const std::string path = file_with("router.json", padded(input, most_weights));
  const auto router = unless_refused([&] { return gateway::complexity::read_router(path); });
  if (!router) return;
  const double hardness = router->hardness_of("Why is 17 a prime?");
  require(hardness >= 0 && hardness <= 1, "hardness is a share");
}

}  // namespace

std::vector<Check> checks() {
  return {{"config", check_config},
          {"recipe", check_recipe},
          {"prices", check_prices},
          {"router", check_router}};
}

}  // namespace tokenpace::fuzz
