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
  const Database database = open_stored(flags.db);
  const Selection selection = select_run(database, flags.run.value_or("last"));
  RunSummary summary{.run = selection.run};
  ResultPrinter printer(flags.json);
  for (const ResultInfo& info : selection.results) {
    Observations observations;
    database.for_each_record(selection.run.id, info.index,
                             [&](const Record& record) { observations.add(record); });
    observations.close();
    summary.results.push_back(summarise(info, observations));
  }
  return printer.finish(summary) ? ExitStatus::done : ExitStatus::no_result;
}

}  // namespace

Command report_command() {
  auto flags = std::make_shared<ReportFlags>();
  return {.name = "report",
          .summary = "Show a stored run again",
          .examples =
              "Examples:\n"
              "  tokenpace report last\n"
              "  tokenpace report last:sim/fast --json",
          .groups = {{"Options",
                      {{"RUN", "", "An id or last (default); RUN:TARGET for a part",
                        text_into(flags->run)},
                       json_flag(flags->json),
                       database_flag(flags->db)}}},
          .run = [flags] { return run_report(*flags); }};
}

}  // namespace tokenpace::cli
