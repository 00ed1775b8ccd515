#include "config/config_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "config/providers.h"
#include "core/json_writer.h"
#include "core/target.h"
#include "core/text_file.h"
#include "core/units.h"

namespace tokenpace {
namespace {

constexpr const char* usual_path = "tokenpace.toml";
constexpr std::size_t max_config_bytes = std::size_t{1} << 20U;

// A setting, and where it stands. Values never appear in its messages: they may be keys.
struct Setting {
  const std::string& path;
  std::string name;
  const toml::node& node;

  [[nodiscard]] std::string origin() const {
    return fmt::format("{}:{}", path, node.source().begin.line);
  }

  [[nodiscard]] Error error(std::string_view cause, std::string fix) const {
    return {fmt::format("{}: {}", origin(), cause), std::move(fix)};
  }

  [[nodiscard]] Error mistyped(std::string_view wanted, std::string_view example) const {
    return error(fmt::format("{} must be {}.", name, wanted),
                 fmt::format("Write it like {} = {}.", name, example));
  }

  [[nodiscard]] std::string text(std::string_view example) const {
    const auto value = node.value_exact<std::string>();
    if (!value || trim(*value).empty() || printable(*value) != *value) {
      throw mistyped("one line of text in quotes", fmt::format("\"{}\"", example));
    }
    return *value;
  }

  [[nodiscard]] std::string choice(const std::vector<std::string>& known) const {
    std::string value = text(known.front());
    if (std::ranges::count(known, value) > 0) return value;
    throw error(fmt::format("{} cannot be \"{}\".", name, value),
                fmt::format("{}It can be {}.", suggest(value, known), join(known, ", ")));
  }

  [[nodiscard]] std::int64_t count() const {
    const auto value = node.is_number() ? node.value<std::int64_t>() : std::nullopt;
    if (!(value > 0 && value <= 1'000'000'000'000))
      throw mistyped("a whole number above zero", "500");
    return *value;
  }

  [[nodiscard]] double amount() const {
    const auto value = node.is_number() ? node.value<double>() : std::nullopt;
    if (!(value >= 0 && value <= 1e9)) throw mistyped("a number that is not negative", "0.15");
    return *value;
  }

  // With no `known` names, any will do.
  [[nodiscard]] std::vector<Setting> members(const std::vector<std::string>& known = {}) const {
    if (!node.is_table()) throw mistyped("a table", "{ … }");
    std::vector<Setting> found;
    for (const auto& [key, value] : *node.as_table()) {
      const Setting& member = found.emplace_back(Setting{path, std::string(key.str()), value});
      if (known.empty() || std::ranges::count(known, member.name) > 0) continue;
      throw member.error(fmt::format("there is no setting \"{}\" in {}.", member.name, name),
                         fmt::format("The nearest is {}; it takes {}.", nearest(member.name, known),
                                     join(known, ", ")));
    }
    return found;
  }

  // Gives the errors of `work` this setting's place.
  void placed(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Error& inner) {
      throw error(inner.what(), inner.fix());
    }
  }
};

Price read_price(const Setting& setting) {
  Price price;
  int needed = 2;
  for (const Setting& rate : setting.members({"input", "cached", "cache_write", "output"})) {
    if (rate.name == "cached") {
      price.rates.cached = rate.amount();
    } else if (rate.name == "cache_write") {
      price.rates.cache_write = rate.amount();
    } else {
      (rate.name == "input" ? price.rates.input : price.rates.output) = rate.amount();
      --needed;
    }
  }
  if (needed > 0)
    throw setting.mistyped("given for both input and output", "{ input = 0.15, output = 0.60 }");
  return price;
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
    add_extra_body(scratch, json.str());
  });
  return json.str();
}

std::vector<std::string> provider_names() {
  std::vector<std::string> names;
  for (const Provider& provider : providers()) names.emplace_back(provider.name);
  return names;
}

void read_setting(const Setting& setting, TargetSettings& target) {
  constexpr auto apis = names_of(Api{});
  const std::string& name = setting.name;
  if (name == "url") {
    target.url = setting.text("http://127.0.0.1:8001");
    setting.placed([&] { target_from_url(*target.url); });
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
  if (name == "model") target.model = setting.text("gpt-4.1-mini");
  if (name == "api_key_env") target.api_key_env = setting.text("SMALL_KEY");
  if (name == "region") target.region = setting.text("eu");
  if (name == "max_concurrency") target.max_concurrency = setting.count();
  if (name == "rpm") target.rpm = setting.count();
  if (name == "tpm") target.tpm = setting.count();
  if (name == "quality") target.quality = setting.amount();
  if (name == "price") target.price = read_price(setting);
  if (name == "extra_body") target.extra_bodies.push_back(read_extra_body(setting));
}

TargetSettings read_target(const Setting& table) {
  table.placed([&] { checked_label("a target's name", table.name); });
  TargetSettings target{.origin = table.origin()};
  for (const Setting& setting :
       table.members({"url", "provider", "model", "api", "api_key_env", "region", "max_concurrency",
                      "rpm", "tpm", "reasoning", "headers", "extra_body", "quality", "price"})) {
    read_setting(setting, target);
  }
  if (target.url || target.provider) return target;
  throw table.error(fmt::format("the target {} has neither a url nor a provider.", table.name),
                    R"(Add url = "http://127.0.0.1:8001" or provider = "groq".)");
}

// The parser and its tables recurse on each part of a dotted name, with no limit of their own.
void check_depth(std::string_view text, const std::string& path) {
  constexpr std::int64_t most_dots = 128;
  for (std::int64_t number = 1; const std::string_view line : split(text, '\n')) {
    if (!line.starts_with('#') && std::ranges::count(line, '.') > most_dots) {
      throw Error(fmt::format("{}:{}: this line has over {} dots, which is the limit.", path,
                              number, most_dots),
                  "Nest less deeply, or spread a long value over several lines.");
    }
    ++number;
  }
}

}  // namespace

std::string checked_effort(std::string_view name, std::string_view text) {
  const std::vector<std::string> efforts{"none", "minimal", "low", "medium",
                                         "high", "xhigh",   "max"};
  if (std::ranges::count(efforts, text) > 0) return std::string(text);
  throw Error(fmt::format("{} cannot be \"{}\".", name, text),
              fmt::format("{}The efforts are {}.", suggest(text, efforts), join(efforts, ", ")));
}

Config parse_config(std::string_view text, const std::string& path) {
  check_depth(text, path);
  toml::table root;
  try {
    root = toml::parse(text);
  } catch (const toml::parse_error& error) {
    // What follows "saw" is the file's own text.
    const std::string_view cause = error.description().substr(0, error.description().find(", saw"));
    throw Error(
        fmt::format("{}:{}: this is not TOML: {}.", path, error.source().begin.line, lower(cause)),
        "Put text in double quotes, and give each setting once.");
  }
  Config config;
  // Routes and keys are the gateway's, so one file can serve every command.
  for (const Setting& section :
       Setting{path, "the file", root}.members({"targets", "routes", "keys"})) {
    if (section.name != "targets") continue;
    for (const Setting& target : section.members())
      config.targets[target.name] = read_target(target);
  }
  return config;
}

Config load_config(const std::optional<std::string>& path) {
  if (std::error_code error; !path && !std::filesystem::exists(usual_path, error)) return {};
  const std::string name = path.value_or(usual_path);
  return parse_config(read_text_file(name, max_config_bytes), name);
}

}  // namespace tokenpace
