#include "config/gateway_settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "base/value.h"
#include "config/setting.h"
#include "model/budget.h"
#include "model/target.h"

namespace tokenpace::config {
namespace {

double read_hedge(const Setting& table) {
  double share = 0.1;
  for (const Setting& setting : table.members({"max_spend"})) share = setting.share("0.1");
  return share;
}

std::vector<std::string> read_targets(const Setting& setting) {
  std::vector<std::string> names = setting.texts("small");
  if (names.size() > RouteSettings::most_targets)
    throw setting.error(
        fmt::format("a route can have at most {} targets.", RouteSettings::most_targets),
        "Split it in two.");
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      throw setting.error(fmt::format("targets has {} twice.", without_credentials(name)),
                          "Give each once.");
  }
  return names;
}

std::string toml_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return json_string(without_credentials(text->get()));
  std::vector<std::string> parts;
  if (const auto* list = node.as_array()) {
    for (const toml::node& item : *list) parts.push_back(toml_of(item));
    return "[" + join(parts, ", ") + "]";
  }
  if (const auto* table = node.as_table()) {
    for (const auto& [name, value] : *table)
      parts.push_back(fmt::format("{} = {}", name.str(), toml_of(value)));
    return parts.empty() ? "{}" : "{ " + join(parts, ", ") + " }";
  }
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  return fmt::format("{}", node.value_or(0.0));
}

}  // namespace

RouteSettings read_route(const Setting& table, std::span<const TechniqueTable> techniques) {
  table.placed([&] { checked_label("a route's name", table.name); });
  RouteSettings route{.origin = table.origin()};
  std::vector<std::string> known{
      "targets", "budget",    "hedge",         "regions",  "first_token_timeout", "stall_timeout",
      "timeout", "max_queue", "include_usage", "affinity", "drop_tools"};
  for (const TechniqueTable& technique : techniques) known.emplace_back(technique.name);
  const std::vector<Setting> settings = table.members(known);
  for (const Setting& setting : settings) {
    const std::string& name = setting.name;
    route.toml +=
        fmt::format("{}{} = {}", route.toml.empty() ? "" : "\n", name, toml_of(setting.node));
    if (name == "targets") {
      route.targets = read_targets(setting);
      route.origin = setting.origin();
    }
    if (name == "budget") {
      route.budget = setting.text("voice");
      setting.placed([&] { parse_request_budget(*route.budget); });
    }
    if (name == "hedge") route.hedge_spend = read_hedge(setting);
    if (name == "regions") route.regions = setting.texts("eu");
    if (name == "first_token_timeout") route.first_token_timeout = setting.time();
    if (name == "stall_timeout") route.stall_timeout = setting.time();
    if (name == "timeout") route.timeout = setting.time();
    if (name == "max_queue") route.max_queue = setting.count(0);
    if (name == "include_usage") route.include_usage = setting.flag();
    if (name == "drop_tools") route.drop_tools = setting.texts("web_search");
    if (name == "affinity") route.affinity = setting.flag();
  }
  for (const TechniqueTable& technique : techniques) {
    const auto found = std::ranges::find(settings, technique.name, &Setting::name);
    if (found != settings.end()) route.techniques.push_back(technique.read(*found));
  }
  return route;
}

KeySettings read_key(const Setting& table) {
  constexpr auto priorities = names_of(Priority{});
  table.placed([&] { checked_label("a key's name", table.name); });
  KeySettings key{.origin = table.origin()};
  for (const Setting& setting :
       table.members({"key_env", "priority", "rpm", "tpm", "max_concurrency", "max_daily_cost",
                      "max_monthly_cost", "routes", "regions", "shared_ids", "admin"})) {
    const std::string& name = setting.name;
    if (name == "key_env") key.key_env = setting.text("WEB_KEY");
    if (name == "priority")
      key.priority = *enum_named<Priority>(setting.choice({priorities.begin(), priorities.end()}));
    if (name == "rpm") key.limits.rpm = setting.count();
    if (name == "tpm") key.limits.tpm = setting.count();
    if (name == "max_concurrency") key.limits.max_concurrency = setting.count();
    if (name == "max_daily_cost") key.spend.daily_usd = setting.amount();
    if (name == "max_monthly_cost") key.spend.monthly_usd = setting.amount();
    if (name == "routes") key.routes = setting.texts("chat");
    if (name == "regions") key.regions = setting.texts("eu");
    if (name == "shared_ids") key.shared_ids = setting.texts("vs_abc123");
    if (name == "admin") key.admin = setting.flag();
  }
  if (!key.key_env.empty()) return key;
  throw table.error(fmt::format("the key {} has no key_env.", table.name),
                    R"(Add key_env = "WEB_KEY", the variable that holds it.)");
}

}  // namespace tokenpace::config
