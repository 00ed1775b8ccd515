#include "results/render/json_report.h"

#include "base/json_span.h"
#include "support/expect.h"
#include "support/summaries.h"

namespace tokenpace::results {
namespace {

TEST(JsonReport, IsOneLineThatOpensWithItsSchemaAndRun) {
  const std::string json = render_json(made_up_run({{}}));
  EXPECT_TRUE(scan_object(json));
  EXPECT_EQ(json.find('\n'), json.size() - 1);
  EXPECT_THAT(json, testing::StartsWith(
                        R"({"schema":1,"run":"r1","source":"bench",)"
                        R"("started_at":"2023-11-14T22:13:20.000000Z","tags":{},"verdict":"pass",)"
                        R"("cost_usd":null,)"));
}

TEST(JsonReport, AFailNamesItsClauseAndTheFigureObserved) {
  const std::string json = render_json(made_up_run({{}, {.ttft_ms = 900}}));
  EXPECT_EQ(scan_object(json)["verdict"].text(), "fail");
  const JsonSpan result = scan_object(json)["results"].items().at(1);
  EXPECT_EQ(result["deciding_clause"].text(), "ttft.p95<=500ms");
  const JsonSpan clause = result["clauses"].items().at(0);
  EXPECT_EQ(clause["limit"].raw(), "500");
  EXPECT_EQ(clause["observed"].raw(), "900");
  EXPECT_EQ(clause["misses"].raw(), "100");
  EXPECT_EQ(result["clauses"].items().at(1)["limit"].raw(), "null");
}

TEST(JsonReport, WhatWasNotMeasuredIsNullAndNeverZero) {
  const std::string json = render_json(made_up_run({{.requests = 2, .failures = 2, .budget = {}}}));
  const JsonSpan result = scan_object(json)["results"].items().at(0);
  for (const char* name : {"verdict", "sentence", "cost_usd", "goodput_per_s", "requests_needed"})
    EXPECT_EQ(result[name].raw(), "null") << name;
  for (const char* name : {"p50", "p95", "mean", "min", "max"})
    EXPECT_EQ(result["ttft_ms"][name].raw(), "null") << name;
  EXPECT_EQ(result["ttft_ms"]["intervals"]["p95"].raw(), "[null,null]");
  EXPECT_EQ(result["failures"].raw(), R"([{"status":"http_error","http_status":500,"count":2,)"
                                      R"("quota":null,"stage":null,"message":"HTTP 500"}])");
}

TEST(JsonReport, FiguresLoseTheNoiseOfFloatingPoint) {
  RunSummary run = made_up_run({{}});
  run.results[0].duration_s = 0.1 + 0.2;
  run.results[0].known_cost_usd = 1e-9 * (0.1 + 0.2) * 10;
  const std::string json = render_json(run);
  EXPECT_EQ(scan_object(json)["results"].items().at(0)["duration_s"].raw(), "0.3");
  EXPECT_EQ(scan_object(json)["cost_usd"].number(), 3e-9);
}

}  // namespace
}  // namespace tokenpace::results
