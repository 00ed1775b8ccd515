#include "support/expect.h"
#include "support/probes.h"

namespace tokenpace::results {
namespace {

auto heard(AlertEvent event, std::int64_t within) {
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
              ElementsAre(heard(AlertEvent::budget_broken, 4)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(AlertEvent::recovered, 18)));
}

TEST(Monitor, ABudgetThatIsOnlyHalfBrokenDoesNotFlap) {
  Watched watched;
  EXPECT_THAT(watched.through({.probes = 5'000, .failing = 0.15}),
              ElementsAre(heard(AlertEvent::budget_broken, 500)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(AlertEvent::recovered, 250)));
}

TEST(Monitor, AShiftInsideTheBudgetIsAnnouncedOnceAndEndedOnce) {
  Watched watched;
  watched.through({.probes = 30});
  EXPECT_THAT(watched.through({.probes = 500, .median_ms = 200}),
              ElementsAre(heard(AlertEvent::latency_shifted, 16)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(AlertEvent::recovered, 40)));
}

TEST(Monitor, AShiftThatBreaksTheBudgetIsOneIncident) {
  Watched watched;
  watched.through({.probes = 100});
  EXPECT_THAT(watched.through({.probes = 100, .median_ms = 3'000}),
              ElementsAre(heard(AlertEvent::budget_broken, 4)));
  EXPECT_THAT(watched.through({.probes = 500}), ElementsAre(heard(AlertEvent::recovered, 18)));
}

TEST(Monitor, ALastingShiftBecomesTheUsualSoThatTheNextIsFound) {
  Watched watched;
  watched.through({.probes = 100});
  EXPECT_THAT(watched.through({.probes = 1'600, .median_ms = 200}),
              ElementsAre(heard(AlertEvent::latency_shifted, 16),
                          heard(AlertEvent::latency_settled, 1'456)));
  EXPECT_THAT(watched.through({.probes = 100, .median_ms = 400}),
              ElementsAre(heard(AlertEvent::latency_shifted, 16)));
}

TEST(Monitor, AnIncidentIsDatedFromItsFirstBadProbe) {
  for (const double ms : {200.0, 3'000.0}) {
    Watched watched;
    watched.through({.probes = 100, .sigma = 0});
    std::optional<Alert> alert;
    while (!alert) alert = watched.monitor.add(good_record(watched.id++, ms));
    EXPECT_EQ(alert->since, good_record(100).started_at) << ms;
    EXPECT_GT(alert->at, good_record(watched.id - 1).started_at) << ms;
  }
}

TEST(Monitor, AProbeIsAMissOnceItIsOverdueAndIsCountedOnce) {
  Monitor monitor(parse_budget("chat"), 0.25);
  std::array<CountedMisses, 4> counted;
  const auto show = [&](std::int64_t id, double ms) {
    return monitor.add_open(
        {.sent_at = good_record(id).started_at, .elapsed_ms = ms, .silent_ms = ms}, counted.at(id));
  };
  for (std::int64_t id = 0; id < 3; ++id) {
    for (const double ms : {1'200, 1'300, 1'400}) EXPECT_FALSE(show(id, ms));
    EXPECT_FALSE(monitor.add(good_record(id, 1'500), counted.at(id)));
  }
  EXPECT_FALSE(show(3, 1'000));
  const Alert alert = show(3, 1'200).value_or(Alert{});
  EXPECT_EQ(alert.event, AlertEvent::budget_broken);
  EXPECT_EQ(alert.misses, 4);
  EXPECT_EQ(alert.since, good_record(0).started_at);
  EXPECT_EQ(alert.at, good_record(3).started_at + 1'200ms);
}

TEST(Monitor, AFreezeInMidReplyIsDatedFromThatProbe) {
  Monitor monitor(parse_budget("chat"), 0.25);
  std::optional<Alert> alert;
  for (std::int64_t id = 0; id < 5; ++id) {
    const bool first = id == 0;
    CountedMisses counted;
    alert = monitor.add_open({.sent_at = good_record(id).started_at,
                              .elapsed_ms = first ? 5'200.0 : 1'200.0,
                              .any_token = first,
                              .any_output = first},
                             counted);
  }
  EXPECT_EQ(alert.value_or(Alert{}).since, good_record(0).started_at);
}

TEST(Monitor, AnOpenProbeIsOverdueOnlyForWhatItCanNoLongerMeet) {
  const auto overdue = [](const char* budget, const OpenRequest& request) {
    Monitor monitor(budget != nullptr ? std::optional(parse_budget(budget)) : std::nullopt, 0.25);
    monitor.add(good_record(0));
    CountedMisses counted;
    monitor.add_open(request, counted);
    return !counted.empty();
  };
  const OpenRequest thinking{.elapsed_ms = 60'000, .silent_ms = 500, .any_token = true};
  EXPECT_FALSE(overdue(nullptr, thinking));
  EXPECT_FALSE(overdue("ttft=1s,gap=1s,tps=50", thinking));
  for (const char* budget : {"ttfo=1s", "total=50s", "gap=200ms"})
    EXPECT_TRUE(overdue(budget, thinking)) << budget;

  EXPECT_FALSE(overdue(nullptr, {.elapsed_ms = 9'000, .silent_ms = 9'000}));
  EXPECT_TRUE(overdue(nullptr, {.elapsed_ms = 11'000, .silent_ms = 11'000}));
  EXPECT_FALSE(overdue("ttft=30s", {.elapsed_ms = 11'000, .silent_ms = 11'000}));
  EXPECT_FALSE(overdue("chat", {.elapsed_ms = 9'000, .silent_ms = 9'000, .calibrating = true}));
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
    EXPECT_THAT(watched.through({.probes = 100}), ElementsAre(heard(AlertEvent::recovered, 18)))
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
}  // namespace tokenpace::results
