#include <memory>

#include "cli/bench.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/stored_runs.h"

namespace tokenpace::cli {
namespace {

ExitStatus run_demo(BenchFlags flags) {
  flags.targets = {"sim/fast", "sim/mid", "sim/frontier", "sim/thinking"};
  flags.conditions.budget = "voice";
  flags.concurrency = {8};
  flags.conditions.seed = 1;
  print_note(note_style().paragraph(
      Ink::plain, "",
      "Which of four simulated models could drive a voice assistant? It must start within 300 ms, "
      "at 100 tokens a second, for 95 of 100 requests. The models are made up; the HTTP calls and "
      "their timing are real. This takes about 45 seconds."));
  print_note("\n");

  const ExitStatus status = run_bench(flags, "demo");
  if (status == ExitStatus::interrupted || status == ExitStatus::no_result) return status;
  // The wrapper script says how it was called, so that the advice can be pasted as it stands.
  const std::string program = system_environment("TOKENPACE_COMMAND").value_or("tokenpace");
  print_result("\nNow ask the same of your own endpoint:\n\n  " +
               result_style().paint(Ink::bold, program + " bench localhost:8080 --budget voice") +
               "\n");
  return ExitStatus::done;
}

}  // namespace

Command demo_command() {
  auto flags = std::make_shared<BenchFlags>();
  return {.name = "demo",
          .summary = "Measure four simulated models; needs no key",
          .groups = {{"Options", {database_flag(flags->db)}}},
          .run = [flags] { return run_demo(*flags); }};
}

}  // namespace tokenpace::cli
