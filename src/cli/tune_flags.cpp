// The flags and help of `tune`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/tune/driver.h"

namespace tokenpace::cli {
namespace {

constexpr const char* tune_examples =
    R"(Whatever follows -- is added to the engine's command, for every variant.
--requests, --tasks and --duration are for each launch.

Exit status:
  0 a variant fits, 1 none does, 2 bad input, 3 undecided, 4 none could be
  measured, 130 interrupted

Examples:
  tokenpace tune llama.cpp --model model.gguf --budget chat --concurrency 4
  tokenpace tune llama.cpp --model model.gguf --prompts mine.csv --eval cases.csv
  tokenpace tune vllm --model Qwen/Qwen3-8B --budget chat --capacity -- -tp 2
  tokenpace tune sglang --print > mine.toml
  tokenpace tune mine.toml --model Qwen/Qwen3-8B --only slots,kv_cache --grid)";

std::vector<Flag> own_flags(tune::TuneOptions& options) {
  tune::RecipeArguments& given = options.given;
  const auto value_into = [&given](const char* placeholder) -> Flag::Setter {
    return [&given, placeholder](Text name, Text text) {
      std::optional<std::string> value;
      text_into(value)(name, checked_label(name, text));
      given.values[placeholder] = *value;
    };
  };
  const auto set_value = [&given](Text name, Text text) {
    const std::size_t equals = checked_label(name, text).find('=');
    if (equals == std::string::npos || equals == 0)
      throw Error("--set needs NAME=VALUE.", "Write it like --set threads=8.");
    given.values[text.substr(0, equals)] = text.substr(equals + 1);
  };
  const auto set_only = [&given](Text /*name*/, Text text) {
    for (const std::string_view part : split(text, ',')) given.only.emplace_back(part);
  };
  return {
      {"RECIPE", "", "llama.cpp, vllm, sglang, or a TOML file", text_into(options.recipe)},
      {"--model", "MODEL", "The file or name that the engine loads", value_into("model")},
      {"--draft", "MODEL", "A small draft model, for speculative decoding", value_into("draft")},
      {"--set", "NAME=VALUE", "Fill {NAME} in the recipe; may be repeated", set_value, true},
      {"--engine", "PATH", "Run this in place of the recipe's program", text_into(given.engine)},
      {"--only", "SETTINGS", "Vary only these, such as weights,slots", set_only, true},
      {"--print", "", "Print the recipe, to keep and edit", switch_on(options.print)},
      {"--budget", "TEXT", "The budget that the winner must meet",
       text_into(options.bench.conditions.budget)},
      {"--rank", "BY", "latency, throughput, capacity or quality", choice_into(options.aim)},
      {"--min-quality", "SHARE", "Drop variants whose quality is below this",
       share_into(options.min_quality)}};
}

FlagGroup search_flags(tune::TuneOptions& options) {
  return {
      "Search",
      {{"--resume", "", "Resume the last search of this same command", switch_on(options.resume)},
       {"--grid", "", "Try every combination, not one setting at a time", switch_on(options.grid)},
       {"--leaders", "N",
        "How many of the best variants go on to the final\nrounds, against the default (default 2)",
        count_into(options.leaders, 1, 16)},
       {"--rounds", "N",
        "Launches of each variant in the finals (default 4,\ndoubled where a gain is in doubt)",
        count_into(options.rounds, 2, 100)},
       {"--start-timeout", "TIME", "How long the engine may take to start (default: the\nrecipe's)",
        time_into(options.start_timeout)},
       {"--files", "FOLDER", "Where to keep quantised models (default: the XDG\ncache folder)",
        text_into(options.folder)}}};
}

}  // namespace

Command tune_command() {
  auto options = std::make_shared<tune::TuneOptions>();
  std::vector<Flag> own = own_flags(*options);
  std::ranges::move(evaluation_flags(options->evaluation, options->bench), std::back_inserter(own));
  std::vector<FlagGroup> groups = groups_with(options->bench, std::move(own),
                                              {"--model", "--region", "--ca-file", "--insecure",
                                               "--http", "--price", "--rpm", "--tpm", "--idle"});
  groups.insert(groups.begin() + 1, search_flags(*options));
  reword(groups, "--capacity", "The same as --rank capacity");
  reword(groups, "--dry-run", "List the variants, and start none");
  reword(groups, "--max-cost", "The most to spend on the judge");
  reword(groups, "--config", "Named targets, for --judge (default ./tokenpace.toml)");
  return {
      .name = "tune",
      .summary = "Start an engine under several settings, and rank them",
      .examples = tune_examples,
      .groups = std::move(groups),
      .run = [options] { return run_tune(*options); },
      .pass_on =
          [options](std::vector<std::string> words) { options->given.extra = std::move(words); }};
}

}  // namespace tokenpace::cli
