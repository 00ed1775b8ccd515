#include "gateway/proxy/learnt_parameters.h"

#include <gmock/gmock.h>

#include "support/simulated_gateway.h"

namespace tokenpace::gateway {
namespace {

simulated::Script refusal_of_parameter(std::string_view name) {
  return {simulated::head(400, false),
          simulated::bytes(
              fmt::format(R"({{"error":{{"message":"Unsupported parameter: '{}'"}}}})", name)),
          {}};
}

// It refuses the first of these that a request has.
void refuse_parameters(simulated::Gateway& gateway, const std::vector<std::string>& names) {
  gateway.upstreams.script_for = [names](const simulated::Sent& sent) {
    for (const std::string& name : names) {
      if (contains(sent.request, '"' + name + '"')) return refusal_of_parameter(name);
    }
    return simulated::streamed(sent.api(), {{"Hi"}});
  };
}

TEST(LearntParameters, ATranslatedRequestIsSentAgainInTheFormThatTheTargetTakes) {
  simulated::Gateway gateway({{"a"}}, R"(targets = ["a"])");
  refuse_parameters(gateway, {"max_tokens", "stream_options"});
  for (const std::size_t sent : {3U, 4U}) {
    const simulated::Client& client = gateway.send(true, Api::anthropic);
    gateway.run_for(1s);
    EXPECT_EQ(client.status, 200);
    EXPECT_THAT(client.headers,
                testing::HasSubstr("translate, max_completion_tokens, drop_stream_options"));
    EXPECT_EQ(gateway.upstreams.sent.size(), sent);
    EXPECT_EQ(client.records.size(), 1U);
  }
}

TEST(LearntParameters, AClientsOwnParameterIsNeverChanged) {
  simulated::Gateway gateway({{"a"}}, R"(targets = ["a"])");
  refuse_parameters(gateway, {"max_tokens"});
  const simulated::Client& client = gateway.send();
  gateway.run_for(1s);
  EXPECT_EQ(client.status, 400);
  EXPECT_EQ(gateway.upstreams.sent.size(), 1U);
}

TEST(LearntParameters, ATargetThatRefusesEveryFormIsGivenUpAndTeachesNothing) {
  simulated::Gateway gateway({{"a"}}, R"(targets = ["a"])");
  refuse_parameters(gateway, {"max_tokens", "max_completion_tokens"});
  const simulated::Client& client = gateway.send(true, Api::anthropic);
  gateway.run_for(1s);
  EXPECT_EQ(client.status, 400);
  EXPECT_EQ(gateway.upstreams.sent.size(), 5U);
  EXPECT_FALSE(
      gateway.snapshot->upstreams[0]->learnt_parameters.find(0, "model", gateway.loop.now()));
}

TEST(LearntParameters, HoldForOneTenantAndModelAndNotForEver) {
  LearntParameters learnt;
  const Instant at(1h);
  learnt.learn(1, "m", {.modern_cap = true}, at);
  EXPECT_TRUE(learnt.find(1, "m", at + LearntParameters::believed_for - 1ns));
  EXPECT_FALSE(learnt.find(1, "m", at + LearntParameters::believed_for));
  EXPECT_FALSE(learnt.find(2, "m", at));
  EXPECT_FALSE(learnt.find(1, "other", at));
}

TEST(LearntParameters, ATenantWithManyModelsPushesOutOnlyItsOwn) {
  LearntParameters learnt;
  Instant at(1h);
  learnt.learn(1, "m", {}, at);
  for (std::size_t i = 0; i <= LearntParameters::most_models; ++i)
    learnt.learn(2, std::to_string(i), {}, at += 1ms);
  EXPECT_TRUE(learnt.find(1, "m", at));
  EXPECT_FALSE(learnt.find(2, "0", at));
  EXPECT_TRUE(learnt.find(2, "1", at));
}

}  // namespace
}  // namespace tokenpace::gateway
