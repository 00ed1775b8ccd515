#include "commands/common/bench_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/budget.h"

namespace tokenpace::inline commands {
namespace {

struct Given {
  std::string_view name;
  bool present;
};

void needs(const Given& flag, const Given& other) {
  if (!flag.present || other.present) return;
  throw Error(fmt::format("{} has no meaning without {}.", flag.name, other.name),
              fmt::format("Add that, or leave out {}.", flag.name));
}

void excludes(const Given& flag, std::initializer_list<Given> others, std::string_view why) {
  for (const Given& other : others) {
    if (!flag.present || !other.present) continue;
    throw Error(fmt::format("{} cannot go with {}: {}.", flag.name, other.name, why),
                "Leave one of them out.");
  }
}

}  // namespace

void refuse_measuring_flags(const BenchOptions& options, std::string_view instead,
                            const std::vector<std::string>& but) {
  for (const std::string& name : options.measuring) {
    if (std::ranges::count(but, name) > 0) continue;
    throw Error(fmt::format("{} has no meaning for {}, where nothing is measured.", name, instead),
                "Leave it out.");
  }
}

void refuse_sweeps(const BenchOptions& options, std::string_view command) {
  if (std::ranges::max(options.list_sizes()) <= 1) return;
  throw Error(fmt::format("{} takes one value for each flag, not a list.", command),
              "Give your own load and lengths; a range such as 200..2k also works. bench sweeps.");
}

// The preset's output length would be lost with its name.
void hold_tasks_to_the_budget(BenchOptions& options) {
  Conditions& conditions = options.conditions;
  if (!conditions.steps || !conditions.budget) return;
  const Budget budget = parse_budget(*conditions.budget);
  if (budget.output_tokens) conditions.output_tokens = budget.output_tokens;
  conditions.budget = for_whole_tasks(budget);
}

void check_together(const BenchOptions& options) {
  const Conditions& given = options.conditions;
  const auto has_cache = [&](const char* mode) {
    return std::ranges::count(options.cache, mode) > 0;
  };
  const Given prompts{"--prompts", options.prompts.has_value()};
  const Given trace{"--trace", options.trace.has_value()};
  const Given rate{"--rate", !options.rate.empty()};
  const Given input{"--input-tokens", !options.input_tokens.empty()};
  const Given capacity{"--capacity", options.capacity};
  const Given ramp{"--ramp", options.ramp > 0s};
  const Given steps{"--steps", given.steps.has_value()};
  const Given turns{"--turns", given.turns.has_value()};
  const Given think_time{"--think-time", given.think_time_ms.has_value()};
  const Given share{"--cache-share", given.cache_share.has_value()};
  const Given several{"--concurrency above 1",
                      std::ranges::any_of(options.concurrency, [](auto n) { return n > 1; })};

  excludes(trace, {prompts, steps, turns, think_time}, "a trace gives its own requests");
  excludes(trace, {rate, ramp}, "a trace gives its own times, which --speed scales");
  excludes(prompts, {input, share}, "your prompts are sent as they are");
  excludes(steps, {turns, think_time}, "a task is an agent's or a conversation, not both");
  excludes({"--idle", !options.idle.empty()}, {rate, trace, capacity, several, ramp},
           "a server is only idle while nothing else is sent");
  excludes(capacity,
           {{"a list of loads",
             rate.present ? options.rate.size() > 1 : options.concurrency.size() > 1}},
           "the one load given is where the search starts");
  needs(capacity, {"--budget", given.budget.has_value()});
  needs({"--up-to", options.up_to.has_value()}, capacity);
  needs({"--arrivals", given.arrivals.has_value()}, rate);
  needs({"--speed", given.speed.has_value()}, trace);
  needs({"--window", options.window.has_value()}, trace);
  needs({"--prompt-column", given.prompt_column.has_value()}, prompts);
  needs({"--image-size", given.image_size.has_value()}, {"--images", given.images.has_value()});
  needs({"--tool-time", given.tool_time_ms.has_value()}, steps);
  needs({"--no-tools", options.no_tools}, steps);
  needs({"--step-tokens", given.step_tokens.has_value()},
        {"--steps or --turns", steps.present || turns.present});
  needs(share, {"--cache warm", has_cache("warm")});
  needs({"--cache natural", has_cache("natural")},
        {"--prompts, --trace or --audio", prompts.present || trace.present || options.audio});

  constexpr std::int64_t fewest_to_pass = 59;
  if (options.capacity && given.max_requests.value_or(fewest_to_pass) < fewest_to_pass) {
    throw Error(
        fmt::format("--capacity can pass no load on --requests {}.",
                    given.max_requests.value_or(0)),
        "A pass takes 59 requests at least, and one at p99 takes 299. Give more, or leave it out.");
  }
  const std::int64_t length = given.steps.value_or(options.prompts ? 1 : given.turns.value_or(1));
  if (given.max_requests.value_or(length) < length) {
    throw Error(fmt::format("--requests {0} counts model calls, and one task takes {1}.",
                            given.max_requests.value_or(0), length),
                fmt::format("For that many whole tasks, write --tasks {}.",
                            given.max_requests.value_or(0)));
  }
}

}  // namespace tokenpace::inline commands
