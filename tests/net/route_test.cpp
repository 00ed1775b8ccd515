#include "net/route.h"

#include <map>

#include "model/target.h"
#include "support/expect.h"

namespace tokenpace::net {
namespace {

std::string proxy(std::string_view origin, const std::map<std::string, std::string>& variables) {
  const auto found = proxy_for(target_from_url(origin).url, [&](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
  return found ? found->host_and_port() : "direct";
}

TEST(Proxy, FollowsTheSchemeThenAllProxy) {
  EXPECT_EQ(proxy("https://a.example", {{"HTTPS_PROXY", "p:1"}, {"http_proxy", "q:2"}}), "p:1");
  EXPECT_EQ(proxy("http://a.example", {{"HTTPS_PROXY", "p:1"}}), "direct");
  EXPECT_EQ(proxy("http://a.example", {{"ALL_PROXY", "http://r:3/"}}), "r:3");
}

TEST(Proxy, NoProxyMatchesDomainsPortsAndNetworks) {
  const auto with = [](std::string_view origin, const std::string& exempt) {
    return proxy(origin, {{"https_proxy", "p:1"}, {"NO_PROXY", exempt}});
  };
  for (const char* exempt : {"*", "b.example", ".example", "x, *.b.example", "a.b.example:443"}) {
    EXPECT_EQ(with("https://a.b.example", exempt), "direct") << exempt;
  }
  EXPECT_EQ(with("https://ab.example", "b.example"), "p:1");
  EXPECT_EQ(with("https://a.example", "a.example:80,"), "p:1");
  EXPECT_EQ(with("https://192.0.2.130", "192.0.2.128/25"), "direct");
  EXPECT_EQ(with("https://192.0.2.127", "192.0.2.128/25"), "p:1");
}

TEST(Proxy, LoopbackGoesOnlyThroughAProxyThatCanReachIt) {
  EXPECT_EQ(proxy("localhost:80", {{"http_proxy", "p:1"}}), "direct");
  EXPECT_EQ(proxy("localhost:80", {{"http_proxy", "127.0.0.1:1"}}), "127.0.0.1:1");
}

TEST(Proxy, AnUnsupportedKindIsRefusedWithoutShowingItsPassword) {
  EXPECT_THAT(
      error_from([] { proxy("https://a.example", {{"all_proxy", "socks5://u:hunter2@p:1"}}); }),
      AllOf(HasSubstr("all_proxy"), Not(HasSubstr("hunter2"))));
}

}  // namespace
}  // namespace tokenpace::net
