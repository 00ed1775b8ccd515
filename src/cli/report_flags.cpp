// The flags and help of `report`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/report/driver.h"

namespace tokenpace::cli {

constexpr const char* report_examples = R"(Group with --by:
  target, model, region, length (a bucket of the prompt's), quartile, cache,
  connection, hour, weekday, day, run, any tag, or any field of a record

Exit status:
  0, or with --budget: 0 passed, 1 missed, 3 undecided, 4 nothing succeeded

Examples:
  tokenpace report last --html run.html
  tokenpace report last --budget 'ttft.p99<500ms'
  tokenpace report --since 7d --by target,hour
  tokenpace report all --by gpu --where 'length>=2k,cache=miss' --csv
  tokenpace report vllm-results.json)";

Command report_command() {
  auto options = std::make_shared<report::ReportOptions>();
  results::RunSummary::Selection& selection = options->selection;
  return {
      .name = "report",
      .summary = "Show, group and filter stored runs, in the terminal or as a page",
      .examples = report_examples,
      .groups =
          {{"Options",
            {{"RUN", "",
              "A run's id, last, all, or a results file from\ntokenpace or another benchmark. "
              "RUN:TARGET takes one\ntarget. The default is last, or all when you group or\nfilter",
              texts_into(options->runs), true},
             {"--by", "KEY,…", "Group the requests by these", keys_into(selection.by), true},
             {"--where", "CONDITION",
              "Keep only matching requests: cache=hit, 'ttft>1s',\n'gpu=a|b'",
              conditions_into(selection.where), true},
             {"--since", "WHEN", "Keep requests since then: 7d, or a date such as\n2026-03-31",
              text_into(options->since)},
             {"--until", "WHEN", "Keep requests before then", text_into(options->until)},
             {"--local-time", "", "Hours and dates are in your time zone, not UTC",
              switch_on(selection.local_time)},
             {"--budget", "TEXT", "Judge the requests against this budget",
              text_into(options->budget)}}},
           {"Output",
            {json_flag(options->json),
             {"--csv", "", "Print a row for each result", switch_on(options->csv)},
             markdown_flag(options->markdown),
             html_flag(options->html),
             database_flag(options->db)}}},
      .run = [options] { return run_report(*options); }};
}

}  // namespace tokenpace::cli
