#include "commands/explain/render.h"

#include "base/json_span.h"
#include "support/expect.h"

namespace tokenpace::explain {
namespace {

// A wait of one second, with no figure for a cold start.
Explanation mostly_prefill() {
  return {
      .conditions = {.target = "t", .timeout_ms = 120'000, .purpose = Purpose::usual},
      .mean = {.requests = 40,
               .wait_ms = 1'000,
               .parts_ms = {100, 0, 750, std::nullopt, 0, 150},
               .bases = {Basis::measured, Basis::measured, Basis::inferred}},
      .tail = {.requests = 2, .wait_ms = 2'000, .parts_ms = {100, 0, 750, std::nullopt, 0, 1'150}},
      .advice = {{.code = "shorter_prompt",
                  .title = "Halve the prompt",
                  .saved_ms = 375,
                  .evidence = "Prefill takes 750 ms.",
                  .apply = "Cut old turns.",
                  .route = {{"compress = {}", "may lose a fact"}}}},
      .limits = {"No request came after a pause."}};
}

TEST(ExplainOutput, ShowsEachPartWithItsShareAndHowItIsKnown) {
  EXPECT_EQ(render_explanation(mostly_prefill(), {}),
            "t\n"
            "  Requests  500 tokens in, 200 out, cold cache, openai-chat\n"
            "  Load      concurrency 1, warm connections, 120 s timeout\n"
            "\n"
            "The wait for first output, over 40 requests\n"
            "  mean           1.00 s  ░░░███████████████████····\n"
            "  slowest 5%     2.00 s  ░░░███████████████████······························\n"
            "\n"
            "                      mean   share   slowest 5%\n"
            "  ░   Network       100 ms     10%       100 ms   measured\n"
            "  ▓   Queue        0.00 ms      0%      0.00 ms   no load was applied\n"
            "  █   Prefill       750 ms     75%       750 ms   inferred\n"
            "  ▚   Cold start         –                    –   not measured\n"
            "  ▒   Thinking     0.00 ms      0%      0.00 ms   measured\n"
            "  ·   Other         150 ms     15%       1.15 s   the remainder\n"
            "\n"
            "What would help\n"
            "  1. Halve the prompt: saves about 375 ms\n"
            "     Prefill takes 750 ms.\n"
            "     → Cut old turns.\n"
            "       Or, for tokenpace serve, under [routes.default] or another route:\n"
            "         compress = {}  # may lose a fact\n"
            "\n"
            "What this cannot tell\n"
            "  - No request came after a pause.\n");
}

TEST(ExplainOutput, TheHeadlineNamesTheLargestPartAndTheBestAdvice) {
  EXPECT_THAT(headline_of(mostly_prefill()).sentences,
              ElementsAre("Of the mean wait of 1.00 s for a first output from t, 750 ms (75%) is "
                          "reading the prompt.",
                          "Halve the prompt: saves about 375 ms."));
}

TEST(ExplainOutput, OnlyAMeasuredSavingIsStatedWithoutAbout) {
  Explanation found = mostly_prefill();
  found.advice[0].basis = Basis::measured;
  EXPECT_EQ(headline_of(found).sentences.back(), "Halve the prompt: saves 375 ms.");
  found.advice[0].saved_ms.reset();
  EXPECT_EQ(headline_of(found).sentences.back(),
            "Halve the prompt: only a test can tell how much.");
}

TEST(ExplainOutput, SaysThatNothingWouldHelpOnlyWhereTheMainPartsAreKnown) {
  Explanation found = mostly_prefill();
  found.advice.clear();
  EXPECT_THAT(render_explanation(found, {}),
              HasSubstr("\nNothing that tokenpace knows of would save 5% of this wait.\n"));
  found.mean.parts_ms.at(static_cast<std::size_t>(Part::queue)).reset();
  EXPECT_THAT(render_explanation(found, {}),
              HasSubstr("\nThese requests cannot tell what would help.\n"));
}

TEST(ExplainOutput, APartThatWasNotMeasuredIsNullInJson) {
  const std::string text = render_explanation_json(std::array{mostly_prefill()}, {}, {}, {});
  const JsonObject json = scan_object(text);
  EXPECT_EQ(json["parts_ms"].raw(), R"({"network":100,"queue":0,"prefill":750,"cold_start":null,)"
                                    R"("thinking":0,"other":150})");
  EXPECT_EQ(json["basis"]["prefill"].text(), "inferred");
  EXPECT_EQ(json["basis"]["cold_start"].raw(), "null");
  EXPECT_EQ(json["advice"].items().at(0)["saved_ms"].raw(), "375");
  EXPECT_EQ(json["limits"].raw(), R"(["No request came after a pause."])");
}

}  // namespace
}  // namespace tokenpace::explain
