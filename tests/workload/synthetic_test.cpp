#include "workload/synthetic.h"

#include <set>

#include "core/random.h"
#include "support/expect.h"
#include "workload/sizing.h"

namespace tokenpace {
namespace {

TEST(SyntheticPrompt, DiffersFromEveryOtherInItsFirstSixteenBytes) {
  Random salts(1);
  std::set<std::string> starts;
  for (int i = 0; i < 10'000; ++i)
    starts.insert(synthetic_prompt({.filler_words = 3}, salts.next()).substr(0, 16));
  EXPECT_EQ(starts.size(), 10'000);
}

TEST(PromptSizer, ReachesTheWantedCountWhateverTheTokenizer) {
  for (const double tokens_per_word : {0.8, 1.0, 1.4, 5.0}) {
    const auto count = [&](std::int64_t words) {
      return 60 + std::llround(static_cast<double>(words) * tokens_per_word);
    };
    for (const std::int64_t wanted : {200, 500, 8'000, 100'000}) {
      PromptSizer sizer(wanted);
      int tries = 0;
      for (; const auto words = sizer.next_try(); ++tries) sizer.learn(*words, count(*words));
      EXPECT_LE(std::abs(count(sizer.words()) - wanted) * 100, wanted) << tokens_per_word;
      EXPECT_LE(tries, 4);
    }
  }
}

TEST(PromptSizer, DoesNotRunAwayWhenTheCountNeverGrows) {
  PromptSizer sizer(500);
  while (const auto words = sizer.next_try()) sizer.learn(*words, 20);
  EXPECT_EQ(sizer.words(), 496);
}

}  // namespace
}  // namespace tokenpace
