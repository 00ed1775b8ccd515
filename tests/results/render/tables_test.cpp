#include "results/render/tables.h"

#include "base/text.h"
#include "support/expect.h"
#include "support/summaries.h"

namespace tokenpace::results {
namespace {

TEST(Markdown, AReportHasItsVerdictSharedFactsAndRows) {
  EXPECT_EQ(render_markdown(made_up_run({{"a"}, {"b", 900}})),
            "### Latency: fail\n"
            "\n"
            "**FAIL** 1 of 2 results misses the budget ttft=500ms: for b, the first token is 900 "
            "ms at p95, where the budget asks for at most 500 ms. 1 of 2 results meets the budget "
            "ttft=500ms: a.\n"
            "\n"
            "- Run: r1 (bench)\n"
            "- Period: 2023-11-14 22:13 to 22:14 UTC\n"
            "- Requests: 500 tokens in, 101 out, cold cache, openai-chat\n"
            "- Load: concurrency 1, warm connections, 120 s timeout\n"
            "- Budget: ttft=500ms (for 95% of requests, first token at most 500 ms)\n"
            "\n"
            "|  | First output median | First output p95 | Token rate p95 | Whole reply p95 | "
            "Replies per second | failed |  |\n"
            "|---|--:|--:|--:|--:|--:|--:|---|\n"
            "| a | 100 ms | 100 ms | 200 /s | 600 ms | 1.00 | 0/100 | PASS |\n"
            "| b | 900 ms | 900 ms | 200 /s | 1.40 s | 1.00 | 0/100 | **FAIL** |\n");
}

TEST(Markdown, UsersTextCannotAddAColumnALinkOrAMention) {
  EXPECT_EQ(markdown_table({{{"name"}, {"n"}}, {{"a|b [x](http://y) @z <i>"}}}, "lr"),
            "| name | n |\n"
            "|---|--:|\n"
            R"(| a\|b \[x\](http\://y) \@z \<i\> |  |)"
            "\n");
  EXPECT_EQ(markdown_warnings({{"code", "*x*"}}), "\n> **Warning:** \\*x\\*\n");
}

// The cell of that column in the first row. No cell may hold a comma.
std::string csv_cell(const RunSummary& run, std::string_view column) {
  const std::string csv = render_csv(run);
  const auto lines = split(csv, '\n');
  const auto names = split(lines.at(0), ',');
  const auto cells = split(lines.at(1), ',');
  EXPECT_EQ(cells.size(), names.size());
  return std::string(cells.at(std::ranges::find(names, column) - names.begin()));
}

TEST(Csv, EachFigureIsUnderItsNameAndAnUnknownOneIsEmpty) {
  const RunSummary run = made_up_run({{.ttft_ms = 900, .failures = 1}});
  EXPECT_EQ(csv_cell(run, "run"), "r1");
  EXPECT_EQ(csv_cell(run, "verdict"), "fail");
  EXPECT_EQ(csv_cell(run, "failed"), "1");
  EXPECT_EQ(csv_cell(run, "ttft_ms_n"), "99");
  EXPECT_EQ(csv_cell(run, "ttft_ms_p95"), "900");
  EXPECT_EQ(csv_cell(run, "tps_p5_low"), "200");
  EXPECT_EQ(csv_cell(run, "error"), "HTTP 500");
  EXPECT_EQ(csv_cell(run, "task_ms_p50"), "");
  EXPECT_EQ(csv_cell(run, "cost_usd"), "");
}

TEST(Csv, ANameIsNeverAFormula) { EXPECT_EQ(csv_cell(made_up_run({{"=1+1"}}), "target"), "'=1+1"); }

TEST(Csv, ATagWithTheNameOfAFigureGetsAColumnOfItsOwn) {
  RunSummary run = made_up_run({{}});
  run.selection = {.by = {"failed"}};
  run.results[0].info.slice = {.keys = {{"failed", "no"}}};
  EXPECT_EQ(csv_cell(run, "by_failed"), "no");
  EXPECT_EQ(csv_cell(run, "failed"), "0");
}

}  // namespace
}  // namespace tokenpace::results
