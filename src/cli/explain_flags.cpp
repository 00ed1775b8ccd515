// The flags and help of `explain`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/explain/driver.h"
#include "model/budget.h"

namespace tokenpace::cli {

constexpr const char* explain_examples = R"(Examples:
  tokenpace explain localhost:8080
  tokenpace explain localhost:8000 --input-tokens 4k --concurrency 16
  tokenpace explain call --audio hello.wav --concurrency 20
  tokenpace explain ollama/llama3.2 --idle 6m
  tokenpace explain gateway:4000 --direct gpu-1:8000
  tokenpace explain --run last --percentile 99
  tokenpace explain --run spans.jsonl --by service)";

Command explain_command() {
  auto options = std::make_shared<explain::ExplainOptions>();
  const auto set_percentile = [&percent = options->percentile](Text name, Text text) {
    percent =
        parse_number(name, std::string_view(text).substr(text.starts_with('p') ? 1 : 0), 99.99);
    if (percent < 50) throw Error(name + " must be from 50 to 99.99.", "Write it like 95 or p99.");
  };
  std::vector<FlagGroup> groups = groups_with(
      options->bench,
      {{"TARGET", "", "A URL, provider/model, name or pipeline, as for bench",
        texts_into(options->bench.targets), true},
       {"--run", "RUN",
        "Explain stored records instead: an id, last or a file.\nRUN:KIND takes one kind of task",
        text_into(options->run)},
       {"--by", "KEY,…", "Explain a run's tasks in groups: release, service or\nany attribute",
        keys_into(options->selection.by), true},
       {"--where", "CONDITION", "Keep only matching tasks, as in release=v2",
        conditions_into(options->selection.where), true},
       {"--budget", "TEXT", "Only sets the reply length, from the preset",
        [&conditions = options->bench.conditions](Text /*name*/, Text text) {
          if (const auto tokens = parse_budget(text).output_tokens)
            conditions.output_tokens = tokens;
        }},
       {"--percentile", "P", "Requests beyond this percentile count as the slowest\n(default 95)",
        set_percentile},
       {"--metrics-url", "URL", "The engine's /metrics, if it is at another address",
        text_into(options->metrics_url)},
       {"--direct", "TARGET", "The same model without the proxy, to measure what the\nproxy adds",
        text_into(options->direct)}},
      {"--capacity", "--up-to", "--trace", "--speed", "--window", "--turns", "--steps",
       "--tool-time", "--no-tools", "--step-tokens", "--tasks"});
  reword(groups, "--duration", "About how long to measure in all (default 45s)");
  reword(groups, "--requests", "How many requests to measure at your own settings");
  reword(groups, "--concurrency", "Your usual concurrency (default: try rising loads)");
  return {.name = "explain",
          .summary = "Show where the latency comes from, and what would help",
          .examples = explain_examples,
          .groups = std::move(groups),
          .run = [options] { return run_explain(*options); }};
}

}  // namespace tokenpace::cli
