#include "cli/program.h"

#include <algorithm>

#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/common/console.h"
#include "commands/demo/driver.h"
#include "commands/tune/process_supervisor.h"

namespace tokenpace::cli {
namespace {

constexpr const char* program_examples = R"(Examples:
  tokenpace demo                                 no server or key needed
  tokenpace bench localhost:8080                 how fast is this endpoint?
  tokenpace bench localhost:8080 --budget voice  fast enough for a voice app?
  tokenpace explain localhost:8080               where does the wait come from?
  tokenpace pick small large --budget chat       which model fits?
  tokenpace plan --run last --scale 3            how many replicas for that?
  tokenpace compare main.jsonl last              was that change real?
  tokenpace tune llama.cpp --model m.gguf        which engine settings?
  tokenpace report last --html run.html          a page to look at and share
  tokenpace watch localhost:8080 --budget voice  does it hold, day and night?
  tokenpace serve localhost:8080 --budget voice  and for live traffic?
  tokenpace collect --budget task=3s             or from your app's traces?)";

Command demo_command() {
  auto db = std::make_shared<std::optional<std::string>>();
  return {.name = "demo",
          .summary = "A tour of bench, explain and pick; needs no key",
          .groups = {{"Options", {database_flag(*db)}}},
          .run = [db] { return demo::run_demo(*db); }};
}

// Gives --encoding to each command that can be given a file of data, beside the flag that names it.
void add_encoding_flag(Command& command) {
  for (Command& inner : command.commands) add_encoding_flag(inner);
  if (command.name == "delete") return;  // whose RUN is never a file
  for (const char* name : {"--prompts", "--trace", "--eval", "--run", "RUN", "FILE"}) {
    for (FlagGroup& group : command.groups) {
      if (std::ranges::count(group.flags, name, &Flag::name) == 0) continue;
      group.flags.push_back(
          {"--encoding", "NAME",
           "The text encoding of your data files, such as\nwindows-1252 (default UTF-8)",
           [](Text /*name*/, Text text) { set_data_encoding(text); }});
      return;
    }
  }
}

ExitStatus run_command(const std::vector<std::string>& words) {
  try {
    Command program{
        .name = "tokenpace",
        .summary = "Measures an LLM endpoint's latency, and says whether it meets a budget.",
        .examples = program_examples,
        .commands = {bench_command(), explain_command(), pick_command(), plan_command(),
                     compare_command(), tokens_command(), report_command(), watch_command(),
                     tune_command(), serve_command(), collect_command(), runs_command(),
                     sim_command(), demo_command()}};
    add_encoding_flag(program);
    program.commands.push_back(completions_command(program));
    program.commands.push_back(manual_command(program));
    return parse_and_run(program, words);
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
  if (!words.empty() && words.front() == tune::supervisor_word)
    tune::run_supervisor({words.begin() + 1, words.end()});
  return static_cast<int>(run_command(words));
}

}  // namespace tokenpace::cli
