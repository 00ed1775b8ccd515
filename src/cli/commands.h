#pragma once
#include "cli/command.h"

namespace tokenpace::cli {

Command bench_command();
Command demo_command();
Command report_command();
Command runs_command();
Command sim_command();

}  // namespace tokenpace::cli
