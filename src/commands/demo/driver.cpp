#include "commands/demo/driver.h"

#include "commands/bench/driver.h"
#include "commands/common/console.h"
#include "commands/common/typed_command.h"
#include "commands/explain/driver.h"
#include "commands/pick/driver.h"

namespace tokenpace::demo {
namespace {

// Says what a command asks, as its user would type it. False where the tour should end.
bool run_step(std::string_view question, std::string_view command,
              const std::function<ExitStatus()>& run, ExitStatus& status) {
  const results::Style style = result_style();
  print_result("\n" + style.paragraph(results::Color::bold, "", question) +
               style.paint(results::Color::cyan, "$ tokenpace " + std::string(command)) + "\n\n");
  typed_command() = "tokenpace " + std::string(command);
  status = run();
  return status != ExitStatus::interrupted && status != ExitStatus::no_result;
}

}  // namespace

ExitStatus run_demo(const std::optional<std::string>& db) {
  print_note(
      note_style().paragraph(results::Color::plain, "",
                             "For a voice assistant, 95% of replies must start within 300 ms and "
                             "reach 100 tokens per second. The models here are simulated; the HTTP "
                             "calls and their timing are real. This takes about a minute."));
  const BenchOptions usual{.conditions = {.seed = 1}, .output_tokens = {"40"}, .db = db};
  BenchOptions loaded = usual;
  loaded.conditions.budget = "voice";
  loaded.concurrency = {8};

  BenchOptions bench = loaded;
  bench.targets = {"sim/mid"};
  explain::ExplainOptions explain{.bench = usual};
  explain.bench.targets = {"sim/mid"};
  explain.bench.input_tokens = {"2k"};
  explain.bench.duration = 20s;
  pick::PickOptions pick{.bench = loaded};
  pick.bench.conditions.max_requests = 80;
  pick.bench.targets = {"sim/fast", "sim/mid", "sim/frontier", "sim/thinking"};

  ExitStatus status = ExitStatus::done;
  const bool whole = run_step(
                         "1. Is this model fast enough?",
                         "bench sim/mid --budget voice --concurrency 8 --output-tokens 40",
                         [&] { return bench::run_bench(bench, Source::demo); }, status) &&
                     run_step(
                         "2. With a longer prompt, where does the wait come from?",
                         "explain sim/mid --input-tokens 2k --output-tokens 40 --duration 20s",
                         [&] { return explain::run_explain(explain); }, status) &&
                     run_step(
                         "3. Which model fits?",
                         "pick sim/fast sim/mid sim/frontier sim/thinking --budget voice "
                         "--concurrency 8 --output-tokens 40 --requests 80",
                         [&] { return pick::run_pick(pick); }, status);
  if (!whole) return status;
  // The wrapper script says how it was called, so that the advice can be pasted as it stands.
  const std::string program = system_environment("TOKENPACE_COMMAND").value_or("tokenpace");
  print_result(
      "\nNow ask the same of your own endpoint:\n\n  " +
      result_style().paint(results::Color::bold, program + " bench localhost:8080 --budget voice") +
      "\n");
  return ExitStatus::done;
}

}  // namespace tokenpace::demo
