#include "commands/pick/ranking.h"

#include "commands/pick/published.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::pick {
namespace {

Candidate model(const char* name, double ttft_ms, std::optional<double> quality,
                std::optional<double> cost, int requests = 100) {
  const ResultInfo info{.conditions = {.target = name, .budget = "ttft=500ms", .quality = quality},
                        .ending = StopReason::limit};
  RecordTotals tally;
  const results::Observations observations = observe(requests, [&](std::int64_t id) {
    Record record = good_record(id, ttft_ms + static_cast<double>(id * 7 % 20));
    record.cost_usd = cost;
    tally.add(record);
    return record;
  });
  const results::ResultSummary summary = results::summarise(info, observations);
  return candidate_of(info.conditions, &summary, tally, nullptr, {});
}

std::string names(const std::vector<Candidate>& candidates) {
  std::string all;
  for (const Candidate& each : candidates) all += each.name;
  return all;
}

TEST(Pick, DropsFirstAndThenRanksByOneFigureAlone) {
  const std::vector all{model("a", 100, 0.6, 1), model("b", 200, 0.9, 3), model("c", 300, 0.8, 2),
                        model("x", 900, 1, 0.1)};
  EXPECT_EQ(names(pick_among(all, {}).ranked), "bca");
  EXPECT_EQ(names(pick_among(all, {.rank = Rank::latency}).ranked), "abc");
  const Pick floored = pick_among(all, {.min_quality = 0.7});
  EXPECT_EQ(floored.rank, Rank::cost);
  EXPECT_EQ(names(floored.ranked) + "/" + names(floored.excluded), "cb/ax");
}

TEST(Pick, GuessesNoUnknownFigure) {
  const std::vector all{model("a", 100, {}, {}), model("b", 200, 0.9, 3),
                        model("c", 100, 0.9, 1, 10)};
  EXPECT_EQ(pick_among(all, {}).rank, Rank::latency);
  EXPECT_EQ(names(pick_among(all, {.min_quality = 0.5}).undecided), "ac");
  const Pick by_cost = pick_among(all, {.rank = Rank::cost});
  EXPECT_EQ(names(by_cost.ranked), "ba");
  EXPECT_THAT(to_json(by_cost.warnings), HasSubstr("price of a is unknown"));
}

TEST(Pick, NamesTiesAndTheFrontier) {
  const Pick pick =
      pick_among({model("a", 100, 0.5, 1), model("b", 101, 0.9, 1), model("c", 200, 0.9, 1)},
                 {.rank = Rank::latency});
  EXPECT_THAT(pick.tied, ElementsAre("b"));
  EXPECT_TRUE(pick.ranked[0].on_frontier && pick.ranked[1].on_frontier &&
              !pick.ranked[2].on_frontier);
}

results::Quality graded(int right, int wrong, int cases) {
  results::Quality quality{.cases = cases};
  for (int i = 0; i < right + wrong; ++i) quality.grades[i] = i < right;
  return quality;
}

TEST(Quality, IsOnlyAsSureAsItsCases) {
  EXPECT_NEAR(graded(8, 2, 10).interval().low.value_or(0), 0.4439, 1e-4);
  EXPECT_NEAR(graded(8, 2, 10).interval().high.value_or(0), 0.9748, 1e-4);
  EXPECT_EQ(results::quality_verdict(graded(9, 1, 10), 0.8), results::Verdict::undecided);
  EXPECT_EQ(results::quality_verdict(graded(90, 10, 100), 0.8), results::Verdict::pass);
  EXPECT_EQ(results::quality_verdict(graded(0, 40, 100), 0.8), results::Verdict::fail);
  EXPECT_EQ(results::quality_verdict(graded(40, 0, 100), 0.8), results::Verdict::undecided);
  EXPECT_FALSE(results::differ_clearly(graded(90, 10, 100), graded(87, 13, 100)));
  EXPECT_TRUE(results::differ_clearly(graded(90, 10, 100), graded(80, 20, 100)));
}

TEST(Published, IsAdjustedForLengthCacheAndOutput) {
  const auto sonnet = [](const PublishedQuestion& question) {
    const auto all = estimate_from_published(question);
    return *std::ranges::find(all, "Claude Sonnet 4", &PublishedEstimate::model);
  };
  EXPECT_NEAR(sonnet({.input_tokens = 32'000}).ttft_p50_ms, 2'000, 1e-6);
  EXPECT_NEAR(sonnet({.input_tokens = 100'000, .warm = true}).ttft_p50_ms, 700, 1e-6);
  EXPECT_NEAR(sonnet({.output_tokens = 500}).total_p95_ms.value_or(0), 12'000, 1e-6);
  const auto voice = estimate_from_published({.budget = "voice"});
  EXPECT_EQ(std::ranges::count(voice, results::Verdict::pass, &PublishedEstimate::verdict), 1);
  EXPECT_EQ(voice.front().model, "Llama 3.1 8B");
}

}  // namespace
}  // namespace tokenpace::pick
