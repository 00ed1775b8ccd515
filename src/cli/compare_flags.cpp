// The flags and help of `compare`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/compare/comparison.h"
#include "commands/compare/driver.h"

namespace tokenpace::cli {

constexpr const char* compare_examples = R"(Exit status:
  0 same or faster, 1 a regression, 2 bad input, 3 undecided, 4 the first
  target answered nothing, 130 interrupted

With no --requests or --duration, two targets are measured until it is
decided: for at most 10 minutes each, and 300 requests where they are paid for.

Examples:
  tokenpace compare 3fa1c09b2e last
  tokenpace compare main.jsonl branch.jsonl --metric ttft.p95 --markdown
  tokenpace compare localhost:8001 localhost:8002 --concurrency 8)";

Command compare_command() {
  auto options = std::make_shared<compare::CompareOptions>();
  compare::CompareRule& rule = options->rule;
  const auto set_tolerance = [&rule](Text name, Text text) {
    rule.tolerance = parse_share(name, text);
    rule.tolerance_given = true;
    if (rule.tolerance >= 1)
      throw Error(name + " must be under 100%.", "Write it like 5% or 0.05.");
  };
  const auto add_gates = [&rule](Text /*name*/, Text text) {
    for (const compare::Figure& figure : compare::parse_figures(text)) {
      if (std::ranges::count(rule.gates, figure) == 0) rule.gates.push_back(figure);
    }
  };
  return {.name = "compare",
          .summary = "Say whether two runs, or two targets, really differ",
          .examples = compare_examples,
          .groups = groups_with(
              options->bench,
              {{"RUN", "",
                "Before and after: two runs (an id, last or a file of\nrecords), or two targets to "
                "measure alternately.\nRUN:KEY=VALUE is a part of a run: last:release=1.4.\nOne "
                "run of a gateway compares the arms of its trial",
                texts_into(options->bench.targets), true},
               {"--tolerance", "SHARE", "Ignore a change smaller than this (default 5%)",
                set_tolerance},
               {"--drift", "SHARE",
                "How much two stored runs may differ with nothing\nchanged (default: learnt from "
                "earlier runs, or 16%)",
                share_into(rule.drift)},
               {"--metric", "NAME",
                "The figure that decides the verdict, such as\nttft.p95; may be repeated",
                add_gates, true},
               markdown_flag(options->markdown)},
              {"--capacity", "--up-to"}),
          .run = [options] { return run_compare(*options); }};
}

}  // namespace tokenpace::cli
