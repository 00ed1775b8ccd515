#include <memory>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/result_printer.h"
#include "cli/stored_runs.h"

namespace tokenpace::cli {
namespace {

struct ReportFlags {
  std::optional<std::string> run, db;
  bool json = false;
};

ExitStatus run_report(const ReportFlags& flags) {
  const StoredRun stored(flags.run.value_or("last"), flags.db);
  RunSummary summary{.run = stored.run()};
  ResultPrinter printer(flags.json);
  for (const ResultInfo& info : stored.results())
    summary.results.push_back(summarise(info, stored.observe(info)));
  return printer.finish(summary) ? ExitStatus::done : ExitStatus::no_result;
}

}  // namespace

Command report_command() {
  auto flags = std::make_shared<ReportFlags>();
  return {
      .name = "report",
      .summary = "Show a stored run again",
      .examples =
          "Examples:\n"
          "  tokenpace report last\n"
          "  tokenpace report last:sim/fast --json",
      .groups = {{"Options",
                  {{"RUN", "", "An id, last (default) or a file of records;\nRUN:TARGET for a part",
                    text_into(flags->run)},
                   json_flag(flags->json),
                   database_flag(flags->db)}}},
      .run = [flags] { return run_report(*flags); }};
}

}  // namespace tokenpace::cli
