#pragma once
// Turns a recipe and its flags into the command of each variant.
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "commands/tune/invocation.h"
#include "commands/tune/search.h"
#include "model/run.h"

namespace tokenpace::tune {

// What the command line adds to a recipe.
struct RecipeArguments {
  config::NamedTexts values;
  config::Words extra;                // arguments for every variant
  std::optional<std::string> engine;  // in place of the command's program
  config::Words only;                 // the settings to vary; with none, all
  std::string folder;                 // for the files that are made
};

// A file that a variant needs. It is written under another name, so that half of one is never used.
struct BuildStep {
  Invocation command;
  std::string partial_path, path;
};

// A recipe with its blanks filled in, less the options that cannot be tried here. Throws Error.
class Variants {
 public:
  Variants(config::Recipe recipe, RecipeArguments given);

  [[nodiscard]] std::optional<Invocation> help() const;
  void keep_those_named_in(std::string_view help);
  void check_any_left() const;

  [[nodiscard]] const config::Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const std::vector<Warning>& left_out() const { return left_out_; }

  // With no port, the one for a reader.
  [[nodiscard]] Invocation command(const Choices& choices,
                                   std::optional<std::uint16_t> port = {}) const;
  [[nodiscard]] std::optional<std::string> model(const Choices& choices) const;
  [[nodiscard]] std::vector<BuildStep> build_steps(const Choices& choices) const;
  [[nodiscard]] std::vector<BuildStep> all_build_steps() const;

  [[nodiscard]] config::Words secrets() const;
  // Changes when any variant's command does, or a file that it is given.
  [[nodiscard]] std::string fingerprint() const;

 private:
  void check_given() const;
  [[nodiscard]] std::vector<Choices> singles() const;
  void leave_out(const std::function<std::string(const config::Recipe::Option&)>& reason_for);
  [[nodiscard]] std::optional<std::string> missing(const std::set<std::string>& names) const;
  [[nodiscard]] std::string why_not(const config::Recipe::Option& option) const;
  [[nodiscard]] BuildStep build_step(const config::Recipe::Option& option) const;
  [[nodiscard]] config::NamedTexts values_for(const config::Recipe::Option& option,
                                              config::NamedTexts values) const;
  [[nodiscard]] config::NamedTexts values_for(const Choices& choices,
                                              std::optional<std::uint16_t> port) const;

  config::Recipe recipe_;
  RecipeArguments given_;
  config::NamedTexts values_;
  std::vector<Warning> left_out_;
};

// A path with its size and time, where it names a file.
std::string stamped(const std::string& word);

}  // namespace tokenpace::tune
