#include "net/access.h"

#include "base/url.h"
#include "support/expect.h"

namespace tokenpace {
namespace {

TEST(ServerAccess, OnlyTheWholeSecretMatches) {
  EXPECT_TRUE(net::same_secret("key", "key"));
  for (const char* given : {"", "ke", "kez", "keyk", "keykey"})
    EXPECT_FALSE(net::same_secret(given, "key")) << given;
}

TEST(ServerAccess, ABasicPasswordSurvivesEveryPadding) {
  EXPECT_EQ(basic_credentials({.user = "me", .password = "p"}), "Basic bWU6cA==");
  for (const char* password : {"p", "pw", "p:w", "pä55"})
    EXPECT_EQ(net::basic_password(basic_credentials({.user = "me", .password = password})),
              password);
  EXPECT_EQ(net::basic_password("Bearer bWU6cA=="), "");
  EXPECT_EQ(net::basic_password("Basic !!!!"), "");
  EXPECT_EQ(net::basic_password("Basic "), "");
}

}  // namespace
}  // namespace tokenpace
