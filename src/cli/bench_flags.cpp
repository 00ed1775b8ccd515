// The flags and help of `bench`, which the other measuring commands share.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/bench/driver.h"
#include "config/realtime_targets.h"
#include "loadgen/workload/arrivals.h"

namespace tokenpace::cli {
namespace {

constexpr const char* bench_examples = R"(Budgets:
  A preset, clauses, or both. The clause ttft=300ms means that 95% of requests
  must get their first token within 300 ms; ttft.p99=300ms asks that of 99%.
    ttft   time to first token     ttfo  time to first output, after reasoning
    tpot   time per output token   tps   tokens per second (a minimum)
    total  time to the last token  gap   longest pause in a reply
    task   time for a whole agent task or conversation
    stall  time for which a player of speech would run dry
  The presets are autocomplete, code, voice, voice-turn, moderation,
  translation, chat, review, debug, document, report, batch and research.

Providers:
  openai, azure, anthropic, gemini, groq, cerebras, sambanova, together,
  fireworks, mistral, deepseek, openrouter, bedrock and ollama. A final @low
  sets the reasoning effort.

Exit status:
  0 done or passed, 1 missed, 2 bad input, 3 undecided, 4 nothing succeeded
  or not saved, 130 interrupted

Examples:
  tokenpace bench localhost:8080 --budget voice
  tokenpace bench openai/gpt-4.1-mini groq/llama-3.1-8b-instant --budget chat
  tokenpace bench localhost:8000 --budget 'chat,ttfo.p99<2s' --capacity
  tokenpace bench localhost:8000 --input-tokens 1k,8k --cache cold,warm
  tokenpace bench localhost:8000 --prompts questions.csv --rate 5
  tokenpace bench localhost:8000 --trace monday.csv --window 9h..10h --speed 4
  tokenpace bench sim/fast --steps 20 --tool-time 150ms --concurrency 8
  tokenpace bench http://localhost:8080/v1/embeddings --batch-size 1,32
  tokenpace bench sim/tts --budget ttfo=300ms,stall=50ms --concurrency 20
  tokenpace bench ws://localhost:8000/v1/realtime --audio hello.wav
  mpirun -n 8 tokenpace bench gpu:8000 --rate 2k --cluster redis://head)";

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

FlagGroup request_flags(BenchOptions& options) {
  Conditions& conditions = options.conditions;
  const auto set_share = [&conditions](Text name, Text text) {
    conditions.cache_share = parse_share(name, text);
    if (conditions.cache_share == 0) throw Error(name + " is zero.", "Use --cache cold for that.");
  };
  return {
      "Requests (a flag marked * takes a list, such as 500,8k, and measures each)",
      {{"--input-tokens", "N",
        "* Prompt length, as the server counts it\n(default 500). Also a range such as "
        "200..2k,\nnormal:MEAN:SD or lognormal:MEDIAN:SIGMA",
        lengths_into(options.input_tokens)},
       {"--output-tokens", "N",
        "* Reply length, not counting reasoning (default 200,\nor the budget preset's)",
        lengths_into(options.output_tokens)},
       {"--reasoning-allowance", "N",
        "Extra output tokens for a model that reasons\n(default 2048)",
        count_into(options.reasoning_allowance, 0, loadgen::Lengths::most_tokens)},
       {"--cache", "MODE",
        "* cold: prompts share nothing; warm: they share a\ncached prefix; natural: your prompts "
        "as they are",
        choices_into(options.cache, {"cold", "warm", "natural"})},
       {"--cache-share", "SHARE", "How much of a warm prompt is shared (default 90%)", set_share},
       {"--no-stream", "", "Ask for each reply in one piece", switch_on(options.no_stream)}}};
}

FlagGroup other_input_flags(BenchOptions& options) {
  config::TargetSettings& settings = options.target.settings;
  const auto batch = [](Text name, std::string_view part) {
    return parse_count(name, part, 1, 100'000);
  };
  return {
      "Speech, images and retrieval",
      {{"--audio", "FILE", "Speech to send: a WAV file, or a folder of them",
        text_into(options.audio)},
       {"--voice", "NAME", "The voice to speak in (default alloy)", label_into(settings.voice)},
       {"--turn-detection", "WHO",
        "What ends a realtime caller's turn: server (default),\nsemantic or manual",
        [&settings](Text name, Text text) {
          settings.turn_detection = checked_choice(name, text, config::turn_detections());
        }},
       {"--turn-silence", "TIME", "The silence after which the server ends it",
        parsed_into(settings.turn_silence_ms, config::parse_turn_silence_ms)},
       {"--system", "TEXT", "A realtime session's system prompt", text_into(settings.system)},
       {"--sample-rate", "HZ",
        "Ask for speech as raw PCM, which has this rate\n(default: WAV, which gives its own)",
        count_into(options.sample_rate, 8'000, 192'000)},
       {"--images", "N", "Add this many images to each prompt",
        count_into(options.conditions.images, 1, 1'000)},
       {"--image-size", "WxH", "Their size in pixels (default 512x512)",
        text_into(options.conditions.image_size)},
       {"--batch-size", "N",
        "* Texts to embed at once (default 1), or documents\nto rank (default 20)",
        list_into(options.batch_size, batch)},
       {"--dimensions", "N", "The length of the made-up embedding that an http\nservice is sent",
        count_into(options.dimensions, 1, 65'536)}}};
}

FlagGroup traffic_flags(BenchOptions& options) {
  Conditions& conditions = options.conditions;
  const auto set_speed = [&conditions](Text name, Text text) {
    conditions.speed = parse_above_zero(
        name, std::string_view(text).substr(0, text.size() - (text.ends_with('x') ? 1 : 0)), 1e6);
  };
  return {"Your own traffic",
          {{"--prompts", "FILE",
            "Send these prompts: text, CSV, JSON, ShareGPT, a\nbatch file, or a folder",
            text_into(options.prompts)},
           {"--prompt-column", "NAME", "The column or key that holds the prompt",
            text_into(conditions.prompt_column)},
           {"--trace", "RUN",
            "Replay times and lengths: Mooncake, Alibaba,\nAzure, BurstGPT, Vidur, or the tasks of "
            "a run\nor of a file of "
            "traces",
            text_into(options.trace)},
           {"--speed", "FACTOR", "Replay this many times as fast (default 1)", set_speed},
           {"--window", "FROM..TO", "Only this part of the trace, such as 10m..15m",
            text_into(options.window)},
           {"--turns", "N", "Conversations of this many turns",
            count_into(conditions.turns, 1, most_steps)},
           {"--think-time", "TIME", "The pause before each next turn (default 0)",
            ms_into(conditions.think_time_ms)},
           {"--steps", "N", "Agent tasks of this many model calls",
            count_into(conditions.steps, 1, most_steps)},
           {"--tool-time", "TIME", "The pause before each next step (default 0)",
            ms_into(conditions.tool_time_ms)},
           {"--no-tools", "", "Offer no tool, and send results as user messages",
            switch_on(options.no_tools)},
           {"--step-tokens", "N",
            "Tokens added by each tool result (default 200) or\neach turn (default 50)",
            count_into(conditions.step_tokens, 1, loadgen::Lengths::most_tokens)}}};
}

FlagGroup load_flags(BenchOptions& options) {
  Conditions& conditions = options.conditions;
  const auto users = [](Text name, std::string_view part) {
    return parse_count(name, part, 1, 1'000'000);
  };
  const auto rate = [](Text name, std::string_view part) {
    return parse_above_zero(name, part, 1e6);
  };
  const auto set_arrivals = [&conditions](Text /*name*/, Text text) {
    loadgen::parse_arrivals(text);
    conditions.arrivals = text;
  };
  return {
      "Load",
      {{"--concurrency", "N",
        "* Requests kept open at once (default 1). With --rate\nor --trace it is a limit, and time "
        "spent waiting for\nit counts as latency",
        list_into(options.concurrency, users)},
       {"--rate", "R", "* Requests per second, however slow the replies are",
        list_into(options.rate, rate)},
       {"--arrivals", "KIND", "poisson (default), constant or gamma:K", set_arrivals},
       {"--capacity", "", "Find the highest load that passes the budget",
        switch_on(options.capacity)},
       {"--up-to", "LOAD",
        "The highest concurrency, rate or speed that\n--capacity may try (default 1024)",
        parsed_into(options.up_to, rate)},
       {"--ramp", "TIME", "Raise the load gradually over this time", time_into(options.ramp)},
       {"--idle", "TIME", "* Pause this long before each request",
        list_into(options.idle, parse_duration)},
       {"--connections", "MODE",
        "* warm: reuse connections (default); cold: open a new\none for each request",
        choices_into(options.connections, {"warm", "cold"})},
       {"--threads", "N", "Threads that send and time requests (default 1)",
        count_into(conditions.threads, 1, 256)},
       {"--seed", "N", "Make arrivals, lengths and simulated timing\nrepeatable",
        count_into(conditions.seed, 0, std::int64_t{1} << 53U)}}};
}

FlagGroup spend_flags(BenchOptions& options) {
  FlagGroup group{"Spend and quota",
                  {{"--dry-run", "", "Estimate the tokens and cost, and send nothing",
                    switch_on(options.dry_run)},
                   {"--max-cost", "USD", "The most that the whole command may spend",
                    usd_into(options.max_cost)},
                   {"--yes", "", "Do not ask before a costly hosted run", switch_on(options.yes)}}};
  std::ranges::move(price_flags(options.target), std::back_inserter(group.flags));
  return group;
}

std::vector<FlagGroup> groups_of(BenchOptions& options) {
  Conditions& conditions = options.conditions;
  return {
      {"Options",
       {{"TARGET", "",
         "A URL such as localhost:8080; provider/model;\na name from tokenpace.toml; or "
         "a simulated one such as\nsim/fast, sim/frontier, sim/embed or sim/tts",
         texts_into(options.targets), true},
        {"--budget", "TEXT",
         "Judge against this budget: a preset such as voice, or\nlimits such as ttft=300ms,tps=100",
         text_into(conditions.budget)}}},
      target_flags(options.target),
      request_flags(options),
      traffic_flags(options),
      other_input_flags(options),
      load_flags(options),
      {"When to stop (default: at a verdict, or after about 30 s with no budget)",
       {{"--requests", "N", "Send exactly this many requests",
         count_into(conditions.max_requests, 1, most_requests_sent)},
        {"--tasks", "N", "Run this many agent tasks or conversations",
         count_into(conditions.max_tasks, 1, most_requests_sent)},
        {"--duration", "TIME", "Send for this long; open requests then finish",
         time_into(options.duration)},
        {"--timeout", "TIME",
         "Time limit for each request (default 2m, or more if\nthe budget needs it)",
         time_into(options.timeout)},
        {"--warmup", "N", "Send this many first, and leave them out of the\nfigures",
         count_into(conditions.warmup, 0, most_requests_sent)}}},
      spend_flags(options),
      {"Output",
       {json_flag(options.json),
        {"--records", "FILE", "Write each request as JSON Lines, or CSV for .csv",
         text_into(options.records)},
        html_flag(options.html),
        tag_flag(options.tags),
        database_flag(options.db)}}};
}

FlagGroup rank_flags(ClusterOptions& options) {
  FlagGroup group = cluster_flags(options, "Many machines (under mpirun, srun or an Indexed Job)",
                                  "Split the load among processes that share this Redis");
  group.flags.push_back({"--cluster-wait", "TIME",
                         "How long to wait for every process to start\n(default 5m)",
                         time_into(options.wait)});
  group.flags.push_back({"--cluster-timeout", "TIME",
                         "How long a process may be silent before it counts as\nlost (default 10s)",
                         time_into(options.timeout)});
  return group;
}

}  // namespace

Command bench_command() {
  auto options = std::make_shared<BenchOptions>();
  options->conditions.scheduled = true;  // unless a flag gives the load
  auto cluster = std::make_shared<ClusterOptions>();
  std::vector<FlagGroup> groups = groups_of(*options);
  groups.insert(groups.end() - 1, rank_flags(*cluster));
  return {
      .name = "bench",
      .summary = "Measure an endpoint; with --budget, give a verdict",
      .examples = bench_examples,
      .groups = std::move(groups),
      .run = [options, cluster] { return bench::run_bench(*options, Source::bench, *cluster); }};
}

std::vector<FlagGroup> groups_with(BenchOptions& options, std::vector<Flag> own,
                                   const std::vector<std::string>& left_out) {
  std::vector<FlagGroup> groups = groups_of(options);
  groups.front().flags = std::move(own);
  for (FlagGroup& group : std::span(groups).subspan(1)) {
    group.title = group.title.substr(0, group.title.find(" ("));
    std::erase_if(group.flags,
                  [&](const Flag& flag) { return std::ranges::count(left_out, flag.name) > 0; });
    for (Flag& flag : group.flags) {
      if (flag.help.starts_with("* ")) flag.help.erase(0, 2);
      if (flag.name == "--json" || flag.name == "--html" || flag.name == "--db") continue;
      flag.set = [&options, set = std::move(flag.set)](Text name, Text text) {
        options.measuring.push_back(name);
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

}  // namespace tokenpace::cli
