#include "cli/tune.h"

#include <fmt/format.h>

#include <filesystem>
#include <memory>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/live_run.h"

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

std::vector<Flag> own_flags(TuneFlags& flags) {
  tune::RecipeArguments& given = flags.given;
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
      {"RECIPE", "", "llama.cpp, vllm, sglang, or a TOML file", text_into(flags.recipe)},
      {"--model", "MODEL", "The file or name that the engine loads", value_into("model")},
      {"--draft", "MODEL", "A small draft model, for speculative decoding", value_into("draft")},
      {"--set", "NAME=VALUE", "Fill {NAME} in the recipe; may be repeated", set_value, true},
      {"--engine", "PATH", "Run this in place of the recipe's program", text_into(given.engine)},
      {"--only", "SETTINGS", "Vary only these, such as weights,slots", set_only, true},
      {"--print", "", "Print the recipe, to keep and edit", switch_on(flags.print)},
      {"--budget", "TEXT", "The budget that the winner must meet",
       text_into(flags.bench.conditions.budget)},
      {"--rank", "BY", "latency, throughput, capacity or quality", choice_into(flags.aim)},
      {"--min-quality", "SHARE", "Drop variants whose quality is below this",
       [&flags](Text name, Text text) { flags.min_quality = parse_share(name, text); }}};
}

FlagGroup search_flags(TuneFlags& flags) {
  return {
      "Search",
      {{"--resume", "", "Resume the last search of this same command", switch_on(flags.resume)},
       {"--grid", "", "Try every combination, not one setting at a time", switch_on(flags.grid)},
       {"--leaders", "N",
        "How many of the best variants go on to the final\nrounds, against the default (default 2)",
        count_into(flags.leaders, 1, 16)},
       {"--rounds", "N",
        "Launches of each variant in the finals (default 4,\ndoubled where a gain is in doubt)",
        count_into(flags.rounds, 2, 100)},
       {"--start-timeout", "TIME", "How long the engine may take to start (default: the\nrecipe's)",
        time_into(flags.start_timeout)},
       {"--files", "FOLDER", "Where to keep quantised models (default: the XDG\ncache folder)",
        text_into(flags.folder)}}};
}

void settle_aim(TuneFlags& flags) {
  BenchFlags& bench = flags.bench;
  if (bench.capacity && flags.aim.value_or(tune::Objective::capacity) != tune::Objective::capacity)
    throw Error("--capacity ranks by capacity, and --rank says otherwise.",
                "Leave one of them out.");
  if (bench.capacity) flags.aim = tune::Objective::capacity;
  bench.capacity = flags.aim == tune::Objective::capacity;
  if (!bench.eval && (flags.min_quality || flags.aim == tune::Objective::quality))
    throw Error("a variant's quality is known only from --eval.", "Give a file of cases.");
  if (flags.aim == tune::Objective::throughput && (!bench.rate.empty() || bench.trace)) {
    throw Error("--rate and --trace fix the throughput, so it cannot rank the variants.",
                "Give --concurrency, or rank by --capacity.");
  }
  if (bench.max_cost && !flags.evaluation.judge)
    throw Error("--max-cost has no meaning here without --judge.", "Leave it out.");
  if (!flags.aim)
    flags.aim =
        bench.eval && !flags.min_quality ? tune::Objective::quality : tune::Objective::latency;
}

std::string folder_for_files(const TuneFlags& flags) {
  if (flags.folder) return std::filesystem::absolute(*flags.folder).lexically_normal();
  const auto cache = system_environment("XDG_CACHE_HOME");
  if (cache && cache->starts_with('/')) return *cache + "/tokenpace/tune";
  return system_environment("HOME").value_or(".") + "/.cache/tokenpace/tune";
}

ExitStatus run_tune(TuneFlags flags) {
  if (!flags.recipe) {
    throw Error("tune needs a recipe.",
                "Write it like tokenpace tune llama.cpp --model model.gguf --budget chat.");
  }
  const std::string text = config::recipe_text(*flags.recipe);
  config::Recipe recipe = config::parse_recipe(text, *flags.recipe);
  if (flags.print) {
    print_result(text);
    return ExitStatus::done;
  }
  BenchFlags& bench = flags.bench;
  refuse_sweeps(bench, "tune");
  flags.evaluation.settle(bench);
  hold_tasks_to_the_budget(bench);
  bench.conditions.scheduled = true;  // for the winner, unless a flag gives the load
  settle_aim(flags);
  check_flags(bench);

  // An engine that loads its models by itself is asked for one by name.
  if (!config::placeholders_in(recipe).contains("model") && flags.given.values.contains("model"))
    recipe.model = "{model}";
  if (!bench.target.settings.api) bench.target.settings.api = recipe.api;
  recipe.start_timeout = flags.start_timeout.value_or(recipe.start_timeout);
  flags.given.folder = folder_for_files(flags);
  return run_search(flags, tune::Variants(std::move(recipe), flags.given));
}

}  // namespace

Command tune_command() {
  auto flags = std::make_shared<TuneFlags>();
  std::vector<Flag> own = own_flags(*flags);
  std::ranges::move(flags->evaluation.flags(flags->bench), std::back_inserter(own));
  std::vector<FlagGroup> groups = groups_with(flags->bench, std::move(own),
                                              {"--model", "--region", "--ca-file", "--insecure",
                                               "--http", "--price", "--rpm", "--tpm", "--idle"});
  groups.insert(groups.begin() + 1, search_flags(*flags));
  reword(groups, "--capacity", "The same as --rank capacity");
  reword(groups, "--dry-run", "List the variants, and start none");
  reword(groups, "--max-cost", "The most to spend on the judge");
  reword(groups, "--config", "Named targets, for --judge (default ./tokenpace.toml)");
  return {.name = "tune",
          .summary = "Start an engine under several settings, and rank them",
          .examples = tune_examples,
          .groups = std::move(groups),
          .run = [flags] { return run_tune(*flags); },
          .pass_on =
              [flags](std::vector<std::string> words) { flags->given.extra = std::move(words); }};
}

}  // namespace tokenpace::cli
