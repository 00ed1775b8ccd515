#include "commands/compare/render.h"

#include "base/json_span.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::compare {
namespace {

// Requests that are all alike, to a target that alternated with the other.
ComparedSide steady_side(std::string target, double ttft_ms, std::int64_t requests = 300) {
  return {
      .run = "r1",
      .info = {.conditions = {.target = std::move(target),
                              .timeout_ms = 120'000,
                              .interleaved = true},
               .ending = StopReason::limit},
      .observations = observe(requests, [&](std::int64_t id) { return good_record(id, ttft_ms); })};
}

Comparison against_200_ms(const ComparedSide& after) {
  return compare_results({steady_side("old", 200, after.observations.requests())}, {after}, {});
}

TEST(CompareOutput, ARegressionShowsEachRatioAndNamesWhatIsSlower) {
  EXPECT_EQ(render_comparison(against_200_ms(steady_side("new", 220)), {}),
            "Before  old, run r1: 500 tokens in, 200 out, cold cache, openai-chat; concurrency 1, "
            "alternating with the other targets, warm connections, 120 s timeout\n"
            "After   new, run r1: 500 tokens in, 200 out, cold cache, openai-chat; concurrency 1, "
            "alternating with the other targets, warm connections, 120 s timeout\n"
            "\n"
            "                           before     after   ratio         interval   verdict\n"
            "  First token median       200 ms    220 ms   1.100   1.100 to 1.100   slower\n"
            "  First token p95          200 ms    220 ms   1.100   1.100 to 1.100   slower\n"
            "  Whole reply median       700 ms    720 ms   1.029   1.029 to 1.029   same\n"
            "  Whole reply p95          700 ms    720 ms   1.029   1.029 to 1.029   same\n"
            "  Time per token median   5.00 ms   5.00 ms   1.000   1.000 to 1.000   same\n"
            "  Time per token p95      5.00 ms   5.00 ms   1.000   1.000 to 1.000   same\n"
            "  Longest gap median      6.00 ms   6.00 ms   1.000   1.000 to 1.000   same\n"
            "  Longest gap p95         6.00 ms   6.00 ms   1.000   1.000 to 1.000   same\n"
            "  Failed                    0/300     0/300                            not higher\n"
            "\n"
            "REGRESSION  Slower in first token median (+10.0%), first token p95 (+10.0%).\n");
}

TEST(CompareOutput, TheHeadlineSaysWhichTargetIsBetter) {
  const auto opening = [](double ttft_ms, std::int64_t requests) {
    const results::Headline headline =
        headline_of(against_200_ms(steady_side("new", ttft_ms, requests)));
    return headline.word + ": " + headline.sentences.front();
  };
  EXPECT_EQ(opening(200, 300), "SAME: new is as fast as old.");
  EXPECT_EQ(opening(100, 300), "FASTER: new is faster than old.");
  EXPECT_EQ(opening(300, 300), "REGRESSION: new is worse than old.");
  EXPECT_EQ(opening(200, 5), "UNDECIDED: new cannot yet be told apart from old.");
}

TEST(CompareOutput, ACommentEscapesATargetsNameAndStressesOnlyRegressions) {
  const std::string comment = render_comparison_markdown(against_200_ms(steady_side("@a|b", 220)));
  EXPECT_THAT(comment, testing::StartsWith("### Latency: regression\n"));
  EXPECT_THAT(comment, HasSubstr("\n- After: \\@a\\|b, run r1: "));
  EXPECT_THAT(
      comment,
      HasSubstr(
          "\n| First token median | 200 ms | 220 ms | 1.100 | 1.100 to 1.100 | **slower** |\n"));
  EXPECT_THAT(comment, HasSubstr("\n| Failed | 0/300 | 0/300 |  |  | not higher |\n"));
}

TEST(CompareOutput, JsonGivesTheVerdictAndEachChangeByMetricAndPercentile) {
  const std::string text = render_comparison_json(against_200_ms(steady_side("new", 220)));
  const JsonObject json = scan_object(text);
  EXPECT_EQ(json["verdict"].text(), "slower");
  EXPECT_EQ(json["regression"].raw(), "true");
  const JsonSpan median = json["changes"]["ttft_ms"]["p50"];
  EXPECT_EQ(median["before"].raw(), "200");
  EXPECT_EQ(median["after"].raw(), "220");
  EXPECT_EQ(median["ratio"].raw(), "1.1");
  EXPECT_EQ(json["changes"]["tps"]["p5"]["ratio"].raw(), "1");  // a rate's slow tail
}

}  // namespace
}  // namespace tokenpace::compare
