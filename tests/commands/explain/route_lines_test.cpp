#include "commands/explain/route_lines.h"

#include <gtest/gtest.h>

#include <set>

namespace tokenpace::explain {
namespace {

TEST(RouteLines, OfTwoPiecesOfAdviceForOneKeyTheWiderSetsIt) {
  std::vector<Advice> all;
  for (const char* code : {"connection_reuse", "shorter_prompt", "less_context", "keep_warm"})
    all.push_back({.code = code, .route = route_lines_for({.code = code}, {})});
  set_each_key_once(all);
  std::vector<std::string> lines;
  for (const Advice& advice : all) {
    for (const RouteLine& each : advice.route) lines.push_back(each.line);
  }
  EXPECT_EQ(lines,
            (std::vector<std::string>{"compress = { level = 2, keep = 0.67 }", "keep_warm = {}"}));
}

TEST(RouteLines, NoPieceOfAdviceSetsAKeyTwice) {
  const Explanation found{.conditions = {.api = "anthropic"}};
  for (const char* code :
       {"connection_reuse", "hedging", "more_replicas", "prompt_caching", "shorter_prompt",
        "less_context", "keep_warm", "smaller_model", "output_limit"}) {
    std::set<std::string> keys;
    for (const auto& [line, note] : route_lines_for({.code = code}, found))
      EXPECT_TRUE(keys.insert(line.substr(0, line.find(" = "))).second) << code << ": " << line;
    EXPECT_FALSE(keys.empty()) << code;
  }
}

}  // namespace
}  // namespace tokenpace::explain
