#include "config/recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/placeholders.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/value.h"
#include "config/setting.h"

namespace tokenpace::config {
namespace {

constexpr std::size_t most_options = 64;

std::vector<Setting> in_file_order(const Setting& table) {
  const std::vector<Setting> members = table.members();
  std::map<toml::source_position, const Setting*> places;
  for (const Setting& member : members) places[member.node.source().begin] = &member;
  std::vector<Setting> ordered;
  ordered.reserve(places.size());
  for (const auto& [place, member] : places) ordered.push_back(*member);
  return ordered;
}

std::string word_of(const Setting& setting) {
  const toml::node& node = setting.node;
  if (const auto whole = node.value_exact<std::int64_t>()) return std::to_string(*whole);
  if (const auto number = node.value_exact<double>()) return fmt::format("{}", *number);
  if (const auto truth = node.value_exact<bool>()) return *truth ? "true" : "false";
  const auto text = node.value_exact<std::string>();
  if (text && printable(*text) == *text) return *text;
  throw setting.error(
      fmt::format("{} holds something that is neither a number nor one line of text.",
                  setting.name),
      R"(Write a Windows path or JSON in single quotes, as in '{"a":1}'.)");
}

Words words_of(const Setting& setting) {
  const toml::array* list = setting.node.as_array();
  if (list == nullptr) {
    throw setting.mistyped("a list with one word in each item, since no shell splits it",
                           R"(["--threads", "4"])");
  }
  Words words;
  for (const toml::node& item : *list) words.push_back(word_of({setting.path, setting.name, item}));
  return words;
}

Words command_of(const Setting& setting) {
  Words words = words_of(setting);
  if (!words.empty() && !words.front().empty()) return words;
  throw setting.mistyped("a program and its arguments", R"(["llama-server", "--help"])");
}

NamedTexts named_texts(const Setting& table) {
  NamedTexts texts;
  for (const Setting& member : table.members()) {
    if (member.name.empty() || contains(member.name, "=") || printable(member.name) != member.name)
      throw member.error(fmt::format("a name in {} is not a plain one.", table.name), "Rename it.");
    texts[member.name] = word_of(member);
  }
  return texts;
}

Recipe::Option read_option(const Setting& entry) {
  Recipe::Option option{.name = entry.name};
  const bool is_table = entry.node.is_table();
  if (!is_table) option.args = words_of(entry);
  for (const Setting& member : is_table ? entry.members({"args", "older", "env", "value", "make"})
                                        : std::vector<Setting>()) {
    if (member.name == "args") option.args = words_of(member);
    if (member.name == "older") option.older = words_of(member);
    if (member.name == "env") option.env = named_texts(member);
    if (member.name == "value") option.value = word_of(member);
    if (member.name == "make") option.make = command_of(member);
  }
  const bool writes = placeholders_in(Recipe::Option{.make = option.make}).contains("file");
  if (option.make.empty() ? placeholders_in(option).contains("file") : !writes) {
    throw entry.error(fmt::format("{} needs a make command that writes {{file}}.", entry.name),
                      R"(Write it like make = ["llama-quantize", "{model}", "{file}", "Q4_0"].)");
  }
  return option;
}

Recipe::Choice read_choice(const Setting& entry) {
  if (!is_placeholder_name(entry.name) || entry.name == "port" || entry.name == "file") {
    throw entry.error(fmt::format("a setting cannot be called \"{}\".", printable(entry.name)),
                      "Use letters, digits and underscores; port and file are taken.");
  }
  Recipe::Choice choice{.name = entry.name};
  if (entry.node.is_table()) {
    for (const Setting& option : in_file_order(entry))
      choice.options.push_back(read_option(option));
  } else if (entry.node.is_array()) {
    for (const std::string& word : words_of(entry))
      choice.options.push_back({.name = word, .value = word});
  }
  if (choice.options.size() < 2 || choice.options.size() > most_options)
    throw entry.mistyped("a list or a table of 2 to 64 options, the default first", "[4, 1, 8]");
  for (const Recipe::Option& option : choice.options) {
    if (!option.name.empty() && printable(option.name) == option.name &&
        std::ranges::count(choice.options, option.name, &Recipe::Option::name) == 1)
      continue;
    throw entry.error(fmt::format("an option of {} is blank, or given twice.", entry.name),
                      "Give each a plain name of its own.");
  }
  return choice;
}

void read_ready(const Setting& table, Recipe& recipe) {
  for (const Setting& member : table.members({"path", "log", "timeout"})) {
    if (member.name == "log") recipe.ready_log = member.text("listening");
    if (member.name == "timeout") recipe.start_timeout = member.time();
    if (member.name != "path") continue;
    recipe.ready_path = member.text("/health");
    if (!recipe.ready_path->starts_with('/') || contains(*recipe.ready_path, " "))
      throw member.mistyped("a path on the engine's own port", "\"/health\"");
  }
}

void read_member(const Setting& member, Recipe& recipe) {
  const std::string& name = member.name;
  if (name == "command") recipe.command = command_of(member);
  if (name == "help") recipe.help = command_of(member);
  if (name == "env") recipe.env = named_texts(member);
  if (name == "values") recipe.values = named_texts(member);
  if (name == "files") recipe.files = words_of(member);
  if (name == "model") recipe.model = member.text("{model}");
  if (name == "ready") read_ready(member, recipe);
  if (name == "api") {
    constexpr auto apis = names_of(Api{});
    recipe.api = enum_named<Api>(member.choice({apis.begin(), apis.end()}));
  }
  if (name != "vary") return;
  for (const Setting& entry : in_file_order(member)) recipe.settings.push_back(read_choice(entry));
}

void mark_lossy(const Setting& list, Recipe& recipe) {
  const Words lossy = words_of(list);
  Words known;
  for (Recipe::Choice& setting : recipe.settings) {
    setting.lossy = std::ranges::count(lossy, setting.name) > 0;
    known.push_back(setting.name);
  }
  for (const std::string& name : lossy) {
    if (std::ranges::count(known, name) > 0) continue;
    throw list.error(fmt::format("lossy names \"{}\", which is not in vary.", name),
                     suggest(name, known) + "Name only settings that are varied.");
  }
}

// A value that is never used would make every variant the same, under different names.
void check_use(const Setting& entry, const Recipe::Choice& setting, const Recipe& recipe) {
  const bool used = placeholders_in(recipe).contains(setting.name);
  for (const Recipe::Option& option : setting.options) {
    if (option.value && !used) {
      throw entry.error(fmt::format("nothing uses the value of {}.", setting.name),
                        fmt::format("Put \"{{{}}}\" in the command.", setting.name));
    }
    if (used && !option.value) {
      throw entry.error(fmt::format("{} has no value for {{{}}}.", option.name, setting.name),
                        fmt::format("Write it like {} = {{ value = \"…\" }}.", option.name));
    }
    for (const std::string& name :
         placeholders_in(Recipe::Option{.value = option.value, .make = option.make})) {
      if (std::ranges::count(recipe.settings, name, &Recipe::Choice::name) == 0) continue;
      throw entry.error(
          fmt::format("a value or a make command cannot use the setting {{{}}}.", name),
          "Give the setting, or the value that it is made from, another name.");
    }
  }
}

void add_all(const Words& words, const NamedTexts& env, std::set<std::string>& names) {
  for (const std::string& word : words) add_placeholders(word, names);
  for (const auto& [variable, text] : env) add_placeholders(text, names);
}

}  // namespace

std::set<std::string> placeholders_in(const Recipe::Option& option) {
  std::set<std::string> names;
  add_all(option.args, option.env, names);
  add_all(option.older, {}, names);
  add_all(option.make, {}, names);
  add_placeholders(option.value.value_or(""), names);
  return names;
}

std::set<std::string> placeholders_in_command(const Recipe& recipe) {
  std::set<std::string> names;
  add_all(recipe.command, recipe.env, names);
  add_all(recipe.help, {}, names);
  add_placeholders(recipe.model.value_or(""), names);
  return names;
}

std::set<std::string> placeholders_in(const Recipe& recipe) {
  std::set<std::string> names = placeholders_in_command(recipe);
  for (const Recipe::Choice& setting : recipe.settings) {
    for (const Recipe::Option& option : setting.options) names.merge(placeholders_in(option));
  }
  return names;
}

std::string recipe_text(const std::string& name_or_path) {
  constexpr std::size_t most_bytes = std::size_t{1} << 20U;
  Words names;
  for (const auto& [name, text] : built_in_recipes()) {
    if (equals_ignoring_case(name, name_or_path)) return std::string(text);
    names.push_back(name);
  }
  if (std::error_code error; std::filesystem::exists(name_or_path, error) || error)
    return read_text_file(name_or_path, most_bytes);
  throw Error(
      fmt::format("\"{}\" is neither a file nor a built-in recipe.", name_or_path),
      fmt::format("{}Those built in are {}.", suggest(name_or_path, names), join(names, ", ")));
}

Recipe parse_recipe(std::string_view text, const std::string& path) {
  const toml::table root = parse_toml(text, path);
  const std::vector<Setting> members = Setting{path, "a recipe", root}.members(
      {"command", "ready", "vary", "help", "env", "values", "files", "lossy", "api", "model"});
  Recipe recipe;
  for (const Setting& member : members) read_member(member, recipe);
  if (recipe.command.empty() || recipe.settings.empty()) {
    throw Error(fmt::format("{}: a recipe needs a command, and a setting under [vary].", path),
                "tokenpace tune llama.cpp --print shows one.");
  }
  for (const Setting& member : members) {
    if (member.name == "lossy") mark_lossy(member, recipe);
    if (member.name == "command" && !placeholders_in_command(recipe).contains("port")) {
      throw member.error("the command does not tell the engine its port.",
                         R"(Add "--port", "{port}", or put {port} in env.)");
    }
    if (member.name != "vary") continue;
    for (std::size_t place = 0; const Setting& entry : in_file_order(member))
      check_use(entry, recipe.settings.at(place++), recipe);
  }
  if (!recipe.ready_path && !recipe.ready_log) recipe.ready_path = "/v1/models";
  return recipe;
}

}  // namespace tokenpace::config
