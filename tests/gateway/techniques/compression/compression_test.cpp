#include <fmt/format.h>

#include "gateway/techniques/compression/excerpt.h"
#include "gateway/techniques/compression/tidy.h"
#include "support/expect.h"

namespace tokenpace::gateway::compression {
namespace {

std::string lines(int count, const auto& line) {
  std::string text;
  for (int i = 0; i < count; ++i) text += line(i) + "\n";
  return text;
}

TEST(Tidy, JsonLosesOnlyTheSpaceBetweenItsTokens) {
  EXPECT_EQ(tidied(R"( { "b" : 18446744073709551617, "a": [ "x \" y\\", 1.10 ] } )"),
            R"({"b":18446744073709551617,"a":["x \" y\\",1.10]})");
  EXPECT_EQ(tidied("[1] and [2] say so"), "[1] and [2] say so");
  EXPECT_EQ(tidied(R"({"cut": "sh)"), R"({"cut": "sh)");
}

TEST(Tidy, EscapesGoAndARunOfLinesIsCounted) {
  EXPECT_EQ(tidied("\x1b[1;31mred\x1b[0m \x1b]0;title\aplain\x1b"), "red plain\x1b");
  EXPECT_EQ(tidied(lines(50, [](int) { return std::string("retrying"); }) + "done"),
            "retrying\n[the line above, 50 times in all]\ndone");
  EXPECT_EQ(tidied("a\na\n"), "a\na\n");
}

TEST(Compression, CodeIsLeftAlone) {
  const std::string code =
      lines(200, [](int i) { return std::string(i == 70 ? "  walrus();" : "  step(state);"); });
  EXPECT_EQ(tidied(code), code);
  EXPECT_EQ(excerpt_of(code, "Where is walrus called?", 0.3), code);
}

std::string notes() {
  return lines(100, [](int i) {
    return i == 70 ? "The walrus sleeps in pen 9." : fmt::format("Note {} is about the feed.", i);
  });
}

TEST(Excerpt, KeepsWhatWasAskedAboutAndMarksTheCuts) {
  const std::string kept = excerpt_of(notes(), "Where does the walrus sleep?", 0.3);
  EXPECT_THAT(kept, AllOf(HasSubstr("pen 9"), HasSubstr("[... left out ...]")));
  EXPECT_LT(kept.size(), notes().size() / 2);
}

TEST(Excerpt, AQuestionAboutAllOfItCutsNothing) {
  EXPECT_EQ(excerpt_of(notes(), "Summarise this.", 0.3), notes());
  EXPECT_EQ(excerpt_of(notes(), "How many notes are about the feed?", 0.3), notes());
}

TEST(Excerpt, JsonStaysJsonAndKeepsEveryMatch) {
  std::string items;
  for (int i = 0; i < 50; ++i)
    items += fmt::format(R"({}{{"id":{},"state":"{}"}})", i == 0 ? "" : ",", i,
                         i % 5 == 4 ? "overdue" : "paid");
  const std::string kept =
      excerpt_of(R"({"total":50,"rows":[)" + items + "]}", "Which are overdue?", 0.05);
  EXPECT_TRUE(is_json(kept));
  EXPECT_THAT(kept, AllOf(HasSubstr(R"("total":50)"), HasSubstr(R"("[4 items left out]")")));
  for (int i = 4; i < 50; i += 5) EXPECT_THAT(kept, HasSubstr(fmt::format(R"("id":{},)", i)));
}

}  // namespace
}  // namespace tokenpace::gateway::compression
