#include "cli/bench_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include <span>
#include "base/units.h"
#include "cli/page_file.h"
#include "cli/stored_runs.h"
#include "loadgen/workload/arrivals.h"
#include "model/budget.h"

namespace tokenpace::cli {
namespace {

constexpr std::int64_t most_requests_sent = 1'000'000'000;
constexpr std::int64_t most_steps = 10'000;

double parse_above_zero(Text name, std::string_view text, double most) {
  const double value = text.ends_with('k')
                           ? 1e3 * parse_number(name, text.substr(0, text.size() - 1), most / 1e3)
                           : parse_number(name, text, most);
  if (value >= 1e-6) return value;
  throw Error(name + " must be above zero.", "Give a larger number, or leave it out.");
}

// "1,000" is far more likely a thousand than a sweep over 1 and 000.
template <class T, class Parse>
Flag::Setter list_into(std::vector<T>& list, const Parse& parse) {
  return [&list, parse](Text name, Text text) {
    for (const std::string_view part : split(text, ',')) {
      if (!list.empty() && part.size() == 3 && part[0] == '0' && is_digit(part[1])) {
        throw Error(
            fmt::format("{} \"{}\" looks like a number with a thousands comma.", name, text),
            "Commas separate the values of a sweep: write 8000 or 8k.");
      }
      const T value = parse(name, part);
      if (std::ranges::count(list, value) == 0) list.push_back(value);
      if (list.size() > most_sweep_points) return;
    }
  };
}

Flag::Setter lengths_into(std::vector<std::string>& list) {
  return list_into(list, [](Text name, std::string_view part) {
    loadgen::parse_lengths(name, part);
    return std::string(part);
  });
}

Flag::Setter choices_into(std::vector<std::string>& list, const std::vector<std::string>& choices) {
  return list_into(list, [choices](Text name, std::string_view part) {
    return checked_choice(name, std::string(part), choices);
  });
}

Flag::Setter ms_into(std::optional<double>& setting) {
  return [&setting](Text name, Text text) { setting = to_ms(parse_duration(name, text)); };
}

FlagGroup request_flags(BenchFlags& flags) {
  Conditions& conditions = flags.conditions;
  const auto set_share = [&conditions](Text name, Text text) {
    conditions.cache_share = parse_share(name, text);
    if (conditions.cache_share == 0) throw Error(name + " is zero.", "Use --cache cold for that.");
  };
  return {
      "Requests (a flag marked * takes a list, such as 500,8k, and measures each)",
      {{"--input-tokens", "N",
        "* Prompt length, as the server counts it\n(default 500). Also a range such as "
        "200..2k,\nnormal:MEAN:SD or lognormal:MEDIAN:SIGMA",
        lengths_into(flags.input_tokens)},
       {"--output-tokens", "N",
        "* Reply length, not counting reasoning (default 200,\nor the budget preset's)",
        lengths_into(flags.output_tokens)},
       {"--reasoning-allowance", "N",
        "Extra output tokens for a model that reasons\n(default 2048)",
        count_into(flags.reasoning_allowance, 0, loadgen::Lengths::most_tokens)},
       {"--cache", "MODE",
        "* cold: prompts share nothing; warm: they share a\ncached prefix; natural: your prompts "
        "as they are",
        choices_into(flags.cache, {"cold", "warm", "natural"})},
       {"--cache-share", "SHARE", "How much of a warm prompt is shared (default 90%)", set_share},
       {"--no-stream", "", "Ask for each reply in one piece", switch_on(flags.no_stream)}}};
}

FlagGroup traffic_flags(BenchFlags& flags) {
  Conditions& conditions = flags.conditions;
  const auto set_speed = [&conditions](Text name, Text text) {
    conditions.speed = parse_above_zero(
        name, std::string_view(text).substr(0, text.size() - (text.ends_with('x') ? 1 : 0)), 1e6);
  };
  return {"Your own traffic",
          {{"--prompts", "FILE",
            "Send these prompts: text, CSV, JSON, ShareGPT, a\nbatch file, or a folder",
            text_into(flags.prompts)},
           {"--prompt-column", "NAME", "The column or key that holds the prompt",
            text_into(conditions.prompt_column)},
           {"--trace", "FILE",
            "Replay times and lengths: Mooncake, Alibaba,\nAzure, BurstGPT, Vidur, or tokenpace's "
            "records",
            text_into(flags.trace)},
           {"--speed", "FACTOR", "Replay this many times as fast (default 1)", set_speed},
           {"--window", "FROM..TO", "Only this part of the trace, such as 10m..15m",
            text_into(flags.window)},
           {"--turns", "N", "Conversations of this many turns",
            count_into(conditions.turns, 1, most_steps)},
           {"--think-time", "TIME", "The pause before each next turn (default 0)",
            ms_into(conditions.think_time_ms)},
           {"--steps", "N", "Agent tasks of this many model calls",
            count_into(conditions.steps, 1, most_steps)},
           {"--tool-time", "TIME", "The pause before each next step (default 0)",
            ms_into(conditions.tool_time_ms)},
           {"--step-tokens", "N",
            "Tokens added by each tool result (default 200) or\neach turn (default 50)",
            count_into(conditions.step_tokens, 1, loadgen::Lengths::most_tokens)}}};
}

FlagGroup load_flags(BenchFlags& flags) {
  Conditions& conditions = flags.conditions;
  const auto callers = [](Text name, std::string_view part) {
    return parse_count(name, part, 1, 1'000'000);
  };
  const auto rate = [](Text name, std::string_view part) {
    return parse_above_zero(name, part, 1e6);
  };
  const auto pause = [](Text name, std::string_view part) { return parse_duration(name, part); };
  const auto set_arrivals = [&conditions](Text /*name*/, Text text) {
    loadgen::parse_arrivals(text);
    conditions.arrivals = text;
  };
  return {
      "Load",
      {{"--concurrency", "N",
        "* Requests kept open at once (default 1). With --rate\nor --trace it is a limit, and time "
        "spent waiting for\nit counts as latency",
        list_into(flags.concurrency, callers)},
       {"--rate", "R", "* Requests per second, however slow the replies are",
        list_into(flags.rate, rate)},
       {"--arrivals", "KIND", "poisson (default), constant or gamma:K", set_arrivals},
       {"--capacity", "", "Find the highest load that passes the budget",
        switch_on(flags.capacity)},
       {"--up-to", "LOAD",
        "The highest concurrency or rate that --capacity may\ntry (default 1024)",
        [&flags, rate](Text name, Text text) { flags.up_to = rate(name, text); }},
       {"--ramp", "TIME", "Raise the load gradually over this time", time_into(flags.ramp)},
       {"--idle", "TIME", "* Pause this long before each request", list_into(flags.idle, pause)},
       {"--connections", "MODE",
        "* warm: reuse connections (default); cold: open a new\none for each request",
        choices_into(flags.connections, {"warm", "cold"})},
       {"--threads", "N", "Threads that send and time requests (default 1)",
        count_into(conditions.threads, 1, 256)},
       {"--seed", "N", "Make arrivals, lengths and simulated timing\nrepeatable",
        count_into(conditions.seed, 0, std::int64_t{1} << 53U)}}};
}

FlagGroup spend_flags(BenchFlags& flags) {
  FlagGroup group{
      "Spend and quota",
      {{"--dry-run", "", "Estimate the tokens and cost, and send nothing",
        switch_on(flags.dry_run)},
       {"--max-cost", "USD", "The most that the whole command may spend", usd_into(flags.max_cost)},
       {"--yes", "", "Do not ask before a costly hosted run", switch_on(flags.yes)}}};
  std::ranges::move(flags.target.price_flags(), std::back_inserter(group.flags));
  return group;
}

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

std::vector<FlagGroup> groups_of(BenchFlags& flags) {
  Conditions& conditions = flags.conditions;
  return {
      {"Options",
       {{"TARGET", "",
         "A URL such as localhost:8080; provider/model;\na name from tokenpace.toml; or "
         "sim/fast, sim/mid,\nsim/frontier or sim/thinking",
         texts_into(flags.targets), true},
        {"--budget", "TEXT",
         "Judge against this budget: a preset such as voice, or\nlimits such as ttft=300ms,tps=100",
         text_into(conditions.budget)}}},
      flags.target.group(),
      request_flags(flags),
      traffic_flags(flags),
      load_flags(flags),
      {"When to stop (default: at a verdict, or after about 30 s with no budget)",
       {{"--requests", "N", "Send exactly this many requests",
         count_into(conditions.max_requests, 1, most_requests_sent)},
        {"--tasks", "N", "Run this many agent tasks or conversations",
         count_into(conditions.max_tasks, 1, most_requests_sent)},
        {"--duration", "TIME", "Send for this long; open requests then finish",
         time_into(flags.duration)},
        {"--timeout", "TIME",
         "Time limit for each request (default 2m, or more if\nthe budget needs it)",
         time_into(flags.timeout)},
        {"--warmup", "N", "Send this many first, and leave them out of the\nfigures",
         count_into(conditions.warmup, 0, most_requests_sent)}}},
      spend_flags(flags),
      {"Output",
       {json_flag(flags.json),
        {"--records", "FILE", "Write each request as JSON Lines, or CSV for .csv",
         text_into(flags.records)},
        html_flag(flags.html),
        {"--tag", "KEY=VALUE", "Label the run; may be repeated", texts_into(flags.tags), true},
        database_flag(flags.db)}}};
}

std::vector<FlagGroup> groups_with(BenchFlags& flags, std::vector<Flag> own,
                                   const std::vector<std::string>& left_out) {
  std::vector<FlagGroup> groups = groups_of(flags);
  groups.front().flags = std::move(own);
  for (FlagGroup& group : std::span(groups).subspan(1)) {
    group.title = group.title.substr(0, group.title.find(" ("));
    std::erase_if(group.flags,
                  [&](const Flag& flag) { return std::ranges::count(left_out, flag.name) > 0; });
    for (Flag& flag : group.flags) {
      if (flag.help.starts_with("* ")) flag.help.erase(0, 2);
      if (flag.name == "--json" || flag.name == "--html" || flag.name == "--db") continue;
      flag.set = [&flags, set = std::move(flag.set)](Text name, Text text) {
        flags.measuring.push_back(name);
        set(name, text);
      };
    }
  }
  std::erase_if(groups, [](const FlagGroup& group) { return group.flags.empty(); });
  return groups;
}

void reword(std::vector<FlagGroup>& groups, std::string_view flag, const std::string& help) {
  for (FlagGroup& group : groups) {
    const auto found = std::ranges::find(group.flags, flag, &Flag::name);
    if (found != group.flags.end()) found->help = help;
  }
}

void refuse_measuring_flags(const BenchFlags& flags, std::string_view instead,
                            const std::vector<std::string>& but) {
  for (const std::string& name : flags.measuring) {
    if (std::ranges::count(but, name) > 0) continue;
    throw Error(fmt::format("{} has no meaning for {}, where nothing is measured.", name, instead),
                "Leave it out.");
  }
}

void refuse_sweeps(const BenchFlags& flags, std::string_view command) {
  if (std::max({flags.concurrency.size(), flags.rate.size(), flags.input_tokens.size(),
                flags.output_tokens.size(), flags.cache.size(), flags.connections.size(),
                flags.idle.size()}) <= 1) {
    return;
  }
  throw Error(fmt::format("{} takes one value for each flag, not a list.", command),
              "Give your own load and lengths; a range such as 200..2k also works. bench sweeps.");
}

// The preset's output length would be lost with its name.
void hold_tasks_to_the_budget(BenchFlags& flags) {
  Conditions& conditions = flags.conditions;
  if (!conditions.steps || !conditions.budget) return;
  const Budget budget = parse_budget(*conditions.budget);
  if (budget.output_tokens) conditions.output_tokens = budget.output_tokens;
  conditions.budget = for_whole_tasks(budget);
}

void check_together(const BenchFlags& flags) {
  const Conditions& given = flags.conditions;
  const auto has_cache = [&](const char* mode) {
    return std::ranges::count(flags.cache, mode) > 0;
  };
  const Given prompts{"--prompts", flags.prompts.has_value()};
  const Given trace{"--trace", flags.trace.has_value()};
  const Given rate{"--rate", !flags.rate.empty()};
  const Given input{"--input-tokens", !flags.input_tokens.empty()};
  const Given capacity{"--capacity", flags.capacity};
  const Given ramp{"--ramp", flags.ramp > 0s};
  const Given steps{"--steps", given.steps.has_value()};
  const Given turns{"--turns", given.turns.has_value()};
  const Given think_time{"--think-time", given.think_time_ms.has_value()};
  const Given share{"--cache-share", given.cache_share.has_value()};
  const Given several{"--concurrency above 1",
                      std::ranges::any_of(flags.concurrency, [](auto n) { return n > 1; })};

  excludes(trace, {prompts, input, steps, turns, think_time}, "a trace gives its own requests");
  excludes(trace, {rate, ramp, capacity}, "a trace gives its own times, which --speed scales");
  excludes(prompts, {input, share}, "your prompts are sent as they are");
  excludes(steps, {turns, think_time}, "a task is an agent's or a conversation, not both");
  excludes({"--idle", !flags.idle.empty()}, {rate, trace, capacity, several, ramp},
           "a server is only idle while nothing else is sent");
  excludes(
      capacity,
      {{"a list of loads", rate.present ? flags.rate.size() > 1 : flags.concurrency.size() > 1}},
      "the one load given is where the search starts");
  needs(capacity, {"--budget", given.budget.has_value()});
  needs({"--up-to", flags.up_to.has_value()}, capacity);
  needs({"--arrivals", given.arrivals.has_value()}, rate);
  needs({"--speed", given.speed.has_value()}, trace);
  needs({"--window", flags.window.has_value()}, trace);
  needs({"--prompt-column", given.prompt_column.has_value()}, prompts);
  needs({"--tool-time", given.tool_time_ms.has_value()}, steps);
  needs({"--step-tokens", given.step_tokens.has_value()},
        {"--steps or --turns", steps.present || turns.present});
  needs(share, {"--cache warm", has_cache("warm")});
  needs({"--cache natural", has_cache("natural")},
        {"--prompts or --trace", prompts.present || trace.present});

  constexpr std::int64_t fewest_to_pass = 59;
  if (flags.capacity && given.max_requests.value_or(fewest_to_pass) < fewest_to_pass) {
    throw Error(
        fmt::format("--capacity can pass no load on --requests {}.",
                    given.max_requests.value_or(0)),
        "A pass takes 59 requests at least, and one at p99 takes 299. Give more, or leave it out.");
  }
  const std::int64_t length = given.steps.value_or(flags.prompts ? 1 : given.turns.value_or(1));
  if (given.max_requests.value_or(length) < length) {
    throw Error(fmt::format("--requests {0} counts model calls, and one task takes {1}.",
                            given.max_requests.value_or(0), length),
                fmt::format("For that many whole tasks, write --tasks {}.",
                            given.max_requests.value_or(0)));
  }
}

}  // namespace tokenpace::cli
