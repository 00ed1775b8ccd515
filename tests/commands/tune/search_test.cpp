#include "commands/tune/search.h"

#include "commands/tune/wording.h"
#include "support/expect.h"
#include "support/tune_trials.h"

namespace tokenpace::tune {
namespace {

Tuning tuned(PaperEngine engine, const SearchPlan& plan = {},
             const config::Recipe& recipe = paper_recipe(3)) {
  LaunchHistory history;
  Tuning tuning = tune_on_paper(engine, recipe, plan, history);
  if (tuning.reference == "default") {
    EXPECT_LE(std::ssize(tuning.launches), most_work(recipe, plan).launches());
  }
  return tuning;
}

std::vector<std::string> launched(const Tuning& tuning, std::optional<SearchStage> stage = {}) {
  std::vector<std::string> names;
  for (const Launch& launch : tuning.launches) {
    if (launch.stage == stage.value_or(launch.stage)) names.push_back(launch.variant);
  }
  return names;
}

TEST(Rounds, ARoundThatSlowedAllAlikeDropsOut) {
  const stats::Rounds rounds({{"a", 1, 100}, {"b", 1, 50}, {"a", 2, 300}, {"b", 2, 150}});
  const stats::Ratio ratio = rounds.ratio("a", "b", 0.05).value();
  EXPECT_NEAR(ratio.value(), 0.5, 1e-9);
  EXPECT_NEAR(ratio.interval.high.value(), 0.5, 1e-6);
}

TEST(Rounds, TwoSubjectsGetThePairedTInterval) {
  std::vector<stats::Reading> readings;
  for (std::int64_t round = 0; const double change : {0.1, 0.2, 0.3, 0.4}) {
    readings.push_back({"a", round, 1});
    readings.push_back({"b", round++, std::exp(change)});
  }
  const stats::Ratio ratio = stats::Rounds(readings).ratio("a", "b", 0.05).value();
  EXPECT_NEAR(std::log(ratio.interval.low.value()), 0.25 - (3.18245 * 0.129099 / 2), 1e-5);
}

TEST(Rounds, OneReadingEachBoundsNothing) {
  const stats::Rounds rounds({{"a", 1, 100}, {"b", 1, 50}, {"c", 2, 10}});
  EXPECT_EQ(rounds.ratio("a", "b", 0.05)->interval, stats::Interval{});
  EXPECT_FALSE(rounds.ratio("a", "c", 0.05));
}

TEST(Search, CombinesWhatHelpsAndDropsWhatHarmsAfterOneLaunch) {
  const Tuning tuning =
      tuned({.options = {{"a=1", {0.7}}, {"a=2", {0.85}}, {"b=2", {0.6}}, {"c=1", {2}}}});
  EXPECT_THAT(tuning.winner()->name(), testing::StartsWith("a=1 b=2"));
  EXPECT_TRUE(tuning.clearly_better);
  EXPECT_NEAR(tuning.winner()->confirmed.at(LaunchMetric::ttfo).value(), 0.42, 0.04);
  EXPECT_EQ(tuning.find("c=1")->variant_result.outcome, VariantOutcome::dropped);
  EXPECT_EQ(tuning.find("c=1")->launches, 1);
  EXPECT_GT(tuning.find("c=1")->screened.at(LaunchMetric::ttfo).interval.low, 1.5);
}

TEST(Search, TheFinalsAlternate) {
  const Tuning tuning = tuned({.options = {{"a=1", {0.5}}}}, {.leaders = 1}, paper_recipe(1));
  EXPECT_THAT(launched(tuning, SearchStage::finals),
              ElementsAre("default", "a=1", "a=1", "default", "a=1", "default", "default", "a=1"));
}

TEST(Search, AGainThatIsInDoubtGetsAsManyRoundsAgain) {
  int extended = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Tuning tuning =
        tuned({.options = {{"a=1", {0.75}}}, .launch_noise = 0.15, .chance = std::mt19937_64(seed)},
              {.leaders = 1}, paper_recipe(1));
    const std::size_t finals = launched(tuning, SearchStage::finals).size();
    EXPECT_THAT(finals, testing::AnyOf(4, 8, 16));
    extended += finals == 16 && tuning.winner()->name() == "a=1" ? 1 : 0;
  }
  EXPECT_GE(extended, 4);
}

TEST(Search, TheBudgetComesBeforeTheLatency) {
  const Tuning tuning = tuned({.options = {{"a=1", {0.3}}, {"a=2", {0.4}}, {"b=1", {1.6, 0.4}}},
                               .budget = "ttft=1s,total=450ms"});
  EXPECT_THAT(tuning.winner()->name(), HasSubstr("b=1"));
  EXPECT_EQ(tuning.find("default")->candidate.verdict, results::Verdict::fail);
  EXPECT_THAT(headline_of(tuning).sentences.front(), HasSubstr("fits, and the default does not"));
}

TEST(Search, NoWinnerWhereNoneMeetsTheBudget) {
  const Tuning tuning = tuned({.options = {{"a=1", {0.5}}}, .budget = "ttft=10ms"});
  EXPECT_THAT(tuning.ranked, IsEmpty());
  EXPECT_THAT(tuning.undecided, IsEmpty());
  EXPECT_THAT(headline_of(tuning).sentences, ElementsAre("No finalist fits.", HasSubstr("a=1")));
}

TEST(Search, GoesOnAroundAnotherVariantWhereTheDefaultDoesNotRun) {
  const Tuning tuning = tuned(
      {.options = {{"default", {.crashes = true}}, {"a=1", {.crashes = true}}, {"b=1", {0.5}}}});
  EXPECT_EQ(tuning.reference, "a=2");
  EXPECT_THAT(tuning.winner()->name(), testing::StartsWith("a=2 b=1"));
  EXPECT_EQ(tuning.find("default")->launches, 1);
  EXPECT_EQ(tuning.find("default")->variant_result.outcome, VariantOutcome::failed);
}

TEST(Search, TheNextInLineReplacesALeaderThatCrashesInTheFinals) {
  PaperEngine engine{.options = {{"a=1", {0.3}}, {"a=2", {0.5}}}, .budget = "ttft=80ms"};
  engine.also_crashes = [](const Launch& launch) {
    return launch.variant == "a=1" && launch.stage == SearchStage::finals;
  };
  EXPECT_EQ(tuned(engine, {.leaders = 1}, paper_recipe(1)).winner()->name(), "a=2");
}

TEST(Search, TheReferenceIsForgivenOneCrashButNotTwo) {
  PaperEngine engine{.options = {{"a=1", {0.5}}}};
  for (const int crashes : {1, 2}) {
    engine.also_crashes = [left = crashes](const Launch& launch) mutable {
      return launch.variant == "default" && launch.stage == SearchStage::screen && left-- > 0;
    };
    const Tuning tuning = tuned(engine, {}, paper_recipe(1));
    EXPECT_EQ(tuning.winner()->name(), "a=1");
    EXPECT_EQ(tuning.clearly_better, crashes == 1);
    EXPECT_EQ(std::ranges::count(tuning.warnings, "failed_once", &Warning::code), 2 - crashes);
    EXPECT_EQ(tuning.find("default")->failure.has_value(), crashes == 2);
  }
}

TEST(Search, AFastVariantThatAnswersWorseLosesUnlessOnlyAMinimumIsAsked) {
  const PaperEngine engine{
      .options = {{"a=1", {.first_output = 0.4, .right = 0.7}}, {"b=1", {0.7}}}};
  config::Recipe recipe = paper_recipe(2);
  recipe.settings[1].lossy = false;
  const auto with = [&](TuneRule rule) {
    return tuned(engine, {.rule = rule, .evaluations = true}, recipe);
  };

  const Tuning by_quality = with({.aim = Objective::quality});
  EXPECT_THAT(by_quality.winner()->name(), AllOf(HasSubstr("b=1"), Not(HasSubstr("a=1"))));
  EXPECT_EQ(by_quality.winner()->candidate.quality->right(), 40);
  EXPECT_EQ(by_quality.find("a=1")->candidate.quality->right(), 28);
  EXPECT_THAT(with({.min_quality = 0.9}).winner()->name(), Not(HasSubstr("a=1")));

  const Tuning floored = with({.min_quality = 0.5});
  EXPECT_EQ(floored.winner()->name(), "a=1 b=1");
  EXPECT_THAT(floored.warnings, Contains(testing::Field(&Warning::code, "lower_quality")));
}

TEST(Search, AWinnerThatFailsItsConfirmationGivesWayToTheNext) {
  const Tuning tuning = tuned(
      {.options = {{"a=1", {.first_output = 0.5, .decays = true}}, {"a=2", {.first_output = 0.7}}},
       .budget = "ttft=300ms"},
      {.confirms = true}, paper_recipe(1));
  EXPECT_THAT(launched(tuning, SearchStage::confirm), testing::ElementsAre("a=1", "a=2"));
  EXPECT_EQ(tuning.winner()->name(), "a=2");
  EXPECT_EQ(tuning.find("a=1")->candidate.verdict, results::Verdict::fail);
}

TEST(Search, AGridTriesEveryCombination) {
  EXPECT_EQ(tuned({}, {.grid = true}).all().size(), 27);
  EXPECT_THAT(error_from([] { most_work(paper_recipe(6), {.grid = true}); }), HasSubstr("256"));
}

TEST(Search, StoppedAnywhereItGoesOnToTheSameEnd) {
  const PaperEngine engine{
      .options = {{"a=1", {0.9}}, {"b=1", {0.9}}, {"b=2", {1.15}}, {"c=2", {.crashes = true}}},
      .launch_noise = 0.1};
  const SearchPlan plan{.evaluations = true};
  const Tuning whole = tuned(engine, plan);
  for (std::size_t stop = 0; stop < whole.launches.size(); ++stop) {
    PaperEngine again = engine;
    LaunchHistory history;
    const Tuning partial = tune_on_paper(again, paper_recipe(3), plan, history, stop);
    EXPECT_FALSE(partial.finished);
    EXPECT_EQ(partial.winner(), nullptr);
    const Tuning resumed = tune_on_paper(again, paper_recipe(3), plan, history);
    EXPECT_EQ(launched(resumed), launched(whole)) << stop;
    EXPECT_EQ(headline_of(resumed).sentences, headline_of(whole).sentences) << stop;
  }
}

TEST(Search, NoiseSeldomWinsAndTheIntervalsHold) {
  const TuneRates rates = tune_rates({.launch_noise = 0.1, .drift = 0.005}, 100);
  EXPECT_LE(rates.left_the_default, 0.06);
  EXPECT_GE(rates.effects_covered, 0.92);
  EXPECT_GE(rates.finals_covered, 0.94);
}

}  // namespace
}  // namespace tokenpace::tune
