// Tests of parsing and printing budgets.
#include "model/budget.h"

#include "support/expect.h"

namespace tokenpace {
namespace {

std::vector<std::string> clauses_of(std::string_view text) {
  std::vector<std::string> texts;
  for (const Clause& clause : parse_budget(text).clauses) texts.push_back(clause_text(clause));
  return texts;
}

TEST(Budget, PresetsHaveTheirPublishedLimits) {
  const std::vector<std::tuple<std::string, std::string, std::string, int>> presets{
      {"autocomplete", "200", "500", 16}, {"code", "200", "1500", 64},
      {"moderation", "500", "1000", 8},   {"translation", "500", "2000", 100},
      {"chat", "1000", "5000", 200},      {"document", "5000", "120000", 1000},
      {"report", "10000", "300000", 1000}};
  for (const auto& [name, ttfo, total, tokens] : presets) {
    EXPECT_THAT(clauses_of(name), ElementsAre("ttfo.p95<=" + ttfo + "ms",
                                              "total.p95<=" + total + "ms", "success>=95%"));
    EXPECT_EQ(parse_budget(name).output_tokens, tokens);
  }
  EXPECT_THAT(clauses_of("voice"),
              ElementsAre("ttfo.p95<=300ms", "tps.p95>=100", "total.p95<=2000ms", "success>=95%"));
  EXPECT_THAT(clauses_of("review"), ElementsAre("total.p95<=60000ms", "success>=95%"));
  EXPECT_EQ(clauses_of("debug"), clauses_of("review"));
  EXPECT_THAT(clauses_of("batch"), ElementsAre("success>=95%"));
  EXPECT_THAT(clauses_of("research"), ElementsAre("success>=95%"));
}

TEST(Budget, ALaterClauseReplacesOneOnTheSameMetricAndPercentile) {
  EXPECT_THAT(
      clauses_of("chat,ttfo=2s,ttfo.p99<3s"),
      ElementsAre("ttfo.p95<=2000ms", "total.p95<=5000ms", "ttfo.p99<=3000ms", "success>=95%"));
}

TEST(Budget, ToleratesCaseSpacesAndEitherSign) {
  EXPECT_THAT(clauses_of(" TTFT <= 0.3 s , tps >= 99.5,gap.p99.9<500us"),
              ElementsAre("ttft.p95<=300ms", "tps.p95>=99.5", "gap.p99.9<=0.5ms", "success>=95%"));
}

TEST(Budget, NamesWhatIsWrongAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases{{"ttft=300", "Write 300ms"},
                                                               {"vioce", "Did you mean voice?"},
                                                               {"ttf=1s", "Did you mean ttft?"},
                                                               {"tps<100", "wrong way"},
                                                               {"ttft>1s", "wrong way"},
                                                               {"ttft.p100=1s", "p50 to p99.99"},
                                                               {"tps.p5=10", "share of requests"},
                                                               {"ttft=-1s", "not a time"},
                                                               {"ttft=0ms", "above zero"},
                                                               {"tps=100ms", "not a number"},
                                                               {"tps=nan", "not a number"},
                                                               {"voice,", "empty clause"},
                                                               {"", "empty clause"},
                                                               {"success=1", "unknown metric"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(error_from([&] { parse_budget(bad.first); }), HasSubstr(bad.second)) << bad.first;
  }
}

TEST(Budget, EvenTheSmallestLimitIsPrintedSoThatItReadsBack) {
  EXPECT_EQ(clause_text(parse_budget("tps=0.00001").clauses[0]), "tps.p95>=0.000010");
  EXPECT_EQ(parse_budget("tps.p95>=0.000010").clauses, parse_budget("tps=0.00001").clauses);
  EXPECT_THAT(error_from([] { parse_budget("tps=0.0000001"); }), HasSubstr("a limit of zero"));
}

}  // namespace
}  // namespace tokenpace
