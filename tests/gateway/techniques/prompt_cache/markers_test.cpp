#include "gateway/techniques/prompt_cache/markers.h"

#include "support/expect.h"

namespace tokenpace::gateway::prompt_cache {
namespace {

struct Marking : testing::Test {
  std::string ask(std::size_t system_bytes = 4'000, std::uint64_t tenant = 1) {
    const std::string body = R"({"system":")" + std::string(system_bytes, 's') +
                             R"(","messages":[{"role":"user","content":")" +
                             std::to_string(++asked) + R"("}]})";
    return markers.for_anthropic(scan_object(body), tenant, at).value_or("");
  }

  Markers markers;
  Instant at{1h};
  int asked = 0;
};

TEST_F(Marking, OnlyWhatCameAgainWithinTheCachesLifeIsMarked) {
  EXPECT_EQ(ask(), "");
  EXPECT_THAT(ask(), HasSubstr(R"(s","cache_control":{"type":"ephemeral"}}],"messages")"));
  EXPECT_EQ(ask(4'000, 2), "");
  at += Markers::lifetime + 1s;
  EXPECT_EQ(ask(), "");
}

TEST_F(Marking, AShortPrefixIsNot) {
  ask(1'000);
  EXPECT_EQ(ask(1'000), "");
}

TEST_F(Marking, AnItemThatIsNoObjectIsLeftAsItIs) {
  const std::string text = '"' + std::string(4'000, 's') + '"';
  for (const std::string& item : {text, '[' + text + ']', std::string(4'000, '1')}) {
    for (const std::string& body : {R"({"messages":[{"role":"user","content":[)" + item + "]}]}",
                                    R"({"tools":[)" + item + "]}"}) {
      markers.for_anthropic(scan_object(body), 1, at);
      EXPECT_EQ(markers.for_anthropic(scan_object(body), 1, at), std::nullopt);
    }
  }
}

TEST_F(Marking, PausesWhereWritesGoUnread) {
  ask();
  for (int i = 0; i < 100; ++i) markers.settle(1, i % 2 * 1'000L, (i + 1) % 2 * 1'000L, at);
  EXPECT_NE(ask(), "");
  for (int i = 0; i < 100; ++i) markers.settle(1, 0, 1'000, at);
  at += Markers::pause - 1s;
  ask();
  EXPECT_EQ(ask(), "");
  ask(4'000, 2);
  EXPECT_NE(ask(4'000, 2), "") << "another tenant";
  at += 1s;
  EXPECT_NE(ask(), "");
}

}  // namespace
}  // namespace tokenpace::gateway::prompt_cache
