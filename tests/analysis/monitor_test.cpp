#include "support/expect.h"
#include "support/probes.h"

namespace tokenpace {
namespace {

auto heard(Event event, std::int64_t within) {
  return AllOf(testing::Field(&Watched::Heard::event, event),
               testing::Field(&Watched::Heard::after, testing::Le(within)));
}

TEST(Monitor, IsSilentThroughNoiseSpikesAndAllowedMisses) {
  Watched watched;
  EXPECT_THAT(watched.through({.probes = 5'000, .sigma = 0.5, .failing = 0.02}), IsEmpty());
  EXPECT_THAT(watched.through({.probes = 50}), IsEmpty());
  EXPECT_THAT(watched.through({.probes = 2, .median_ms = 5'000}), IsEmpty());
  EXPECT_THAT(watched.through({.probes = 500, .median_ms = 110}), IsEmpty());
  EXPECT_THAT(watched.through({.probes = 500, .median_ms = 40}), IsEmpty());
}

TEST(Monitor, AnOutageIsAnnouncedOnceAndEndedOnce) {
  Watched watched;
  EXPECT_THAT(watched.through({.probes = 500, .failing = 1}),
              ElementsAre(heard(Event::budget_broken, 4)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(Event::recovered, 18)));
}

TEST(Monitor, ABudgetThatIsOnlyHalfBrokenDoesNotFlap) {
  Watched watched;
  EXPECT_THAT(watched.through({.probes = 5'000, .failing = 0.15}),
              ElementsAre(heard(Event::budget_broken, 500)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(Event::recovered, 250)));
}

TEST(Monitor, AShiftInsideTheBudgetIsAnnouncedOnceAndEndedOnce) {
  Watched watched;
  watched.through({.probes = 30});
  EXPECT_THAT(watched.through({.probes = 500, .median_ms = 200}),
              ElementsAre(heard(Event::latency_shifted, 16)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(Event::recovered, 40)));
}

TEST(Monitor, AShiftThatBreaksTheBudgetIsOneIncident) {
  Watched watched;
  watched.through({.probes = 100});
  EXPECT_THAT(watched.through({.probes = 100, .median_ms = 3'000}),
              ElementsAre(heard(Event::budget_broken, 4)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(Event::recovered, 18)));
}

TEST(Monitor, ALastingShiftBecomesTheUsualSoThatTheNextIsFound) {
  Watched watched;
  watched.through({.probes = 100});
  EXPECT_THAT(watched.through({.probes = 1'600, .median_ms = 200}),
              ElementsAre(heard(Event::latency_shifted, 16), heard(Event::latency_settled, 1'456)));
  EXPECT_THAT(watched.through({.probes = 100, .median_ms = 400}),
              ElementsAre(heard(Event::latency_shifted, 16)));
}

TEST(Monitor, TheUsersOwnRateLimitIsNoFailureOfTheTarget) {
  Monitor monitor(std::nullopt, 0.25);
  Record refused = failed_record(0, 429);
  refused.quota = QuotaHit::rate;
  for (int probe = 0; probe < 50; ++probe) EXPECT_FALSE(monitor.add(refused));
}

TEST(Monitor, AnIncidentOutlastsAChangeOfBudget) {
  for (const char* budget : {"ttfo=2s", "ttft=2s", "total=1h"}) {
    Watched watched;
    ASSERT_EQ(watched.through({.probes = 20, .median_ms = 3'000}).size(), 1);
    std::string state;
    JsonWriter json(state);
    watched.monitor.write(json);
    watched.monitor = Monitor(parse_budget(budget), 0.25);
    JsonParser parser;
    watched.monitor.read(parser.parse(state));
    EXPECT_THAT(watched.through({.probes = 8, .median_ms = 3'000}), IsEmpty()) << budget;
    EXPECT_THAT(watched.through({.probes = 100}), ElementsAre(heard(Event::recovered, 18)))
        << budget;
  }
}

TEST(Monitor, RestartingAfterEveryProbeChangesNothing) {
  Watched steady;
  Watched restarted;
  int alerts = 0;
  for (const Watched::Spell& spell :
       {Watched::Spell{}, {.median_ms = 200}, {}, {.failing = 0.5}, {}}) {
    for (int probe = 0; probe < 60; ++probe) {
      std::string state;
      JsonWriter json(state);
      restarted.monitor.write(json);
      restarted.monitor = Watched{}.monitor;
      JsonParser parser;
      restarted.monitor.read(parser.parse(state));
      Watched::Spell one = spell;
      one.probes = 1;
      const std::size_t expected = steady.through(one).size();
      ASSERT_EQ(restarted.through(one).size(), expected);
      alerts += static_cast<int>(expected);
    }
  }
  EXPECT_EQ(alerts, 4);
}

}  // namespace
}  // namespace tokenpace
