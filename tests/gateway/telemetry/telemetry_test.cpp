// Tests of what a finished request adds to the counts, the metrics and the store.
#include "gateway/telemetry/telemetry.h"

#include <unistd.h>

#include <future>

#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::telemetry {
namespace {

class Counting : public testing::Test {
 protected:
  void add(Record record, RequestEvent event = {}) {
    event.route_target = route_target;
    telemetry.add(std::move(event), std::move(record));
  }
  std::string scrape(TenantId viewer) {
    std::promise<std::string> text;
    telemetry.scrape({viewer, [](results::Metrics&, const TrafficStats&) {},
                      [&](std::string answer) { text.set_value(std::move(answer)); }});
    return text.get_future().get();
  }
  RouteCounts final_counts() {
    std::promise<RouteCounts> counts;
    telemetry.scrape({everyone,
                      [&](results::Metrics&, const TrafficStats& stats) {
                        counts.set_value(stats.routes().at("r"));
                      },
                      [](const std::string&) {}});
    const RouteCounts found = counts.get_future().get();
    telemetry.close();
    return found;
  }

  std::shared_ptr<const RouteTarget> route_target = std::make_shared<const RouteTarget>(RouteTarget{
      .target = {.name = "t"}, .conditions = {.target = "t", .budget = "ttft=1s", .route = "r"}});
  Scratch scratch;
  std::string path = scratch.file("runs.db", "");
  Log log{STDERR_FILENO, Log::Detail::events};
  Telemetry telemetry{{.database_path = path, .run = {.id = "a"}}, log};
};

TEST_F(Counting, AFailureMissesItsBudgetAndLeaversAndSubrequestsDoNotCount) {
  add(good_record(0, 100));
  add(good_record(1, 2'000));
  add(failed_record(2));
  add({.status = Status::cancelled});
  add(good_record(4), {.subrequest = SubrequestKind::embedding});
  add(good_record(5, 2'000), {.budget = ""});
  const RouteCounts counts = final_counts();
  EXPECT_EQ(counts.met, 1);
  EXPECT_EQ(counts.missed, 2);
}

TEST_F(Counting, AHedgeIsNoFailoverAndOnlyAFailureGetsANote) {
  Record record = good_record(0);
  record.attempts = 2;
  record.hedged = true;
  add(record, {.other_attempts = {{"slow", std::string(outrun)}}});
  record.hedged = false;
  record.attempt_began_ms = 40;
  for (int i = 0; i < 2; ++i) add(record, {.other_attempts = {{"down", "HTTP 500"}}});
  const RouteCounts counts = final_counts();
  EXPECT_EQ(counts.hedged, 1);
  EXPECT_EQ(counts.failed_over, 2);
  const std::vector<Warning> notes = store::Database::open(path)->results("a").at(0).notes;
  ASSERT_EQ(notes.size(), 1);
  EXPECT_EQ(notes[0].code, "failed_over");
  EXPECT_THAT(notes[0].message, AllOf(HasSubstr("2 requests"), HasSubstr("down: HTTP 500")));
}

TEST_F(Counting, AScrapeHasAllThatCameBeforeItAndOnlyItsViewersOwn) {
  add(good_record(0), {.tenant = 1});
  for (int i = 0; i < 2; ++i) add(good_record(0), {.tenant = 2});
  const std::string series = R"(tokenpace_requests_total{route="r",status="ok",target="t"} )";
  EXPECT_THAT(scrape(1), AllOf(HasSubstr(series + "1\n"), Not(HasSubstr("log_lines"))));
  EXPECT_THAT(scrape(everyone), AllOf(HasSubstr(series + "3\n"), HasSubstr("log_lines")));
}

TEST_F(Counting, ClosingStoresEveryTenantsRecordsAndEndsTheirResults) {
  for (TenantId tenant = 1; tenant <= 30; ++tenant)
    add(good_record(0), {.tenant = tenant, .stream = tenant % 2 == 0});
  telemetry.close();
  const auto database = store::Database::open(path);
  EXPECT_EQ(database->counts("a").requests, 30);
  EXPECT_EQ(telemetry.dropped_records(), 0);
  const auto ended = testing::Field(&ResultInfo::ending, StopReason::limit);
  EXPECT_THAT(database->results("a"), ElementsAre(ended, ended));
}

}  // namespace
}  // namespace tokenpace::telemetry
