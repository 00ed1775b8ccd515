#include "results/summary/diagnosis.h"
#include "results/summary/findings.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::results {
namespace {

// The metrics whose clauses cannot pass on 100 replies like this.
std::vector<std::string> optimistic_for(void (*change)(Record&),
                                        const Conditions& conditions = {}) {
  const Observations observations = observe(100, [&](std::int64_t id) {
    Record record = good_record(id);
    change(record);
    return record;
  });
  std::vector<std::string> metrics;
  for (const Clause& clause : parse_budget("ttft=1s,tps=50,total=5s").clauses) {
    if (replies_are_optimistic(clause, conditions, observations))
      metrics.emplace_back(name_of(clause.metric));
  }
  std::ranges::sort(metrics);
  return metrics;
}

TEST(ReplyWarnings, NoClausePassesOnRepliesThatHadItEasierThanTheConditionsSay) {
  EXPECT_THAT(optimistic_for([](Record&) {}), IsEmpty());
  const auto hit = [](Record& r) { r.cache = CacheState::hit; };
  EXPECT_THAT(optimistic_for(hit), ElementsAre("total", "ttft"));
  EXPECT_THAT(optimistic_for(hit, {.cache_mode = "warm"}), IsEmpty());
  EXPECT_THAT(optimistic_for(
                  [](Record& r) {
                    r.cache = CacheState::hit;
                    r.repeated = true;
                  },
                  {.cache_mode = "natural"}),
              ElementsAre("total", "ttft"));
  EXPECT_THAT(optimistic_for([](Record& r) { r.streamed_tokens = 40; }), ElementsAre("total"));
  EXPECT_THAT(optimistic_for([](Record& r) { r.finish_reason = "SAFETY"; }), ElementsAre("total"));
  EXPECT_THAT(optimistic_for([](Record& r) { r.tps = r.id < 20 ? std::nullopt : r.tps; }),
              ElementsAre("tps"));
}

TEST(Diagnosis, TheStatusDecidesBeforeAnyWords) {
  const auto cause = [](std::int64_t status, const char* message) {
    return cause_of({.http_status = status, .message = message});
  };
  EXPECT_EQ(cause(503, "The queue of the route a is too long for this request's budget."),
            Cause::server);
  EXPECT_EQ(cause(503, "model not found in memory; loading"), Cause::server);
  EXPECT_EQ(cause(502, "could not check the API key"), Cause::server);
  EXPECT_EQ(cause(408, "took too long"), Cause::server);
  EXPECT_EQ(cause(400, "the tool's name is too long"), Cause::bad_request);
  EXPECT_EQ(cause(400, "prompt is too long: 9 tokens > 8 maximum"), Cause::context);
  EXPECT_EQ(cause(500, "the input exceeds the context length"), Cause::context);
  EXPECT_EQ(cause_of({.status = Status::stream_error, .message = "waited too long"}),
            Cause::broken_stream);
}

}  // namespace
}  // namespace tokenpace::results
