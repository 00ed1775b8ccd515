#include "gateway/cluster/sync_message.h"

#include <gtest/gtest.h>

// Replicas of two versions run side by side, so the fields here keep their names and meanings.
namespace tokenpace::gateway {
namespace {

TEST(SyncMessage, OneOfTheFirstFormatIsReadWhole) {
  const std::string text =
      R"({"from":-3,"asks_for_levels":true,)"
      R"("tenants":[{"id":1,"requests":2,"tokens":-30.5}],)"
      R"("targets":[{"id":2,"requests":1,"tokens":0}],)"
      R"("tenant_levels":[{"id":1,"requests":7.5,"tokens":0}],)"
      R"("target_levels":[{"id":2,"requests":0,"tokens":9}],)"
      R"("hedging":[{"route":4,"change":-10,"usual_cost":100}],)"
      R"("placements":[{"route":4,"target":2,"undone":true,"marks":[5,-6]}],)"
      R"("answers":[{"cache":8,"key":"00ff","retracts_meaning":true},{"cache":8,"key":"01",)"
      R"("partition":"02","question":"6869","vector":"7f81","facts":3,"is_short":true,"terms":[1,2]}],)"
      R"("ids":[{"member":"9:a:ffffffffffffffff:10:1"}]})";
  const SyncMessage sync_message = sync_message_in(text).value();
  EXPECT_EQ(to_text(sync_message), text);
  EXPECT_EQ(sync_message.cache.at(1).meaning.value().question, "hi");
  EXPECT_TRUE(sync_message_in(R"({"from":1,"of_a_later_version":[1]})"));
  EXPECT_FALSE(sync_message_in(""));
}

TEST(SyncMessage, AStoredAnswerKeepsItsBytesAndItsAge) {
  const Epoch clock{Instant{1h}, parse_time("2026-01-02T03:04:05.000000Z").value()};
  const std::string head =
      R"({"stream":true,"with_usage":false,"target":"a",)"
      R"("made_at":"2026-01-02T03:04:00.000000Z","took_ms":12.5,"cost_usd":null})";
  const cache::Answer answer = answer_in(head + "\ndata: \xff\n\n", clock, Instant{2h}).value();
  EXPECT_EQ(answer.made_at, Instant{1h - 5s});
  EXPECT_EQ(to_text(answer, clock), head + "\ndata: \xff\n\n");
  EXPECT_EQ(redis_key_of(10, "\x01\xff"), "tokenpace:answer:000000000000000a:01ff");

  cache::Answer forged = answer;
  forged.target = "a\r\nSet-Cookie: x";
  EXPECT_FALSE(answer_in(to_text(forged, clock), clock, Instant{2h}));
}

}  // namespace
}  // namespace tokenpace::gateway
