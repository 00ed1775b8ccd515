#include "config/config_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/json_writer.h"
#include "base/text_file.h"
#include "base/units.h"
#include "config/providers.h"
#include "config/realtime_targets.h"
#include "config/setting.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/http_service/http_service.h"

namespace tokenpace::config {
namespace {

constexpr const char* usual_path = "tokenpace.toml";
constexpr std::size_t max_config_bytes = std::size_t{1} << 20U;

Price read_price(const Setting& setting) {
  std::map<std::string, double> amounts;
  for (const Setting& rate : setting.members(price_names())) amounts[rate.name] = rate.amount();
  if (auto price = price_from(amounts)) return *price;
  throw setting.mistyped("given for both input and output", "{ input = 0.15, output = 0.60 }");
}

std::string read_service_body(const Setting& setting) {
  if (!setting.node.is_table() && !setting.node.is_string())
    throw setting.mistyped("text or a table", R"('{"query": {text}}')");
  std::ostringstream json;
  if (const toml::table* table = setting.node.as_table()) json << toml::json_formatter(*table);
  return setting.node.value_or(json.str());
}

void read_call_setting(const Setting& setting, TargetSettings& target) {
  const std::string& name = setting.name;
  if (name == "voice") target.voice = setting.text("alloy");
  if (name == "turn_detection") target.turn_detection = setting.choice(turn_detections());
  if (name == "system") target.system = setting.text("Answer briefly.");
  if (name == "turn_silence") {
    const std::string silence = setting.text("300ms");
    setting.placed([&] { target.turn_silence_ms = parse_turn_silence_ms(name, silence); });
  }
  if (name == "sample_rate")
    target.sample_rate = static_cast<int>(setting.count_between(8'000, 192'000));
  if (name == "method") target.method = setting.choice({"GET", "POST", "PUT", "PATCH"});
  if (name == "body") target.body = read_service_body(setting);
  if (name == "output") target.output = setting.text("/result/*/text");
}

std::string read_extra_body(const Setting& setting) {
  std::ostringstream json;
  if (const toml::table* table = setting.node.as_table()) {
    json << toml::json_formatter(*table);
  } else {
    json << setting.node.value_or(std::string());
  }
  setting.placed([&] {
    Target scratch;
    llm::add_extra_body(scratch, json.str());
  });
  return json.str();
}

std::vector<std::string> provider_names() {
  std::vector<std::string> names;
  for (const Provider& provider : providers()) names.emplace_back(provider.name);
  return names;
}

std::vector<std::string> read_command(const Setting& setting) {
  if (setting.node.is_array()) return setting.texts("gcloud");
  throw setting.mistyped("a list of words, since no shell reads it",
                         R"(["gcloud", "auth", "print-access-token"])");
}

void check_key_command(const Setting& table, const TargetSettings& target) {
  const bool has_command = !target.api_key_command.empty();
  table.refuse_unless(has_command, {"api_key_refresh"}, "an api_key_command");
  if (!has_command) return;
  if (target.api_key_env)
    throw table.error("api_key_env and api_key_command do not go together.", "Give one of them.");
  if (target.api_key_refresh && *target.api_key_refresh < 1s)
    throw table.error("api_key_refresh is under a second.", R"(Write it like "10m".)");
  // The demo calls these, and nobody expects it to run what a file in the folder says.
  if (table.name.starts_with("sim/"))
    throw table.error("a simulated target takes no api_key_command.", "Leave it out.");
}

void read_setting(const Setting& setting, TargetSettings& target) {
  constexpr auto apis = names_of(Api{});
  const std::string& name = setting.name;
  if (name == "url") {
    target.url = setting.text("http://127.0.0.1:8001");
    setting.placed(
        [&] { target_from_any_url(llm::http_service::with_escaped_placeholders(*target.url)); });
  }
  if (name == "reasoning") {
    const std::string effort = setting.text("low");
    setting.placed([&] { target.reasoning = checked_effort(name, effort); });
  }
  if (name == "headers") {
    for (const Setting& header : setting.members()) {
      target.headers.push_back(header.name + ": " + header.text("search"));
      header.placed([&] {
        Target scratch;
        add_header(scratch, target.headers.back());
      });
    }
  }
  if (name == "provider") target.provider = setting.choice(provider_names());
  if (name == "api") target.api = enum_named<Api>(setting.choice({apis.begin(), apis.end()}));
  if (name == "only_api") target.only_api = setting.flag();
  if (name == "model") target.model = setting.text("gpt-4.1-mini");
  if (name == "api_key_env") target.api_key_env = setting.text("SMALL_KEY");
  if (name == "api_key_command") target.api_key_command = read_command(setting);
  if (name == "api_key_refresh") target.api_key_refresh = setting.time();
  if (name == "project") target.project = setting.text("my-project");
  if (name == "region") target.region = setting.text("eu");
  if (name == "max_concurrency") target.max_concurrency = setting.count();
  if (name == "reserve") target.reserve = setting.count(0);
  if (name == "rpm") target.rpm = setting.count();
  if (name == "tpm") target.tpm = setting.count();
  if (name == "quality") target.quality = setting.amount();
  if (name == "price") target.price = read_price(setting);
  if (name == "extra_body") target.extra_bodies.push_back(read_extra_body(setting));
}

TargetSettings read_target(const Setting& table) {
  table.placed([&] { checked_label("a target's name", table.name); });
  TargetSettings target{.origin = table.origin()};
  for (const Setting& setting : table.members({"url",
                                               "provider",
                                               "model",
                                               "api",
                                               "only_api",
                                               "api_key_env",
                                               "api_key_command",
                                               "api_key_refresh",
                                               "project",
                                               "region",
                                               "max_concurrency",
                                               "reserve",
                                               "rpm",
                                               "tpm",
                                               "reasoning",
                                               "headers",
                                               "extra_body",
                                               "quality",
                                               "price",
                                               "voice",
                                               "turn_detection",
                                               "turn_silence",
                                               "system",
                                               "sample_rate",
                                               "method",
                                               "body",
                                               "output"})) {
    read_setting(setting, target);
    read_call_setting(setting, target);
  }
  table.refuse_unless(target.api == Api::http, {"method", "body", "output"}, R"(api = "http")");
  check_key_command(table, target);
  if (target.reserve && !(target.reserve < target.max_concurrency)) {
    throw table.error(
        fmt::format("the reserve of {} is not under its max_concurrency.", table.name),
        "Give both, as in max_concurrency = 8 and reserve = 2.");
  }
  if (target.url || target.provider) return target;
  throw table.error(fmt::format("the target {} has neither a url nor a provider.", table.name),
                    R"(Add url = "http://127.0.0.1:8001" or provider = "groq".)");
}

}  // namespace

std::string checked_effort(std::string_view name, std::string_view text) {
  const std::vector<std::string> efforts{"none", "minimal", "low", "medium",
                                         "high", "xhigh",   "max"};
  if (std::ranges::count(efforts, text) > 0) return std::string(text);
  throw Error(fmt::format("{} cannot be \"{}\".", name, text),
              fmt::format("{}The efforts are {}.", suggest(text, efforts), join(efforts, ", ")));
}

Config parse_config(std::string_view text, const std::string& path, const Sections& sections) {
  const toml::table root = parse_toml(text, path);
  Config config;
  for (const Setting& section :
       Setting{path, "the file", root}.members({"targets", "pipelines", "routes", "keys"})) {
    if ((section.name == "keys" && !sections.keys) ||
        (section.name == "routes" && !sections.routes))
      continue;
    for (const Setting& table : section.members()) {
      if (section.name == "targets") config.targets[table.name] = read_target(table);
      if (section.name == "pipelines") config.pipelines[table.name] = read_pipeline(table);
      if (section.name == "routes")
        config.routes[table.name] = read_route(table, sections.techniques);
      if (section.name == "keys") config.keys[table.name] = read_key(table);
    }
  }
  check_pipelines(config);
  return config;
}

Config load_config(const std::optional<std::string>& path, const Sections& sections) {
  if (std::error_code error; !path && !std::filesystem::exists(usual_path, error)) return {};
  const std::string name = path.value_or(usual_path);
  return parse_config(read_text_file(name, max_config_bytes), name, sections);
}

}  // namespace tokenpace::config
