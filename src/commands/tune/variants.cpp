#include "commands/tune/variants.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/placeholders.h"
#include "base/text.h"
#include "base/value.h"

namespace tokenpace::tune {
namespace {

namespace fs = std::filesystem;

std::string filled(std::string_view word, const config::NamedTexts& values) {
  return fill_placeholders(word, [&](const std::string& name) { return values.at(name); });
}

void add(Invocation& invocation, const config::Words& words, const config::NamedTexts& env,
         const config::NamedTexts& values) {
  for (const std::string& word : words) invocation.words.push_back(filled(word, values));
  for (const auto& [variable, text] : env) invocation.env[variable] = filled(text, values);
}

std::string flag_for(const std::string& name) {
  return name == "model" || name == "draft" ? "--" + name : fmt::format("--set {}=…", name);
}

config::Words names_of_settings(const config::Recipe& recipe) {
  config::Words names;
  for (const config::Recipe::Choice& setting : recipe.settings) names.push_back(setting.name);
  return names;
}

void keep_only(config::Recipe& recipe, const config::Words& only) {
  const config::Words known = names_of_settings(recipe);
  for (const std::string& name : only) {
    if (std::ranges::count(known, name) > 0) continue;
    throw Error(fmt::format("--only names \"{}\", which the recipe does not vary.", name),
                fmt::format("{}It varies {}.", suggest(name, known), join(known, ", ")));
  }
  for (config::Recipe::Choice& setting : recipe.settings) {
    if (!only.empty() && std::ranges::count(only, setting.name) == 0) setting.options.resize(1);
  }
}

}  // namespace

std::string stamped(const std::string& word) {
  std::error_code error;
  if (!fs::is_regular_file(word, error)) return word;
  return fmt::format("{} {} {}", fs::absolute(word, error).string(), fs::file_size(word, error),
                     fs::last_write_time(word, error).time_since_epoch().count());
}

Variants::Variants(config::Recipe recipe, RecipeArguments given)
    : recipe_(std::move(recipe)), given_(std::move(given)), values_(given_.values) {
  check_given();
  values_.insert(recipe_.values.begin(), recipe_.values.end());
  values_.emplace("port", "8000");
  keep_only(recipe_, given_.only);
  if (given_.engine) {
    if (!recipe_.help.empty() && recipe_.help.front() == recipe_.command.front())
      recipe_.help.front() = "{engine}";
    recipe_.command.front() = "{engine}";
    values_["engine"] = *given_.engine;
  }
  std::set<std::string> needed = config::placeholders_in_command(recipe_);
  for (const config::Recipe::Choice& setting : recipe_.settings)
    needed.merge(config::placeholders_in(setting.options.front()));
  if (const auto name = missing(needed))
    throw Error(fmt::format("the recipe needs a value for {{{}}}.", *name),
                "Give " + flag_for(*name) + ".");
  for (const std::string& name : recipe_.files) {
    if (std::error_code error; !values_.contains(name) || fs::is_regular_file(values_[name], error))
      continue;
    throw Error(fmt::format("the {} {} is not a file.", name, values_[name]),
                fmt::format("Check {}.", flag_for(name)));
  }
  if (const Invocation usual = command(Choices(recipe_.settings.size())); !can_run(usual)) {
    throw Error(fmt::format("there is no program {} to run.", usual.words.front()),
                "Install the engine, or give its path with --engine.");
  }
  leave_out([this](const config::Recipe::Option& option) { return why_not(option); });
}

void Variants::check_given() const {
  const config::Words settings = names_of_settings(recipe_);
  config::Words known;
  std::ranges::copy_if(
      config::placeholders_in(recipe_), std::back_inserter(known),
      [&](const auto& name) { return name != "file" && std::ranges::count(settings, name) == 0; });
  for (const auto& [name, value] : given_.values) {
    if (std::ranges::count(known, name) > 0) continue;
    throw Error(fmt::format("the recipe has no {{{}}} for {} to fill.", name, flag_for(name)),
                fmt::format("{}It has {}.", suggest(name, known), join(known, ", ")));
  }
}

std::optional<std::string> Variants::missing(const std::set<std::string>& names) const {
  const config::Words settings = names_of_settings(recipe_);
  for (const std::string& name : names) {
    if (name != "file" && !values_.contains(name) && std::ranges::count(settings, name) == 0)
      return name;
  }
  return std::nullopt;
}

std::string Variants::why_not(const config::Recipe::Option& option) const {
  if (const auto name = missing(config::placeholders_in(option)))
    return "it needs " + flag_for(*name);
  if (option.make.empty()) return "";
  if (values_.contains("model") &&
      lower(fs::path(values_.at("model")).stem().string()).ends_with(lower(option.name)))
    return "by its name, the model is that already";
  const Invocation maker = build_step(option).command;
  return can_run(maker) ? "" : "there is no " + maker.words.front() + " to make it with";
}

void Variants::leave_out(
    const std::function<std::string(const config::Recipe::Option&)>& reason_for) {
  for (config::Recipe::Choice& setting : recipe_.settings) {
    std::vector<config::Recipe::Option>& options = setting.options;
    for (auto option = options.begin() + 1; option != options.end();) {
      const std::string reason = reason_for(*option);
      if (reason.empty()) {
        ++option;
        continue;
      }
      left_out_.push_back({"not_tried", fmt::format("{}={} is not tried: {}.", setting.name,
                                                    option->name, reason)});
      option = options.erase(option);
    }
  }
}

std::optional<Invocation> Variants::help() const {
  if (recipe_.help.empty()) return std::nullopt;
  Invocation invocation;
  add(invocation, recipe_.help, recipe_.env, values_for(Choices(recipe_.settings.size()), {}));
  return invocation;
}

void Variants::keep_those_named_in(std::string_view help) {
  for (config::Recipe::Choice& setting : recipe_.settings) {
    for (config::Recipe::Option& option : setting.options) {
      if (!option.older.empty() && !flags_missing_from(help, option.args).empty())
        option.args = option.older;
    }
  }
  // What the two commands share, such as Python's -m, is not the engine's.
  const config::Words shared = this->help()->words;
  config::Words usual = command(Choices(recipe_.settings.size())).words;
  std::erase_if(usual, [&](const auto& word) { return std::ranges::count(shared, word) > 0; });
  if (const config::Words unknown = flags_missing_from(help, usual); !unknown.empty()) {
    throw Error(fmt::format("the installed engine's help has no {}.", join(unknown, ", ")),
                "Correct it after -- or in the recipe. A recipe with no help line is not checked.");
  }
  leave_out([&](const config::Recipe::Option& option) {
    const config::Words unknown = flags_missing_from(help, option.args);
    return unknown.empty() ? "" : "the installed engine's help has no " + join(unknown, ", ");
  });
}

void Variants::check_any_left() const {
  if (std::ranges::any_of(recipe_.settings,
                          [](const auto& each) { return each.options.size() > 1; }))
    return;
  throw Error("there is nothing left to vary. " + left_out_.front().message,
              "Give what it needs, or vary another setting.");
}

BuildStep Variants::build_step(const config::Recipe::Option& option) const {
  const auto command_for = [&](const std::string& path) {
    config::NamedTexts values = values_;
    values["file"] = path;
    Invocation invocation;
    add(invocation, option.make, {}, values);
    return invocation;
  };
  std::uint64_t hash = 0;
  for (const std::string& word : command_for("").words) hash = hash_of(stamped(word), hash);
  const fs::path model(values_.contains("model") ? values_.at("model") : "made");
  std::string name = fmt::format("{}-{}-{:08x}{}", model.stem().string(), option.name, hash >> 32U,
                                 model.extension().string());
  std::ranges::replace(name, '/', '-');
  const fs::path folder(given_.folder);
  BuildStep build_step{.partial_path = folder / ("partial-" + name), .path = folder / name};
  build_step.command = command_for(build_step.partial_path);
  // The engine's own tools lie beside it.
  if (given_.engine) {
    Invocation beside = build_step.command;
    beside.words.front() = fs::path(*given_.engine).parent_path() / beside.words.front();
    if (can_run(beside)) build_step.command = std::move(beside);
  }
  return build_step;
}

config::NamedTexts Variants::values_for(const config::Recipe::Option& option,
                                        config::NamedTexts values) const {
  values["file"] = option.make.empty() ? "" : build_step(option).path;
  return values;
}

config::NamedTexts Variants::values_for(const Choices& choices,
                                        std::optional<std::uint16_t> port) const {
  config::NamedTexts values = values_;
  values["file"] = "";
  if (port) values["port"] = std::to_string(*port);
  for (std::size_t i = 0; const config::Recipe::Choice& setting : recipe_.settings) {
    const config::Recipe::Option& option = setting.options.at(choices.at(i++));
    if (option.value) values[setting.name] = filled(*option.value, values_for(option, values));
  }
  return values;
}

// An option's arguments come last, where they override the same flag given earlier.
Invocation Variants::command(const Choices& choices, std::optional<std::uint16_t> port) const {
  const config::NamedTexts values = values_for(choices, port);
  Invocation invocation;
  add(invocation, recipe_.command, recipe_.env, values);
  append_all(invocation.words, given_.extra);
  for (std::size_t i = 0; const config::Recipe::Choice& setting : recipe_.settings) {
    const config::Recipe::Option& option = setting.options.at(choices.at(i++));
    add(invocation, option.args, option.env, values_for(option, values));
  }
  return invocation;
}

std::optional<std::string> Variants::model(const Choices& choices) const {
  return recipe_.model ? std::optional(filled(*recipe_.model, values_for(choices, {})))
                       : std::nullopt;
}

std::vector<BuildStep> Variants::build_steps(const Choices& choices) const {
  std::vector<BuildStep> needed;
  for (std::size_t i = 0; const config::Recipe::Choice& setting : recipe_.settings) {
    const config::Recipe::Option& option = setting.options.at(choices.at(i++));
    if (!option.make.empty()) needed.push_back(build_step(option));
  }
  return needed;
}

std::vector<BuildStep> Variants::all_build_steps() const {
  std::vector<BuildStep> all;
  for (const config::Recipe::Choice& setting : recipe_.settings) {
    for (const config::Recipe::Option& option : setting.options) {
      if (!option.make.empty()) all.push_back(build_step(option));
    }
  }
  return all;
}

std::vector<Choices> Variants::singles() const {
  const Choices usual(recipe_.settings.size());
  std::vector<Choices> all = variants_around(recipe_, usual, false);
  all.push_back(usual);
  return all;
}

config::Words Variants::secrets() const {
  config::Words all;
  for (const Choices& choices : singles()) append_all(all, secrets_in(command(choices)));
  return all;
}

// Other words are not stamped: one may name the engine's own log.
std::string Variants::fingerprint() const {
  std::string text =
      fmt::format("{} {} {} {}\n", recipe_.ready_path.value_or(""), recipe_.ready_log.value_or(""),
                  recipe_.model.value_or(""), name_of(recipe_.api.value_or(Api::openai_chat)));
  for (const config::Recipe::Choice& setting : recipe_.settings)
    text += setting.lossy ? "lossy " : "exact ";
  for (const Choices& choices : singles())
    text += variant_name(recipe_, choices) + "\n" + command_line(command(choices)) + "\n";
  for (const auto& [name, value] : values_) text += stamped(value) + "\n";
  return text;
}

}  // namespace tokenpace::tune
