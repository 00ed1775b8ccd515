// Tests of joining requests into tasks.
#include "gateway/telemetry/task_links.h"

#include "support/expect.h"

namespace tokenpace::telemetry {
namespace {

class Linking : public testing::Test {
 protected:
  // Its task and step.
  std::pair<int, int> link(const RequestEvent& event, const char* tenant = "a") {
    Record record{.id = next_id++, .started_at = at, .tenant = tenant};
    links.link(event, record);
    return {static_cast<int>(record.task.value_or(-1)), static_cast<int>(record.step.value_or(-1))};
  }

  TaskLinks links{64};
  std::int64_t next_id = 0;
  WallTime at{24h};
};

TEST_F(Linking, AConversationGoesOnByItsMessagesOrItsStoredId) {
  EXPECT_EQ(link({.conversation = 1}), std::pair(0, 0));
  EXPECT_EQ(link({.stored_as = 2, .continues = 1}), std::pair(0, 1));
  EXPECT_EQ(link({.continues = 2}), std::pair(0, 2));
  EXPECT_EQ(link({.continues = 3}), std::pair(3, 0));
}

TEST_F(Linking, ALongPauseBeginsANewTask) {
  link({.conversation = 1});
  at += 1h - 1us;
  EXPECT_EQ(link({.continues = 1}), std::pair(0, 1));
  at += 1us;
  EXPECT_EQ(link({.continues = 1}), std::pair(2, 0));
}

TEST_F(Linking, ATraceJoinsOnlyTheClientsCallsOfOneTenant) {
  const TraceParent trace{"trace", "span"};
  link({.trace = trace});
  EXPECT_EQ(link({.trace = trace}, "b"), std::pair(1, 0));
  EXPECT_EQ(link({.trace = trace, .subrequest = SubrequestKind::embedding}), std::pair(2, 0));
  EXPECT_EQ(link({.trace = trace}), std::pair(0, 1));
}

}  // namespace
}  // namespace tokenpace::telemetry
