#include "results/render/headline.h"

#include "support/expect.h"
#include "support/summaries.h"

namespace tokenpace::results {
namespace {

std::string headline_for(const std::vector<MadeUpResult>& results) {
  return render_headline(headline_of(made_up_run(results)), {});
}

TEST(Headline, APassGivesItsEvidenceAndThePeriodThatItCovers) {
  EXPECT_EQ(headline_for({{}}),
            "PASS  t meets every clause of the budget ttft=500ms, with 95% confidence: 100 of 100 "
            "requests had their first token within 500 ms. This was measured over 100 s. It "
            "cannot rule out a stall or slowdown that comes less often.\n");
}

TEST(Headline, AFailGivesTheFigureAndTheLimit) {
  EXPECT_EQ(headline_for({{.ttft_ms = 900}}),
            "FAIL  t misses the budget ttft=500ms: 0 of 100 requests had their first token within "
            "500 ms, where 95% must. The first token is 900 ms at p95, where the budget asks for "
            "at most 500 ms.\n");
}

TEST(Headline, AnUndecidedResultSaysHowManyRequestsWouldSettleIt) {
  EXPECT_EQ(headline_for({{.requests = 20}}),
            "UNDECIDED  20 of 20 requests had their first token within 500 ms, which neither "
            "shows nor rules out 95%. About 59 requests in all should settle it.\n");
}

TEST(Headline, EachVerdictHasItsOwnColour) {
  EXPECT_EQ(headline_of(made_up_run({{}})).color, Color::green);
  EXPECT_EQ(headline_of(made_up_run({{.requests = 20}})).color, Color::yellow);
  EXPECT_EQ(headline_of(made_up_run({{.ttft_ms = 900}})).color, Color::red);
}

TEST(Headline, WithoutABudgetThereAreFiguresAndNoVerdict) {
  EXPECT_EQ(headline_for({{.budget = {}}}),
            "MEASURED  t gave its first output after a median of 100 ms, and within 100 ms for "
            "95% of replies. There is no verdict without a budget: add one, such as --budget "
            "chat.\n");
}

TEST(Headline, ATailIsNotQuotedFromTooFewRequests) {
  EXPECT_THAT(headline_of(made_up_run({{.requests = 12, .failures = 2, .budget = {}}})).sentences,
              ElementsAre("t gave its first output after a median of 100 ms, over 10 successful "
                          "requests.",
                          "2 of 12 requests failed.", HasSubstr("no verdict")));
}

TEST(Headline, NoRequestsAndNoSuccessesAreNotVerdicts) {
  EXPECT_EQ(headline_for({{.requests = 0}}), "NO DATA  No request was measured to its end.\n");
  const Headline failed = headline_of(made_up_run({{.failures = 100}}));
  EXPECT_EQ(failed.word, "ALL FAILED");
  EXPECT_EQ(failed.sentences.front(), "No request succeeded: HTTP 500.");
}

TEST(Headline, SeveralResultsTakeTheWorstVerdictAndNameEach) {
  EXPECT_EQ(headline_for({{"a"}, {"b", 900}, {"c", 100, 20}}),
            "FAIL  1 of 3 results misses the budget ttft=500ms: for b, the first token is 900 ms "
            "at p95, where the budget asks for at most 500 ms. 1 of 3 results is undecided on the "
            "budget ttft=500ms: c. 1 of 3 results meets the budget ttft=500ms: a.\n");
  EXPECT_EQ(headline_for({{"a"}, {"b"}, {"c"}}),
            "PASS  All 3 results meet the budget ttft=500ms.\n");
}

TEST(Headline, AFailingResultWithNoBudgetPreventsAPass) {
  const Headline headline =
      headline_of(made_up_run({{"a"}, {.target = "b", .failures = 100, .budget = {}}}));
  EXPECT_EQ(headline.word, "UNDECIDED");
  EXPECT_THAT(headline.sentences,
              ElementsAre("Every request failed for b, which has no budget: HTTP 500.",
                          "1 of 2 results meets the budget ttft=500ms: a."));
}

TEST(Headline, AWarningIsGivenOnceAndNamesTheResultsThatItIsAbout) {
  RunSummary run = made_up_run({{"a"}, {"b"}, {"c"}});
  run.results[0].warnings = {{"all", "Same."}, {"two", "Pair."}, {"unlike", "1 late."}};
  run.results[1].warnings = {{"all", "Same."}, {"two", "Pair."}, {"one", "Only."}};
  run.results[2].warnings = {{"all", "Same."}, {"unlike", "2 late."}};
  EXPECT_THAT(
      warnings_of(run),
      ElementsAre(Warning{"all", "Same."}, Warning{"two", "(a, and 1 other result) Pair."},
                  Warning{"unlike", "(a) 1 late. Likewise, with other figures, in 1 other result."},
                  Warning{"one", "(b) Only."}));
}

}  // namespace
}  // namespace tokenpace::results
