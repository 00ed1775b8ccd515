#include "results/query/slicer.h"

#include "results/render/headline.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::results {
namespace {

struct Stored {
  Run run{.id = "a"};
  ResultInfo info{.conditions = {.target = "t"}, .ending = StopReason::limit};
  std::vector<Record> records;
};

Stored stored(std::int64_t count, auto change) {
  Stored made;
  for (std::int64_t id = 0; id < count; ++id) change(made.records.emplace_back(good_record(id)));
  return made;
}

RunSummary slice(const std::vector<Stored>& all, RunSummary::Selection selection,
                 const std::optional<std::string>& budget = {}) {
  for (const Stored& each : all) selection.runs.push_back(each.run);
  Slicer slicer(selection, budget);
  const auto pass = [&](void (Slicer::*take)(const Record&)) {
    for (const Stored& each : all) {
      if (!slicer.begin({&each.run, &each.info})) continue;
      for (const Record& record : each.records) (slicer.*take)(record);
    }
  };
  if (!slicer.survey_fields().empty()) {
    pass(&Slicer::survey);
    slicer.end_survey();
  }
  pass(&Slicer::add);
  return std::move(slicer).finish();
}

std::vector<std::string> counts_of(const RunSummary& summary) {
  std::vector<std::string> counts;
  counts.reserve(summary.results.size());
  for (const ResultSummary& result : summary.results)
    counts.push_back(result.info.slice->label + ": " + std::to_string(result.requests));
  return counts;
}

auto has_warning(const char* code) { return Contains(testing::Field(&Warning::code, code)); }

TEST(Slicing, PoolsRequestsAndNeverTheirPercentiles) {
  const Stored quick = stored(90, [](Record& record) { record.ttft_ms = 100; });
  Stored slow = stored(10, [](Record& record) { record.ttft_ms = 900; });
  slow.run.id = "b";
  const ResultSummary pooled = slice({quick, slow}, {.by = {"target"}}).results.at(0);
  EXPECT_EQ(pooled.ttft_ms.median(), 100);
  EXPECT_EQ(pooled.ttft_ms.at(95).value, 900);
  EXPECT_THAT(pooled.info.slice->runs, ElementsAre("a", "b"));
  EXPECT_EQ(slice({quick, slow}, {}).results.size(), 2);
}

TEST(Slicing, JudgesEveryResultOfOneRunHoweverManyItHas) {
  const tokenpace::Run run{.id = "a"};
  const std::vector<ResultInfo> results(Slicer::most_slices + 1);
  Slicer slicer({.runs = {run}}, "ttft=1s");
  for (const ResultInfo& info : results) {
    slicer.begin({&run, &info});
    slicer.add(good_record(0));
  }
  EXPECT_EQ(std::move(slicer).finish().results.size(), results.size());
}

TEST(Slicing, LengthsFallInBucketsThatDouble) {
  const Stored run = stored(4, [](Record& record) {
    record.input_tokens = std::array{127, 128, 255, 1'024}.at(record.id);
  });
  EXPECT_THAT(
      counts_of(slice({run}, {.by = {"length"}})),
      ElementsAre("0–127 tokens in: 1", "128–255 tokens in: 2", "1,024–2,047 tokens in: 1"));
}

TEST(Slicing, QuartilesAreOfTheChosenRequestsAndKeepEqualLengthsTogether) {
  const Stored run = stored(100, [](Record& record) { record.input_tokens = record.id + 1; });
  EXPECT_THAT(counts_of(slice({run}, {.by = {"quartile"}, .where = {"length>20"}})),
              ElementsAre("Q1 (21–40) tokens in: 20", "Q2 (41–60) tokens in: 20",
                          "Q3 (61–80) tokens in: 20", "Q4 (81–100) tokens in: 20"));
  EXPECT_THAT(counts_of(slice({stored(8, [](Record&) {})}, {.by = {"quartile"}})),
              ElementsAre("Q1–4 (500) tokens in: 8"));
}

TEST(Slicing, AnHourOnTwoDaysLastsTwoHoursAtMost) {
  const Stored run = stored(
      2 * 24 * 6, [](Record& record) { record.started_at = WallTime{} + (record.id * 10min); });
  const RunSummary summary = slice({run}, {.by = {"hour"}});
  ASSERT_EQ(summary.results.size(), 24);
  EXPECT_EQ(counts_of(summary).at(9), "09:00: 12");
  EXPECT_EQ(summary.results[9].duration_s, 2 * 3'000.6);
  EXPECT_THAT(counts_of(slice({run}, {.by = {"weekday", "day"}})),
              ElementsAre("Thu, 1970-01-01: 144", "Fri, 1970-01-02: 144"));
}

TEST(Slicing, TagsSortAsNumbersWithTheUntaggedLast) {
  std::vector<Stored> runs(3, stored(1, [](Record&) {}));
  runs[1].run = {.id = "b", .tags = {{"slots", "16"}}};
  runs[2].run = {.id = "c", .tags = {{"slots", "8"}}};
  EXPECT_THAT(counts_of(slice(runs, {.by = {"slots"}})),
              ElementsAre("slots 8: 1", "slots 16: 1", "slots unknown: 1"));
  EXPECT_EQ(slice(runs, {.where = {"tag:slots>8"}}).run.id, "b");
}

TEST(Slicing, ConditionsChooseRequests) {
  Stored run =
      stored(10, [](Record& record) { record.ttft_ms = 100.0 * static_cast<double>(record.id); });
  run.run.tags = {{"note", "a,b|c"}};
  const auto chosen = [&](const std::string& where) {
    const RunSummary summary = slice({run}, {.where = {where}});
    return summary.results.empty() ? 0 : summary.results[0].requests;
  };
  EXPECT_EQ(chosen("ttft>0.5s"), 4);
  EXPECT_EQ(chosen("ttft_ms>=500,ttft<=700ms"), 3);
  EXPECT_EQ(chosen("id=1|2"), 2);
  EXPECT_EQ(chosen("id!=1|2"), 8);
  EXPECT_EQ(chosen("note=a,b|c,region=unknown"), 10);
  EXPECT_EQ(chosen("target=x' OR '1'='1"), 0);
  EXPECT_THAT(error_from([&] { chosen("cache=hot"); }), HasSubstr("It can be unknown, hit, miss"));
  EXPECT_THAT(error_from([&] { chosen("modle=a"); }), HasSubstr("Did you mean model"));
  EXPECT_THAT(error_from([&] { chosen("model>a"); }), HasSubstr("needs one number"));
  EXPECT_THAT(error_from([&] { chosen("model"); }), HasSubstr("not a condition"));
}

TEST(Slicing, SinceIncludesItsMomentAndUntilDoesNot) {
  const RunSummary summary =
      slice({stored(10, [](Record&) {})},
            {.since = good_record(2).started_at, .until = good_record(5).started_at});
  EXPECT_EQ(summary.results.at(0).requests, 3);
}

TEST(Slicing, AGatewaysOwnCallsAreNeitherPooledNorJudgedWithItsClients) {
  Stored clients = stored(100, [](Record& record) { record.ttft_ms = 100; });
  Stored own = stored(50, [](Record& record) { record.ttft_ms = 9'000; });
  clients.info.conditions.route = "chat";
  own.info.conditions.route = "chat (refinement)";
  const auto judge = [&](const RunSummary::Selection& selection) {
    return slice({clients, own}, selection, "ttft=1s");
  };
  for (const RunSummary& apart : {judge({}), judge({.by = {"route"}})}) {
    EXPECT_EQ(apart.results.size(), 2);
    EXPECT_EQ(apart.verdict(), Verdict::pass);
    EXPECT_THAT(apart.selection->warnings, testing::Not(has_warning("own_calls_left_out")));
  }
  for (const RunSummary& pooled :
       {judge({.by = {"target"}}), judge({.by = {"target"}, .where = {"route!=other"}})}) {
    EXPECT_EQ(pooled.results.at(0).requests, 100);
    EXPECT_EQ(pooled.verdict(), Verdict::pass);
    EXPECT_THAT(pooled.selection->warnings, has_warning("own_calls_left_out"));
  }
  const RunSummary asked_for = judge({.by = {"target"}, .where = {"route=chat (refinement)"}});
  EXPECT_EQ(asked_for.results.at(0).requests, 50);
  EXPECT_EQ(asked_for.verdict(), Verdict::fail);
}

TEST(Slicing, SaysWhereFailuresCannotCountAgainstASlice) {
  const Stored run = stored(100, [](Record& record) {
    record.cache = CacheState::hit;
    if (record.id % 4 == 0) record = failed_record(record.id);
  });
  const RunSummary apart = slice({run}, {.by = {"cache"}}, "chat");
  EXPECT_THAT(apart.selection->warnings, has_warning("failures_apart"));
  EXPECT_EQ(apart.verdict(), Verdict::fail);
  EXPECT_THAT(headline_of(apart).sentences.front(), testing::StartsWith("1 of 2 groups misses"));
  for (const char* where : {"cache=hit", "status=ok", "ttft<1s"}) {
    EXPECT_THAT(slice({run}, {.where = {where}}).selection->warnings,
                has_warning("failures_left_out"))
        << where;
  }
}

TEST(Slicing, NoSlicePassesForHavingShedItsFailures) {
  const auto failing_one_in = [](std::int64_t every) {
    Stored made = stored(1'000, [every](Record& record) {
      record.cache = CacheState::hit;
      if (record.id % every == 0) record = failed_record(record.id);
    });
    made.info.conditions.cache_mode = "warm";
    return made;
  };
  for (const RunSummary::Selection& selection :
       {RunSummary::Selection{.by = {"cache"}}, RunSummary::Selection{.where = {"cache=hit"}}}) {
    EXPECT_EQ(slice({failing_one_in(200)}, selection, "chat").results.at(0).judgement->verdict,
              Verdict::pass);
    const RunSummary optimistic = slice({failing_one_in(10)}, selection, "chat");
    EXPECT_FALSE(optimistic.results.at(0).judgement);
    EXPECT_NE(optimistic.verdict(), Verdict::pass);
  }
}

TEST(Slicing, KeepsOnlyTheConditionsThatItsRequestsShare) {
  std::vector<Stored> runs(2, stored(5, [](Record&) {}));
  runs[1].info.conditions.concurrency = 8;
  runs[1].info.conditions.cache_mode = "warm";
  runs[1].info.conditions.simulated = true;
  const RunSummary summary = slice(runs, {.by = {"target"}});
  EXPECT_THAT(to_json(summary.results.at(0).info.conditions),
              AllOf(HasSubstr(R"("simulated":true,"concurrency":null)"),
                    HasSubstr(R"("cache_mode":null)"), HasSubstr(R"("input_tokens":500)")));
  EXPECT_THAT(summary.selection->warnings, has_warning("mixed_conditions"));
}

TEST(Slicing, AnInterruptedRunDoesNotHideALaterOneFromTheVerdict) {
  const Stored cut = stored(
      10, [](Record& record) { record.status = record.id == 3 ? Status::cancelled : Status::ok; });
  const RunSummary summary = slice({cut, stored(100, [](Record&) {})}, {.by = {"target"}}, "chat");
  EXPECT_EQ(summary.results.at(0).judgement->clauses.at(0).requests, 103);
}

TEST(Slicing, AWatchsPrunedAndCancelledProbesCostItNoOthers) {
  Stored watch = stored(100, [](Record& record) {
    record.position += 500;
    if (record.id == 3) record.status = Status::cancelled;
  });
  watch.info = {.conditions = {.every_ms = 1}};
  const ResultSummary result = slice({watch}, {}, "chat").results.at(0);
  EXPECT_EQ(result.judgement->clauses.at(0).requests, 99);
  EXPECT_THAT(result.warnings, Not(has_warning("unfinished")));
}

TEST(Slicing, AFileThatLacksARecordGetsNoVerdict) {
  Stored run = stored(400, [](Record&) {});
  EXPECT_EQ(slice({run}, {}, "chat").verdict(), Verdict::pass);
  run.records.erase(run.records.begin() + 100);
  const RunSummary summary = slice({run}, {}, "chat");
  EXPECT_EQ(summary.verdict(), Verdict::undecided);
  EXPECT_THAT(summary.results.at(0).warnings, has_warning("records_missing"));
}

TEST(Slicing, RequestsChosenForHowTheyWentGetNoVerdict) {
  const Stored run =
      stored(400, [](Record& record) { record.ttft_ms = record.id % 2 == 0 ? 100 : 900; });
  for (const RunSummary& summary :
       {slice({run}, {.where = {"ttft<120ms"}}, "ttft=300ms"),
        slice({run}, {.by = {"status"}}, "ttft=1s"), slice({run}, {.by = {"quota"}}, "ttft=1s")}) {
    EXPECT_EQ(summary.verdict(), std::nullopt);
    EXPECT_FALSE(summary.results.at(0).judgement);
    EXPECT_THAT(summary.selection->warnings, has_warning("chosen_by_outcome"));
  }
  EXPECT_EQ(slice({run}, {.where = {"length>1"}}, "ttft=300ms").verdict(), Verdict::fail);
  EXPECT_THAT(error_from([&] { slice({run}, {.where = {"ttft>1"}}); }), HasSubstr("unit"));
}

TEST(Slicing, AWatchIsJudgedWithoutTheProbesThatItsRateLimitRefused) {
  Stored watch = stored(400, [](Record& record) {
    if (record.id % 4 != 0) return;
    record = failed_record(record.id, 429);
    record.quota = QuotaHit::rate;
  });
  watch.info = {.conditions = {.every_ms = 1}};
  const RunSummary summary = slice({watch}, {}, "chat");
  EXPECT_EQ(summary.verdict(), Verdict::pass);
  EXPECT_EQ(summary.results.at(0).judgement->clauses.at(0).requests, 300);
}

TEST(Slicing, ARouteIsJudgedWithoutAKeysOwn429sButWithItsTargets) {
  Stored served = stored(400, [](Record&) {});
  Stored refused = stored(100, [](Record& record) {
    record = failed_record(record.id, 429);
    record.status = Status::rate_limited;
    record.quota = QuotaHit::rate;
  });
  served.info.conditions.route = refused.info.conditions.route = "chat";
  const RunSummary by_the_target = slice({served, refused}, {.by = {"route"}}, "chat");
  EXPECT_EQ(by_the_target.results.at(0).judgement->clauses.at(0).misses, 100);

  refused.info.conditions.target = no_target;
  const RunSummary by_route = slice({served, refused}, {.by = {"route"}}, "chat");
  EXPECT_EQ(by_route.verdict(), Verdict::pass);
  EXPECT_EQ(by_route.results.at(0).judgement->clauses.at(0).requests, 400);
  for (const Period& period : by_route.results.at(0).charts.periods) EXPECT_EQ(period.missed, 0);
  EXPECT_EQ(slice({served, refused}, {}, "chat").verdict(), Verdict::pass);
}

TEST(Slicing, ASliceWithNoVerdictBarsAPassIfItFailedMoreThanAnyBudgetAllows) {
  Stored good = stored(400, [](Record&) {});
  good.info.conditions.budget = "chat";
  const auto beside_failures = [&](std::int64_t failures) {
    Stored other = stored(100, [&](Record& record) {
      if (record.id < failures) record = failed_record(record.id);
      record.target = "other";
    });
    other.info.conditions.target = "other";
    return slice({good, other}, {.by = {"target"}}).verdict();
  };
  EXPECT_EQ(beside_failures(5), Verdict::pass);
  EXPECT_EQ(beside_failures(6), Verdict::undecided);
  EXPECT_EQ(beside_failures(100), Verdict::undecided);
}

TEST(Slicing, ASliceThatPoolsBudgetsBarsAPass) {
  std::vector<Stored> runs(3, stored(400, [](Record&) {}));
  runs[0].info.conditions.budget = "chat";
  runs[1].info.conditions = {.concurrency = 8, .budget = "ttft=1ms"};
  runs[2].info.conditions = {.concurrency = 8, .budget = "ttft=2ms"};
  EXPECT_EQ(slice(runs, {.by = {"concurrency"}}).verdict(), Verdict::undecided);
}

TEST(Slicing, RefusesTooManySlices) {
  EXPECT_THAT(error_from([] { slice({stored(1'001, [](Record&) {})}, {.by = {"id"}}); }),
              HasSubstr("over 1,000 groups"));
}

}  // namespace
}  // namespace tokenpace::results
