#pragma once
// A `tune` recipe: how to start an engine, and what to vary. docs/reference/tune.md has the format.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/api.h"

namespace tokenpace::config {

using Words = std::vector<std::string>;
using NamedTexts = std::map<std::string, std::string>;

struct Recipe {
  struct Option {
    std::string name;
    Words args;
    Words older;  // used instead where the engine's help lacks one of those flags
    NamedTexts env;
    std::optional<std::string> value;  // of its setting's placeholder
    Words make;                        // a command that writes {file}
  };
  struct Choice {
    std::string name;
    std::vector<Option> options;  // the first is the default
    bool lossy = true;            // it may change the answers
  };

  Words command, help;
  NamedTexts env, values;
  Words files;  // those of the values that must name one
  std::optional<std::string> ready_path, ready_log;
  Duration start_timeout = 5min;
  std::optional<Api> api;
  std::optional<std::string> model;  // that requests ask for
  std::vector<Choice> settings;      // in the file's order
};

std::set<std::string> placeholders_in(const Recipe::Option& option);
std::set<std::string> placeholders_in_command(const Recipe& recipe);
std::set<std::string> placeholders_in(const Recipe& recipe);

std::map<std::string, std::string_view> built_in_recipes();  // made from recipes/ by the build

// These throw Error.
std::string recipe_text(const std::string& name_or_path);
Recipe parse_recipe(std::string_view text, const std::string& path);

}  // namespace tokenpace::config
