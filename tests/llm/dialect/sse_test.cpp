// Tests of the stream decoders and of think tags.
#include "llm/dialect/sse.h"

#include "llm/dialect/think_tags.h"
#include "support/expect.h"
#include "support/splits.h"

namespace tokenpace::llm {
namespace {

std::vector<std::string> decode(const std::vector<std::string_view>& pieces,
                                std::size_t limit = 1000) {
  sse::Decoder decoder(limit);
  std::vector<std::string> seen;
  const auto take = [&](const sse::Step& step) {
    const auto* event = std::get_if<sse::Event>(&step);
    if (event != nullptr) seen.push_back(std::string(event->type) + "|" + std::string(event->data));
    return event != nullptr;
  };
  for (std::string_view piece : pieces) {
    while (take(decoder.next(piece))) {
    }
  }
  const sse::Step last = decoder.finish();
  if (!take(last) && std::holds_alternative<sse::TooLarge>(last)) seen.emplace_back("too large");
  return seen;
}

TEST(Sse, ReadsEveryFormTheStandardAllows) {
  EXPECT_THAT(decode({"\xEF\xBB\xBF"
                      "data: a\n\ndata:b\r\n\r\n: note\rid: 1\rdata:  c\r\r"
                      "event: x\ndata: d\ndata\ndata: e\n\nevent: dropped\n\nretry: 5\ndata: f"}),
              ElementsAre("|a", "|b", "| c", "x|d\n\ne", "|f"));
}

TEST(Sse, AnErrorLineIsAnEvent) { EXPECT_THAT(decode({"error: {}\n\n"}), ElementsAre("error|{}")); }

TEST(Sse, TheLimitIsOnOneEventNotOnTheStreamOrItsComments) {
  EXPECT_THAT(decode({"data: 1234\n\ndata: 5678\n\n: 12345\n: 12345\n: 12345\ndata: 9\n\n"}, 10),
              ElementsAre("|1234", "|5678", "|9"));
  EXPECT_THAT(decode({"data: 12345\n\n"}, 10), ElementsAre("too large"));
  EXPECT_THAT(decode({"data: 1\ndata: 2\n\n"}, 10), ElementsAre("too large"));
}

TEST(Sse, AnySplitOfAnyInputGivesTheSameEvents) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint8_t>& sizes, std::uint8_t limit) {
    const auto parts = *rc::gen::container<std::vector<std::string>>(
        rc::gen::element<std::string>("data:", "data: ", "event:", "error:", ":", "id", "\r", "\n",
                                      "\r\n", "\n\n", "é", "x", " ", "\xEF\xBB\xBF"));
    std::string text;
    for (const std::string& part : parts) text += part;
    const auto whole = decode({text}, limit);
    RC_ASSERT(decode(pieces_of(text, sizes), limit) == whole);
    RC_ASSERT(decode(pieces_of(text, std::vector<std::uint8_t>(text.size())), limit) == whole);
  }));
}

// The index of the byte at which the answer starts, fed one byte at a time.
std::size_t answer_start(std::string_view text) {
  ThinkTags tags;
  std::size_t event_start = std::string_view::npos;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const ThinkTags::Finding finding = tags.read(text.substr(i, 1));
    if (finding.reasoning) event_start = std::string_view::npos;
    if (finding.answer) event_start = std::min(event_start, i);
  }
  return event_start;
}

TEST(ThinkTags, TheAnswerStartsAfterTheTagsAndTheirWhiteSpace) {
  EXPECT_EQ(answer_start("\n<think>a<</think>\n\nYes"), 20);
  EXPECT_EQ(answer_start("opened in the prompt</think> Yes"), 29);
  EXPECT_EQ(answer_start(" <thing>"), 1);
  EXPECT_EQ(answer_start("Use <think> like so"), 0);
  EXPECT_EQ(answer_start("<think>never ends"), std::string_view::npos);
}

}  // namespace
}  // namespace tokenpace::llm
