#pragma once
// The program's commands.
#include "cli/command.h"

namespace tokenpace::cli {

Command bench_command();
Command collect_command();
Command compare_command();
Command explain_command();
Command pick_command();
Command plan_command();
Command report_command();
Command runs_command();
Command serve_command();
Command sim_command();
Command tokens_command();
Command tune_command();
Command watch_command();

// These describe `program`, which must outlive them.
Command completions_command(const Command& program);
Command manual_command(const Command& program);

}  // namespace tokenpace::cli
