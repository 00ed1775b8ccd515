// Tests of the request, rate and cost limiters.
#include "loadgen/generator/cost_limiter.h"
#include "loadgen/generator/rate_limiter.h"
#include "loadgen/generator/request_limiter.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::loadgen {
namespace {

constexpr Instant start = Instant{} + 1h;

TEST(RequestLimiter, TheDurationRunsFromTheFirstRequestAfterTheWarmUp) {
  RequestLimiter request_limiter({.warmup = 1, .duration = 10s});
  request_limiter.open_round(std::nullopt);
  EXPECT_TRUE(request_limiter.begin(1, start).value_or(RequestLimiter::Claim{}).warmup);
  EXPECT_TRUE(request_limiter.begin(1, start + 1min));
  EXPECT_TRUE(request_limiter.begin(1, start + 1min + 10s - 1ns));
  EXPECT_FALSE(request_limiter.begin(1, start + 1min + 10s));
}

TEST(RequestLimiter, TheTimeBetweenRoundsDoesNotCount) {
  RequestLimiter request_limiter({.duration = 10s});
  for (const Instant at : {start, start + 1min}) {
    request_limiter.open_round(1);
    request_limiter.end(request_limiter.begin(1, at).value_or(RequestLimiter::Claim{}), 1, at + 4s);
    EXPECT_FALSE(request_limiter.has_room(at + 4s));
  }
  EXPECT_EQ(request_limiter.elapsed(start + 1h), 8s);
}

TEST(RequestLimiter, ATaskThatFailsGivesBackTheStepsItDidNotTake) {
  RequestLimiter request_limiter({.requests = 7});
  request_limiter.open_round(std::nullopt);
  request_limiter.end(request_limiter.begin(5, start).value_or(RequestLimiter::Claim{}), 1, start);
  EXPECT_EQ(request_limiter.begin(5, start).value_or(RequestLimiter::Claim{}).steps, 5);
  EXPECT_EQ(request_limiter.begin(5, start).value_or(RequestLimiter::Claim{}).steps, 1);
  EXPECT_TRUE(request_limiter.spent(start));
}

// Sends as soon as the rate limiter allows, and returns when that was.
Instant send(RateLimiter& rate_limiter, Instant at, const Tokens& tokens = {},
             const llm::QuotaReport& report = {}, std::optional<QuotaHit> hit = {}) {
  auto answer = rate_limiter.admit(tokens, at);
  while (const auto* later = std::get_if<Instant>(&answer)) {
    at = *later;
    answer = rate_limiter.admit(tokens, at);
  }
  rate_limiter.settle(std::get<RateLimiter::Pass>(answer), report, hit, at);
  return at;
}

TEST(RateLimiter, NoMinuteHoldsMoreThanTheStatedQuotaAndLittleIsWasted) {
  for (const auto& [limits, most] :
       {std::pair{RateLimits{.rpm = 30}, 30}, {RateLimits{.tpm = 35'000}, 50}}) {
    RateLimiter rate_limiter(limits);
    int sent = 0;
    for (Instant at = start; (at = send(rate_limiter, at, {500, 200})) <= start + 1min;) ++sent;
    EXPECT_LE(sent, most);
    EXPECT_GE(sent, most - 2);
  }
}

TEST(RateLimiter, LearnsFromHeadersToWaitForTheReset) {
  RateLimiter rate_limiter({});
  send(rate_limiter, start, {},
       {.requests = llm::Allowance{.limit = 3, .remaining = 2, .reset = 10s}});
  EXPECT_EQ(send(rate_limiter, start), start);
  EXPECT_EQ(send(rate_limiter, start), start);
  EXPECT_EQ(send(rate_limiter, start), start + 10s + 50ms);
}

TEST(RateLimiter, CountsRequestsInFlightThatTheHeadersMayNotKnowOf) {
  RateLimiter rate_limiter({});
  rate_limiter.admit({}, start);
  send(rate_limiter, start, {}, {.requests = llm::Allowance{.remaining = 1, .reset = 10s}});
  EXPECT_GT(send(rate_limiter, start), start + 10s);
}

TEST(RateLimiter, HonoursRetryAfterOnlyOnARefusal) {
  RateLimiter rate_limiter({});
  send(rate_limiter, start, {}, {.retry_after = 7s});
  EXPECT_EQ(send(rate_limiter, start, {}, {.retry_after = 7s}, QuotaHit::rate), start);
  EXPECT_EQ(send(rate_limiter, start), start + 7s);
}

TEST(RateLimiter, AQuotaThatIsBackTomorrowIsExhausted) {
  RateLimiter rate_limiter({});
  send(rate_limiter, start, {}, {.requests = llm::Allowance{.remaining = 0, .reset = 5h}});
  EXPECT_TRUE(std::holds_alternative<RateLimiter::Exhausted>(rate_limiter.admit({}, start)));
}

const Price price{.rates = {.input = 1'000, .output = 2'000}};

TEST(CostLimiter, RequestsInFlightCannotPassTheLimit) {
  CostLimiter cost_limiter(2.5);
  const auto first = cost_limiter.reserve(price, {600, 200});
  EXPECT_TRUE(cost_limiter.reserve(price, {600, 200}));
  EXPECT_FALSE(cost_limiter.reserve(price, {600, 200}));

  Record record = good_record(0);
  record.input_tokens = record.output_tokens = 100;
  cost_limiter.settle(first.value_or(0), price, record);
  EXPECT_EQ(record.cost_usd, 0.3);
  EXPECT_TRUE(cost_limiter.reserve(price, {600, 200}));
}

TEST(CostLimiter, AReplyWithoutUsageCostsAllThatItCouldAndARefusalNothing) {
  for (const auto& [status, room_left] :
       {std::pair{Status::timeout, false}, {Status::rate_limited, true}}) {
    CostLimiter cost_limiter(1.5);
    Record record{.status = status, .connection = ConnectionUse::reused};
    cost_limiter.settle(cost_limiter.reserve(price, {600, 200}).value_or(0), price, record);
    EXPECT_EQ(record.cost_usd, std::nullopt);
    EXPECT_EQ(cost_limiter.reserve(price, {600, 200}).has_value(), room_left);
  }
}

// Waves of 64 requests that each use all their tokens, after one request of calibration.
double spent_under(double limit, double billed_over_price, std::int64_t output_tokens) {
  const Price cheap{.rates = {.input = 1, .output = 2}};
  CostLimiter cost_limiter(limit);
  const auto settle = [&](double reserved, Tokens used, CostLimiter::Bound bound) {
    Record record{.input_tokens = used.input, .output_tokens = used.output};
    record.cost_usd = billed_over_price * plain_cost(cheap, used);
    cost_limiter.settle(reserved, cheap, record, bound);
  };
  settle(cost_limiter.reserve(cheap, {600, 16}).value_or(0), {600, 1}, CostLimiter::Bound::guessed);
  while (!cost_limiter.account().refused) {
    std::vector<double> wave;
    for (int user = 0; user < 64; ++user) {
      if (const auto reserved = cost_limiter.reserve(cheap, {600, 200})) wave.push_back(*reserved);
    }
    for (const double reserved : wave)
      settle(reserved, {600, output_tokens}, CostLimiter::Bound::calibrated);
  }
  return cost_limiter.account().known_usd;
}

TEST(CostLimiter, ABillAboveThePriceNeitherPassesTheLimitNorStopsFarShortOfIt) {
  const auto just_under = [](double limit) {
    return testing::AllOf(testing::Le(limit), testing::Gt(0.9 * limit));
  };
  EXPECT_THAT(spent_under(10, 1.1, 200), just_under(10));
  EXPECT_THAT(spent_under(10, 1, 900), just_under(10));
  // The first wave alone would pass this one.
  EXPECT_THAT(spent_under(0.1, 2.5, 200), just_under(0.1));
}

TEST(Price, ChargesEachKindOfTokenAtItsOwnRateAndTier) {
  Price tiered = parse_price("input=3, cached=0.3, cache_write=3.75, output=15");
  tiered.tiers = {{200'000, {.input = 6, .output = 22.5}}};
  Record record{.input_tokens = 100'000,
                .cached_tokens = 50'000,
                .output_tokens = 1'000,
                .cache_write_tokens = 20'000};
  EXPECT_EQ(cost_of(tiered, record), 0.195);
  record = {.input_tokens = 300'000, .output_tokens = 0};
  EXPECT_EQ(cost_of(tiered, record), 1.8);
  EXPECT_EQ(parse_price("0.15,0.60"), parse_price("output=$0.6,input=0.15"));
  for (const char* text : {"1", "input=1", "in=1,out=2", "1,-2", "1,2,3"}) {
    EXPECT_THAT(error_from([&] { parse_price(text); }), HasSubstr("--price")) << text;
  }
}

}  // namespace
}  // namespace tokenpace::loadgen
