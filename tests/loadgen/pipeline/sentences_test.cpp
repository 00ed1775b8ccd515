#include "loadgen/pipeline/sentences.h"

#include "support/expect.h"

namespace tokenpace::pipeline {
namespace {

std::vector<std::string> split_in_pieces(std::string_view text, std::size_t piece) {
  SentenceSplitter splitter;
  for (std::size_t at = 0; at < text.size(); at += piece) splitter.add(text.substr(at, piece));
  splitter.finish();
  std::vector<std::string> all;
  while (!splitter.empty()) all.push_back(splitter.take());
  return all;
}

std::vector<std::string> sentences_of(std::string_view text) {
  EXPECT_EQ(split_in_pieces(text, 1), split_in_pieces(text, text.size()));
  return split_in_pieces(text, 3);
}

TEST(Sentences, AStopEndsOneOnlyOnceASpaceShowsThatItIsNoDecimalPoint) {
  SentenceSplitter splitter;
  splitter.add("It costs 3.");
  EXPECT_TRUE(splitter.empty());
  splitter.add("50 or 4.");
  EXPECT_TRUE(splitter.empty());
  splitter.add(" Is");
  ASSERT_FALSE(splitter.empty());
  EXPECT_EQ(splitter.take(), "It costs 3.50 or 4.");
  EXPECT_TRUE(splitter.empty());
}

TEST(Sentences, AbbreviationsAndInitialsEndNone) {
  EXPECT_THAT(sentences_of("Ask Dr. J. Smith (e.g. at 9 a.m. today). So will I. Bye"),
              ElementsAre("Ask Dr. J. Smith (e.g. at 9 a.m. today).", "So will I.", "Bye"));
}

TEST(Sentences, ClosingQuotesStayWithTheirSentence) {
  EXPECT_THAT(sentences_of("He said \"go.\" She said “why?” Well... fine?! Yes"),
              ElementsAre("He said \"go.\"", "She said “why?”", "Well...", "fine?!", "Yes"));
}

TEST(Sentences, AChineseStopNeedsNoSpace) {
  SentenceSplitter splitter;
  splitter.add("你好。");
  EXPECT_FALSE(splitter.empty());
  EXPECT_THAT(sentences_of("「你好！」今天好吗？好"), ElementsAre("「你好！", "今天好吗？", "好"));
}

TEST(Sentences, MarkdownIsNotSpoken) {
  EXPECT_THAT(
      sentences_of("## Steps\r\n\n1. **Open** the `app`.\n- See [the guide](http://a.b/c). Then\n"
                   "---\n```sh\n> 2 * 3 is a_b _now_ 🙂\n🙂"),
      ElementsAre("Steps", "1. Open the app.", "See the guide.", "Then", "2 * 3 is a_b now 🙂"));
}

TEST(Sentences, OneThatNeverEndsIsCutAtACommaElseASpaceElseACharacter) {
  const std::string clause(200, 'a');
  const std::string word(60, 'b');
  EXPECT_THAT(sentences_of(clause + ", " + word + " " + word),
              ElementsAre(clause + ",", word + " " + word));
  EXPECT_THAT(sentences_of(clause + " " + clause), ElementsAre(clause, clause));

  std::string unspaced = "a";
  for (int i = 0; i < 150; ++i) unspaced += "好";
  const std::vector<std::string> parts = sentences_of(unspaced);
  ASSERT_EQ(parts.size(), 2U);
  EXPECT_EQ(parts[0] + parts[1], unspaced);
  EXPECT_EQ(printable(parts[0]), parts[0]);
}

TEST(Sentences, SeveralAreJoinedWhileTheyFit) {
  SentenceSplitter splitter;
  splitter.add("One. Two. Three. ");
  EXPECT_EQ(splitter.take(9), "One. Two.");
  EXPECT_EQ(splitter.take(9), "Three.");
}

}  // namespace
}  // namespace tokenpace::pipeline
