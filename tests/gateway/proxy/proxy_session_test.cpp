#include <gmock/gmock.h>

#include <map>

#include "support/fault_simulation.h"

namespace tokenpace::simulated {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The target "first" is preferred while it works.
struct ProxySession : testing::Test {
  void open(const std::string& settings, std::optional<std::int64_t> cap = {}) {
    const std::string targets =
        contains(settings, "targets") ? "" : "targets = ['first', 'second']\n";
    gateway.emplace(std::vector<TargetSpec>{{"first", Api::openai_chat, 2, cap}, {"second"}},
                    targets + settings);
    gateway->upstreams.script_for = [this](const Sent& sent) {
      if (const auto script = next.extract(sent.target)) return script.mapped();
      const Answer answer{{"from ", sent.target}};
      return sent.stream() ? streamed(sent.api(), answer) : whole(sent.api(), answer);
    };
  }

  // So that the gateway knows the usual wait, and has earned a hedge.
  void warm_up() {
    for (int i = 0; i < 100; ++i) {
      next["first"] = streamed(Api::openai_chat, {{"one"}, 80ms + (i * 7 % 20 * 1ms)});
      gateway->send();
      gateway->run_for(1s);
    }
    gateway->upstreams.sent.clear();
  }

  Client& send(bool stream = true) {
    start = gateway->loop.now();
    return gateway->send(stream);
  }

  [[nodiscard]] std::vector<std::string> attempts() const {
    std::vector<std::string> lines;
    for (const Sent& sent : gateway->upstreams.sent)
      lines.push_back(
          fmt::format("{} {} to {}", sent.target, (sent.at - start) / 1ms,
                      sent.closed_at ? std::to_string((*sent.closed_at - start) / 1ms) : "now"));
    return lines;
  }

  static Script first_steps(std::size_t count) {
    Script script = streamed(Api::openai_chat, {{"one ", "two"}});
    script.resize(count);
    return script;
  }
  static constexpr std::size_t to_preamble = 2, to_first_word = 3;

  std::optional<Gateway> gateway;
  std::map<std::string, Script> next;  // by target, for one request
  Instant start;
};

TEST_F(ProxySession, PassesAStreamOnUnchangedAndTimesIt) {
  open("");
  const Client& client = send();
  gateway->run_for(1s);
  std::string sent;
  for (const Step& step : streamed(Api::openai_chat, {{"from ", "first"}})) sent += step.bytes;
  EXPECT_EQ(client.body, sent);
  EXPECT_TRUE(client.ended);
  ASSERT_EQ(client.records.size(), 1);
  EXPECT_EQ(client.records[0].ttft_ms, 100);
  EXPECT_EQ(client.records[0].total_ms, 110);
}

TEST_F(ProxySession, FailsOverAfterAnErrorAndCountsTheLostTime) {
  open("");
  next["first"] = http_error(500, 30ms);
  const Client& client = send();
  gateway->run_for(1s);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 30", "second 30 to 140"));
  EXPECT_THAT(client.headers, HasSubstr("x-tokenpace-applied: failover"));
  EXPECT_EQ(client.records.at(0).tried, "first: HTTP 500");
  EXPECT_EQ(client.records.at(0).ttft_ms, 130);
}

TEST_F(ProxySession, DoesNotRetryARequestThatIsAtFault) {
  open("");
  next["first"] = http_error(400, 30ms);
  const Client& client = send();
  gateway->run_for(1s);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 30"));
  EXPECT_EQ(client.status, 400);
}

TEST_F(ProxySession, GivesTheLastTargetsErrorWhenAllFail) {
  open("");
  next = {{"first", http_error(500, 30ms)}, {"second", http_error(503, 30ms)}};
  const Client& client = send();
  gateway->run_for(1s);
  EXPECT_EQ(client.status, 503);
  EXPECT_EQ(client.records.at(0).attempts, 2);
}

TEST_F(ProxySession, HidesAStreamThatFailsBeforeItsFirstToken) {
  open("");
  next["first"] = first_steps(to_preamble);
  next["first"].push_back(error_event(Api::openai_chat));
  const Client& client = send();
  gateway->run_for(1s);
  EXPECT_THAT(client.body, AllOf(HasSubstr("second"), Not(HasSubstr("error"))));
  EXPECT_EQ(client.records.at(0).status, Status::ok);
}

TEST_F(ProxySession, NeverRetriesAfterTheFirstToken) {
  open("");
  next["first"] = first_steps(to_first_word);
  next["first"].push_back({Step::Kind::close, 5ms});
  const Client& client = send();
  gateway->run_for(1s);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 105"));
  EXPECT_THAT(client.body, AllOf(HasSubstr("one "), HasSubstr("upstream_truncated")));
}

TEST_F(ProxySession, FailsOverExactlyAtTheFirstTokenTimeout) {
  open("first_token_timeout = '400ms'");
  next["first"] = first_steps(to_preamble);
  const Client& client = send();
  gateway->run_for(400ms - 1ns);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to now"));
  gateway->run_for(1s);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 400", "second 400 to 510"));
  EXPECT_EQ(client.records.at(0).tried, "first: timeout");
}

TEST_F(ProxySession, EndsAStalledStreamWithAnError) {
  open("stall_timeout = '2s'");
  next["first"] = first_steps(to_first_word);
  const Client& client = send();
  gateway->run_for(1min);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 2100"));
  EXPECT_THAT(client.body, HasSubstr("no further token for 2"));
  EXPECT_EQ(client.records.at(0).status, Status::timeout);
}

TEST_F(ProxySession, AnswersWith504WhenAWholeReplyTimesOut) {
  open("targets = ['first']\ntimeout = '3s'");
  next["first"] = {};
  const Client& client = send(false);
  gateway->run_for(1min);
  EXPECT_EQ(client.status, 504);
  EXPECT_EQ(client.done_at - start, 3s);
}

TEST_F(ProxySession, DoesNotCountASlowClientAsAStall) {
  open("stall_timeout = '1s'");
  Client& client = send();
  client.stop_reading();
  gateway->run_for(10s);
  EXPECT_THAT(client.body, Not(HasSubstr("first")));
  client.read_on();
  gateway->run_for(1s);
  EXPECT_EQ(client.records.at(0).status, Status::ok);
  EXPECT_EQ(client.records.at(0).max_gap_ms, std::nullopt);
}

TEST_F(ProxySession, HedgesALateRequestAndCancelsTheLoser) {
  open("budget = 'ttft=500ms'\nhedge = { max_spend = 0.5 }");
  warm_up();
  next["first"] = first_steps(to_preamble);
  const Client& client = send();
  gateway->run_for(2s);
  const std::deque<Sent>& sent = gateway->upstreams.sent;
  ASSERT_EQ(sent.size(), 2);
  EXPECT_GE(sent[1].at - start, 90ms);
  EXPECT_EQ(sent[0].closed_at, sent[1].at + 100ms);
  EXPECT_LE(client.records.at(0).ttft_ms, 500);
  EXPECT_EQ(client.records.at(0).hedged, true);
  EXPECT_THAT(client.body, HasSubstr("second"));
}

TEST_F(ProxySession, SendsNoHedgeForARequestThatIsOnTime) {
  open("budget = 'ttft=500ms'\nhedge = { max_spend = 0.5 }");
  warm_up();
  next["first"] = streamed(Api::openai_chat, {{"one"}, 85ms});
  send();
  gateway->run_for(2s);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 85"));
}

TEST_F(ProxySession, AsksAnotherTargetBesideOneThatHangs) {
  open("budget = 'ttft=500ms'");
  warm_up();
  next["first"] = {};
  const Client& client = send();
  gateway->run_for(1min);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 1600", "second 1500 to 1610"));
  EXPECT_EQ(client.records.at(0).status, Status::ok);
}

TEST_F(ProxySession, QueuesForASlotAndCountsTheWait) {
  open("targets = ['first']", 1);
  send();
  const Client& client = send();
  gateway->run_for(1s);
  EXPECT_THAT(attempts(), ElementsAre("first 0 to 110", "first 110 to 220"));
  EXPECT_EQ(client.records.at(0).gateway_queue_ms, 110);
  EXPECT_EQ(client.records.at(0).ttft_ms, 210);
}

TEST_F(ProxySession, CancelsTheUpstreamWhenItsClientLeaves) {
  open("budget = 'ttft=500ms'");
  for (const auto& [after, status] :
       {std::pair{500ms, Status::cancelled}, {501ms, Status::timeout}}) {
    next = {{"first", {}}, {"second", {}}};
    Client& client = send();
    gateway->run_for(after);
    client.leave();
    EXPECT_EQ(gateway->upstreams.sent.back().closed_at, start + after);
    EXPECT_EQ(client.records.at(0).status, status);
  }
}

TEST_F(ProxySession, TellsEachClientOfAShutdown) {
  open("targets = ['first']", 1);
  next["first"] = first_steps(to_first_word);
  const Client& streaming = send();
  const Client& queued = send();
  gateway->run_for(1s);
  gateway->shut_down();
  EXPECT_THAT(streaming.body, AllOf(HasSubstr("one "), HasSubstr("shutting_down")));
  EXPECT_EQ(queued.status, 503);
}

// The benchmark session_faults goes on from these seeds.
TEST(SimulatedFaults, BreakNoPromise) {
  FaultCounts counts;
  for (std::uint64_t seed = 1; seed <= 40; ++seed)
    ASSERT_NO_THROW(FaultRun(seed, counts).run(200)) << "seed " << seed;
  EXPECT_GT(counts.faults, 5'000);
  for (const char* outcome : {"ok", "timeout", "(hedged)", "(saved)", "(queued)", "(split)"})
    EXPECT_GT(counts.outcomes[outcome], 10) << outcome;
}

}  // namespace
}  // namespace tokenpace::simulated
