#include "gateway/techniques/response_store/content_store.h"

#include <gtest/gtest.h>

namespace tokenpace::gateway::response_store {
namespace {

constexpr Instant stored_at(1h);

TEST(ContentStore, GivesATextOnlyToItsOwner) {
  ContentStore store(100'000, 1h);
  store.put("web", "id", "text", stored_at);
  EXPECT_EQ(store.find("ops", "id", stored_at), nullptr);
  EXPECT_EQ(*store.find("web", "id", stored_at), "text");
}

TEST(ContentStore, KeepsATextForItsLifetimeAfterEachUse) {
  ContentStore store(100'000, 1h);
  store.put("web", "id", "text", stored_at);
  EXPECT_NE(store.find("web", "id", stored_at + 59min), nullptr);
  EXPECT_NE(store.find("web", "id", stored_at + 118min), nullptr);
  EXPECT_EQ(store.find("web", "id", stored_at + 178min), nullptr);
}

TEST(ContentStore, AnOwnerThatFillsItLosesOnlyItsOwnTexts) {
  ContentStore store(100'000, 1h);
  store.put("ops", "id", "text", stored_at);
  for (int i = 0; i < 100; ++i)
    store.put("web", std::to_string(i), std::string(10'000, 'x'), stored_at);
  EXPECT_NE(store.find("ops", "id", stored_at), nullptr);
  EXPECT_EQ(store.find("web", "90", stored_at), nullptr);
  EXPECT_NE(store.find("web", "91", stored_at), nullptr);
}

TEST(ContentStore, RefusesATextThatWouldPushOutMostOthers) {
  ContentStore store(100'000, 1h);
  store.put("web", "id", std::string(25'001, 'x'), stored_at);
  EXPECT_EQ(store.find("web", "id", stored_at), nullptr);
}

}  // namespace
}  // namespace tokenpace::gateway::response_store
