#include "cli/program.h"

#include "cli/commands.h"
#include "cli/console.h"

namespace tokenpace::cli {
namespace {

constexpr const char* examples = R"(Examples:
  tokenpace demo                                 no server or key needed
  tokenpace bench localhost:8080                 how fast is this endpoint?
  tokenpace bench localhost:8080 --budget voice  fast enough for a voice app?
  tokenpace explain localhost:8080               where does the wait come from?
  tokenpace pick small large --budget chat       which model fits?
  tokenpace compare main.jsonl last              was that change real?
  tokenpace report last --html run.html          a page to look at and share
  tokenpace watch localhost:8080 --budget voice  does it hold, day and night?
  tokenpace serve localhost:8080 --budget voice  and for live traffic?)";

ExitStatus run_command(const std::vector<std::string>& words) {
  try {
    return parse_and_run(
        {.name = "tokenpace",
         .summary = "Measures an LLM endpoint's latency, and says whether it meets a budget.",
         .examples = examples,
         .commands = {bench_command(), explain_command(), pick_command(), compare_command(),
                      tokens_command(), report_command(), watch_command(), serve_command(),
                      runs_command(), sim_command(), demo_command()}},
        words);
  } catch (const Error& error) {
    print_error(error);
    return error.status();
  } catch (const std::exception& error) {
    print_error(Error(std::string("tokenpace could not go on: ") + error.what() + ".",
                      "If this machine is short of memory, threads or open files, lower "
                      "--concurrency or --threads."));
    return ExitStatus::no_result;
  }
}

}  // namespace

int run_program(const std::vector<std::string>& words) {
  survive_failed_writes();
  return static_cast<int>(run_command(words));
}

}  // namespace tokenpace::cli
