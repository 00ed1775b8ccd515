#include "commands/tune/driver.h"

#include <filesystem>

#include "commands/common/console.h"
#include "commands/common/live_run.h"

namespace tokenpace::tune {
namespace {

void settle_aim(TuneOptions& options) {
  BenchOptions& bench = options.bench;
  if (bench.capacity && options.aim.value_or(Objective::capacity) != Objective::capacity)
    throw Error("--capacity ranks by capacity, and --rank says otherwise.",
                "Leave one of them out.");
  if (bench.capacity) options.aim = Objective::capacity;
  bench.capacity = options.aim == Objective::capacity;
  if (bench.capacity && bench.trace) {
    throw Error("tune ranks capacity by concurrency or rate, and not by a trace's speed.",
                "Leave out --trace, or search one server with tokenpace bench --capacity.");
  }
  if (!bench.eval && (options.min_quality || options.aim == Objective::quality))
    throw Error("a variant's quality is known only from --eval.", "Give a file of cases.");
  if (options.aim == Objective::throughput && (!bench.rate.empty() || bench.trace)) {
    throw Error("--rate and --trace fix the throughput, so it cannot rank the variants.",
                "Give --concurrency, or rank by --capacity.");
  }
  if (bench.max_cost && !options.evaluation.judge)
    throw Error("--max-cost has no meaning here without --judge.", "Leave it out.");
  if (!options.aim)
    options.aim = bench.eval && !options.min_quality ? Objective::quality : Objective::latency;
}

std::string folder_for_files(const TuneOptions& options) {
  if (options.folder) return std::filesystem::absolute(*options.folder).lexically_normal();
  const auto cache = system_environment("XDG_CACHE_HOME");
  if (cache && cache->starts_with('/')) return *cache + "/tokenpace/tune";
  return system_environment("HOME").value_or(".") + "/.cache/tokenpace/tune";
}

}  // namespace

ExitStatus run_tune(TuneOptions options) {
  if (!options.recipe) {
    throw Error("tune needs a recipe.",
                "Write it like tokenpace tune llama.cpp --model model.gguf --budget chat.");
  }
  const std::string text = config::recipe_text(*options.recipe);
  config::Recipe recipe = config::parse_recipe(text, *options.recipe);
  if (options.print) {
    print_result(text);
    return ExitStatus::done;
  }
  BenchOptions& bench = options.bench;
  refuse_sweeps(bench, "tune");
  options.evaluation.settle(bench);
  hold_tasks_to_the_budget(bench);
  bench.conditions.scheduled = true;  // for the winner, unless a flag gives the load
  settle_aim(options);
  check_flags(bench);

  // An engine that loads its models by itself is asked for one by name.
  if (!config::placeholders_in(recipe).contains("model") && options.given.values.contains("model"))
    recipe.model = "{model}";
  if (!bench.target.settings.api) bench.target.settings.api = recipe.api;
  recipe.start_timeout = options.start_timeout.value_or(recipe.start_timeout);
  options.given.folder = folder_for_files(options);
  return run_search(options, Variants(std::move(recipe), options.given));
}

}  // namespace tokenpace::tune
