#include "commands/plan/plan.h"

#include <gmock/gmock.h>

#include "commands/plan/fit.h"
#include "commands/plan/render.h"
#include "support/recordings.h"

namespace tokenpace::plan {
namespace {

using engines::BatchingServer;
using engines::percentile_among;
using engines::recording_of;
using ::testing::Contains;
using ::testing::HasSubstr;

const engines::EngineSettings four_slots{.slots = 4};
constexpr engines::Load light{.requests = 1'000, .per_second = 0.8};

double true_p95_ms(double scale, std::int64_t replicas) {
  const engines::Load load{.requests = 10'000, .per_second = scale * light.per_second};
  return percentile_among(BatchingServer(four_slots, replicas, 7).serve(load), &Record::ttft_ms,
                          95);
}

TEST(Plan, FindsTheSettingsOfAnEngineFromOutside) {
  const ServerModel model = fit_server(recording_of(four_slots, 1, light, 8).loads).value();
  EXPECT_EQ(model.slots, 4);
  EXPECT_NEAR(model.prefill_ms + (model.usual_prompt / 2 * model.prefill_ms_per_context),
              four_slots.prefill_ms, 0.02);
  EXPECT_NEAR(model.token_ms, four_slots.step_ms + four_slots.step_ms_per_reply, 0.5);
  EXPECT_EQ(model.prefill, Prefill::in_steps);
}

TEST(Plan, FindsTheMemoryAndTheChunksOfAnEngine) {
  const engines::EngineSettings engine{.slots = 16, .chunk_tokens = 256, .memory_tokens = 3'000};
  const ServerModel model = fit_server(recording_of(engine, 1, light, 16).loads).value();
  EXPECT_NEAR(model.memory_tokens.value(), 3'000, 200);
  EXPECT_EQ(model.step_tokens, 256);
}

TEST(Plan, TheGatewayFillsEqualReplicasAsWellAsTheEmptiestFirstWould) {
  const engines::EngineSettings two_slots{.prefill_ms = 0.03, .slots = 2};
  const Recording recording = recording_of(two_slots, 3, {.requests = 2'000, .per_second = 1}, 4);
  const std::vector<Record> truth =
      BatchingServer(two_slots, 9, 7).serve({.requests = 10'000, .per_second = 6});
  ASSERT_LT(percentile_among(truth, &Record::ttft_ms, 95), 100);
  const Plan plan = make_plan({.scale = 6, .replicas = {9}, .budget = "ttft=300ms"}, recording, {});
  EXPECT_LT(plan.targets.front().forecasts.at(1).ttft_ms.at(95).value, 150);
}

TEST(Plan, NamesTheFewestReplicasThatMeetABudget) {
  const Plan plan =
      make_plan({.scale = 4, .budget = "ttft=800ms"}, recording_of(four_slots, 1, light, 8), {});
  ASSERT_GT(true_p95_ms(4, 2), 800);
  ASSERT_LT(true_p95_ms(4, 3), 800);
  EXPECT_EQ(plan.needed().value().replicas, 3);
  EXPECT_TRUE(plan.first().overloaded);
  EXPECT_EQ(headline_of(plan).word, "DOES NOT FIT");
  const stats::Interval interval = plan.targets.front().forecasts.at(1).ttft_ms.at(95).interval;
  EXPECT_LT(interval.low, true_p95_ms(4, 3));
  EXPECT_GT(interval.high, true_p95_ms(4, 3));
  const double headroom = plan.targets.front().headroom.value();
  EXPECT_LT(true_p95_ms(0.8 * headroom, 1), 800);
  EXPECT_GT(true_p95_ms(1.25 * headroom, 1), 800);
}

TEST(Plan, DoesNotGuessAtSlotsThatItNeverSawFilled) {
  const engines::Load rare{.requests = 400, .per_second = 0.1};
  const Plan plan =
      make_plan({.scale = 40, .budget = "ttft=800ms"}, recording_of({.slots = 6}, 1, rare, 0), {});
  EXPECT_FALSE(plan.can_tell());
  EXPECT_EQ(plan.needed().value().replicas, std::nullopt);
  EXPECT_EQ(plan.first().verdict, results::Verdict::undecided);
  EXPECT_THAT(plan.limits, Contains(HasSubstr("--probe")));
}

TEST(Plan, NoNumberOfReplicasMendsASlowModel) {
  const Plan plan = make_plan({.budget = "ttft=50ms"}, recording_of(four_slots, 1, light, 8), {});
  EXPECT_EQ(plan.needed().value().low, std::nullopt);
  EXPECT_THAT(headline_of(plan).sentences.front(), HasSubstr("No number of replicas"));
}

TEST(Plan, GivesNoFiguresFromAModelThatMissesWhatWasMeasured) {
  Recording recording = recording_of(four_slots, 1, light, 0);
  // The probe met another, far quicker server.
  const engines::EngineSettings quick{.step_ms = 2, .prefill_ms = 0.01, .slots = 512};
  recording.loads.push_back(
      engines::traffic_on(quick, 1, {.requests = 3'000, .users = 8, .from = light.from + 48h}, 1));
  const Plan plan = make_plan({.budget = "ttft=5s"}, recording, {});
  EXPECT_EQ(headline_of(plan).word, "CANNOT TELL");
  EXPECT_EQ(plan.first().verdict, results::Verdict::undecided);
  EXPECT_EQ(plan.first().ttft_ms.n, 0);
}

TEST(Plan, ACacheCannotBeForecastFromRecordsWithNoHashes) {
  const Plan plan = make_plan({.with = {Change::cache}}, recording_of(four_slots, 1, light, 8), {});
  EXPECT_EQ(plan.targets.front().forecasts.at(1).total_ms.n, 0);
  EXPECT_THAT(plan.limits, Contains(HasSubstr("tokenpace serve")));
}

}  // namespace
}  // namespace tokenpace::plan
