// The flags and help of `plan`.
#include <algorithm>

#include "base/lists.h"
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/plan/driver.h"

namespace tokenpace::cli {

constexpr const char* plan_examples = R"(Examples:
  tokenpace plan --run last --scale 3 --budget chat
  tokenpace plan --run last --scale 3 --probe gpu-1:8000
  tokenpace plan --run last --replicas 2,4 --with cache,affinity,hedge
  tokenpace plan --run live.jsonl --versus main.jsonl)";

Command plan_command() {
  auto options = std::make_shared<plan::PlanOptions>();
  plan::Question& question = options->question;
  const auto set_scale = [&question](Text name, Text text) {
    question.scale = parse_number(
        name, std::string_view(text).substr(0, text.size() - (text.ends_with('x') ? 1 : 0)), 1'000);
    if (question.scale < 0.01)
      throw Error(name + " must be from 0.01 to 1,000.", "Write it like 3 or 0.5.");
  };
  const auto add_replicas = [&question](Text name, Text text) {
    for (const std::string_view part : split(text, ','))
      add_once(question.replicas, parse_count(name, part, 1, plan::Forecaster::most_replicas));
    if (question.replicas.size() > 16)
      throw Error(name + " takes at most 16 numbers.",
                  "Give --budget to have the number found for you.");
  };
  const auto add_changes = [&question](Text name, Text text) {
    for (const std::string_view part : split(text, ','))
      add_once(question.with, parse_choice<plan::Change>(name, std::string(trim(part))));
  };
  const auto set_budget = [&question](Text /*name*/, Text text) {
    parse_budget(text);
    question.budget = text;
  };
  std::vector<FlagGroup> groups = groups_with(
      options->bench,
      {{"--run", "RUN",
        "The traffic to play: an id, last, all or a file.\nRepeat it for the runs of several "
        "gateways",
        texts_into(options->runs), true},
       {"--route", "NAME", "The gateway's route to plan for (default: the busiest)",
        text_into(options->route)},
       {"--budget", "TEXT", "Find the replicas that meet this (default: the run's)", set_budget},
       {"--scale", "X", "Play this many times the traffic (default 1)", set_scale},
       {"--replicas", "N,…", "Also forecast for these numbers of replicas", add_replicas, true},
       {"--with", "CHANGE,…", "Also forecast with a cache, affinity or hedge", add_changes, true},
       {"--versus", "RUN", "Also forecast on the target that this run measured",
        texts_into(options->versus), true},
       {"--measured", "RUN", "Also fit the model to this run of the same server",
        texts_into(options->measured), true},
       {"--probe", "TARGET", "Load this replica for about a minute, to find its limits",
        texts_into(options->bench.targets)}},
      {});
  for (FlagGroup& group : std::span(groups).subspan(1)) {
    std::erase_if(group.flags, [](const Flag& flag) {
      return !is_one_of(
          flag.name,
          {"--model",    "--api",     "--api-key-env", "--reasoning", "--header",   "--extra-body",
           "--region",   "--http",    "--ca-file",     "--insecure",  "--config",   "--price",
           "--prices",   "--rpm",     "--tpm",         "--dry-run",   "--max-cost", "--yes",
           "--duration", "--timeout", "--db",          "--json",      "--html",     "--tag"});
    });
  }
  std::erase_if(groups, [](const FlagGroup& group) { return group.flags.empty(); });
  reword(groups, "--duration", "About how long to probe for (default 1m)");
  return {.name = "plan",
          .summary = "Forecast more traffic, more replicas or a cache",
          .examples = plan_examples,
          .groups = std::move(groups),
          .run = [options] { return run_plan(*options); }};
}

}  // namespace tokenpace::cli
