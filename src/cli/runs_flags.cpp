// The flags and help of `runs`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/runs/driver.h"

namespace tokenpace::cli {

Command runs_command() {
  auto options = std::make_shared<runs::RunsOptions>();
  const Flag db = database_flag(options->db);
  const Command showing{
      .name = "show",
      .summary = "Print one request or task",
      .groups = {{"Options",
                  {{"ID", "", "A reply's x-request-id, or a response's or trace's id",
                    texts_into(options->ids), true},
                   {"--run", "RUN", "Look only in this run (default all)",
                    texts_into(options->runs), true},
                   json_flag(options->json),
                   db}}},
      .run = [options] { return show_record(*options); }};
  const Command exporting{
      .name = "export",
      .summary = "Write runs' records as JSON Lines or CSV",
      .groups = {{"Options",
                  {{"RUN", "", "Runs' ids, all, or last (default)", texts_into(options->runs),
                    true},
                   {"--where", "CONDITION", "Only these records, as in report; may be repeated",
                    texts_into(options->where), true},
                   {"--records", "FILE", "Write here, not to standard output; CSV for .csv",
                    text_into(options->records)},
                   {"--csv", "", "Write CSV whatever the file's name", switch_on(options->csv)},
                   db}}},
      .run = [options] { return export_runs(*options); }};
  const Command importing{
      .name = "import",
      .summary = "Store an export, or results of vLLM, SGLang, AIPerf or GuideLLM",
      .groups = {{"Options",
                  {{"FILE", "",
                    "The format is detected. Requests that are already\nstored are not added again",
                    texts_into(options->runs), true},
                   {"--tag", "KEY=VALUE", "Label the runs; may be repeated",
                    texts_into(options->tags), true},
                   {"--attribute", "KEY", "Keep this attribute of spans as a tag; may be\nrepeated",
                    texts_into(options->attributes), true},
                   json_flag(options->json),
                   db}}},
      .run = [options] { return import_runs(*options); }};
  const Command deleting{
      .name = "delete",
      .summary = "Delete runs and their records",
      .groups = {{"Options",
                  {{"RUN", "", "Runs' ids, or last", texts_into(options->runs), true}, db}}},
      .run = [options] { return delete_runs(*options); }};
  return {.name = "runs",
          .summary = "List, search, export, import or delete stored runs",
          .examples =
              "Examples:\n"
              "  tokenpace runs\n"
              "  tokenpace runs export last > requests.jsonl\n"
              "  tokenpace runs export last --records requests.csv\n"
              "  tokenpace runs import requests.csv profile_export.jsonl",
          .groups = {{"Options", {json_flag(options->json), db}}},
          .commands = {showing, exporting, importing, deleting},
          .run = [options] { return list_runs(*options); }};
}

}  // namespace tokenpace::cli
