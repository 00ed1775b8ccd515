#include "results/render/terminal.h"

#include "results/render/overview.h"
#include "results/render/savings.h"
#include "results/render/spend.h"
#include "support/expect.h"
#include "support/summaries.h"

namespace tokenpace::results {
namespace {

TEST(Terminal, ColumnsAlignByCharactersAndNotByBytes) {
  EXPECT_EQ(table({}, {{{"é"}, {"1"}, {"x"}}, {{"long"}, {"100"}}}, "lrl"),
            "  é        1   x\n"
            "  long   100\n");
}

TEST(Terminal, ColourIsAddedOnlyOnRequestAndMovesNoColumn) {
  const std::vector<Row> rows{{{"a", Color::red}, {"b"}}, {{"ccc"}, {"d"}}};
  EXPECT_EQ(table({}, rows, "ll", ""), "a     b\nccc   d\n");
  EXPECT_EQ(table({.colour = true}, rows, "ll", ""), "\x1b[1;31ma\x1b[0m     b\nccc   d\n");
}

TEST(Terminal, AParagraphWrapsUnderItsOwnText) {
  EXPECT_EQ(Style{.width = 16}.paragraph(Color::plain, "note: ", "one two three four"),
            "note: one two\n"
            "      three\n"
            "      four\n");
}

TEST(Terminal, AnErrorGivesItsCauseAndThenItsFix) {
  EXPECT_EQ(render_error(Error("no such run.", "List them."), {}),
            "error: no such run.\n"
            "       List them.\n");
}

TEST(Terminal, AResultHasItsConditionsFiguresClausesAndVerdict) {
  const ResultSummary result = MadeUpResult{.ttft_ms = 900}.summary();
  EXPECT_EQ(render_conditions(result.info.conditions, {}) + render_findings(result, {}),
            "t\n"
            "  Requests  500 tokens in, 101 out, cold cache, openai-chat\n"
            "  Load      concurrency 1, warm connections, 120 s timeout\n"
            "  Stops     after 100 requests\n"
            "  Measured  100 requests in 100 s; 1.00 replies and 101 tokens per second\n"
            "  Streaming saves a median of 500 ms of the 1.40 s wait for a whole reply\n"
            "\n"
            "                    median       p95   95% interval         p99     worst\n"
            "  First token       900 ms    900 ms   900 ms to 900 ms       –    900 ms\n"
            "  Whole reply       1.40 s    1.40 s   1.40 s to 1.40 s       –    1.40 s\n"
            "  Token rate        200 /s    200 /s   200 /s to 200 /s       –    200 /s\n"
            "  Time per token   5.00 ms   5.00 ms   5.00 ms to 5.00 ms     –   5.00 ms\n"
            "  Longest gap      6.00 ms   6.00 ms   6.00 ms to 6.00 ms     –   6.00 ms\n"
            "\n"
            "  ✗ First token   p95 ≤ 500 ms   900 ms   100 of 100 missed\n"
            "  ✓ Success       ≥ 95%            100%   0 of 100 missed\n"
            "\n"
            "FAIL  t misses the budget ttft=500ms: 0 of 100 requests had their first token within "
            "500 ms, where 95% must.\n");
}

TEST(Terminal, AResultWithNoSuccessHasNoFigures) {
  EXPECT_EQ(render_findings(MadeUpResult{.requests = 3, .failures = 3}.summary(), {}),
            "  Measured  3 requests in 2.00 s, 3 failed (HTTP 500)\n");
}

TEST(Terminal, TheOverviewHasARowForEachResultAndMarksAnUnsureTail) {
  const RunSummary run = made_up_run({{"a"}, {"b", 900}, {"c", 100, 20}, {"d", 100, 5, 5}});
  EXPECT_EQ(
      render_overview(run, {}),
      "    First output             Token rate   Whole reply      Replies\n"
      "          median       p95          p95           p95   per second   failed\n"
      "a         100 ms    100 ms       200 /s        600 ms         1.00    0/100   PASS\n"
      "b         900 ms    900 ms       200 /s        1.40 s         1.00    0/100   FAIL\n"
      "c         100 ms   ~100 ms      ~200 /s       ~600 ms         1.02     0/20   UNDECIDED\n"
      "d              –         –            –             –         0.00      5/5   ALL FAILED\n"
      "  ~ too few independent requests: the true figure may be worse\n");
}

TEST(Terminal, ASavingThatIsUnknownOrNegativeSaysSo) {
  const std::vector<Saving> savings{{"chat", "cascade", 1'200, -50, {}}};
  EXPECT_EQ(render_savings(savings, {}),
            "\nSaved, by estimate\n"
            "  Route   Applied   Requests       Time     Money\n"
            "  chat    cascade      1,200   −50.0 ms   unknown\n");
}

TEST(Terminal, EstimatesHaveATotalOnlyWhereEveryCostIsKnown) {
  std::vector<Estimate> estimates{
      {.target = "a", .requests = 10, .input_tokens = 5'000, .output_tokens = 20, .cost_usd = 1},
      {.target = "b", .exact_count = false, .requests = 1, .cost_usd = 0.5}};
  EXPECT_EQ(render_estimates(estimates, {}),
            "Estimate  a: 10 requests, about 5,000 tokens in and 20 out, about $1.00.\n"
            "          b: at most 1 request, about 0 tokens in and 0 out, about $0.50.\n"
            "          In all, about $1.50.\n");
  estimates[1].cost_usd.reset();
  EXPECT_THAT(render_estimates(estimates, {}),
              testing::EndsWith("at an unknown price (give --price or --prices).\n"));
}

}  // namespace
}  // namespace tokenpace::results
