// Tests of synthetic prompts and their sizing.
#include "loadgen/workload/synthetic.h"

#include <set>

#include "base/random.h"
#include "loadgen/workload/sizing.h"
#include "support/expect.h"

namespace tokenpace::loadgen {
namespace {

TEST(SyntheticPrompt, DiffersFromEveryOtherInItsFirstSixteenBytes) {
  Random salts(1);
  std::set<std::string> starts;
  for (int i = 0; i < 10'000; ++i) starts.insert(filler_text(3, {}, 0, salts.next()).substr(0, 16));
  EXPECT_EQ(starts.size(), 10'000);
}

TEST(SyntheticPrompt, HasTheSameWordsWhateverItsSeed) {
  const auto words_of = [](std::uint64_t seed) {
    const std::string text = filler_text(77, {}, 0, seed).substr(17);
    const auto words = split(text, ' ');
    return std::multiset<std::string>(words.begin(), words.end());
  };
  EXPECT_EQ(words_of(1).size(), 77);
  EXPECT_EQ(words_of(1), words_of(2));
}

TEST(SyntheticPrompt, AgreesWithAnotherForAsLongAsTheirBlocksDo) {
  const std::string one = filler_text(100, std::array<std::uint64_t, 3>{1, 2, 3}, 32, 8);
  const std::string other = filler_text(90, std::array<std::uint64_t, 3>{1, 2, 4}, 32, 9);
  const auto shared = std::count(one.begin(), std::ranges::mismatch(one, other).in1, ' ');
  EXPECT_GE(shared, 64);
  EXPECT_LE(shared, 68);
}

TEST(SyntheticPrompt, CountsWhatComesBeforeItsWordsAsShared) {
  const auto shared_with_a_lead = [](double lead) {
    const std::string one = filler_text(56, std::array<std::uint64_t, 3>{1, 2, 3}, 32, 8, lead);
    const std::string other = filler_text(56, std::array<std::uint64_t, 3>{1, 2, 4}, 32, 9, lead);
    return std::count(one.begin(), std::ranges::mismatch(one, other).in1, ' ');
  };
  EXPECT_GE(shared_with_a_lead(40), 24);
  EXPECT_LE(shared_with_a_lead(40), 28);
  EXPECT_LT(shared_with_a_lead(0), 56);  // they differ in their last block, so they must differ
}

TEST(PromptSizer, ReachesTheWantedCountWhateverTheTokenizer) {
  for (const double tokens_per_word : {0.8, 1.0, 1.4, 5.0}) {
    const auto count = [&](std::int64_t words) {
      return 60 + std::llround(static_cast<double>(words) * tokens_per_word);
    };
    for (const std::int64_t wanted : {200, 500, 8'000, 100'000}) {
      PromptSizer sizer;
      int tries = 0;
      for (; const auto words = sizer.next_try(wanted); ++tries) sizer.learn(*words, count(*words));
      EXPECT_LE(std::abs(count(sizer.words_for(wanted)) - wanted) * 100, wanted) << tokens_per_word;
      EXPECT_LE(tries, 4);
    }
  }
}

TEST(Synthetic, ASeedAlwaysGivesTheSameWords) {
  std::string text = "So";
  append_words(text, 13, 19, 7);
  EXPECT_EQ(text, "So round hold area letter car snow");
}

TEST(PromptSizer, DoesNotRunAwayWhenTheCountNeverGrows) {
  PromptSizer sizer;
  while (const auto words = sizer.next_try(500)) sizer.learn(*words, 20);
  EXPECT_EQ(sizer.words_for(500), 476);
}

}  // namespace
}  // namespace tokenpace::loadgen
