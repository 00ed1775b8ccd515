#include <gtest/gtest.h>

#include <tuple>
#include <vector>

#include "gateway/prompt/answer_fingerprint.h"
#include "gateway/techniques/cache/audit.h"
#include "gateway/techniques/cache/vetoes.h"

namespace tokenpace::gateway::cache {
namespace {

TEST(Vetoes, NameTheDifferenceBetweenTwoQuestionsInEitherOrder) {
  const std::vector<std::tuple<const char*, const char*, Veto>> pairs{
      {"What is 15% of 80?", "What is 15% of 90?", Veto::number},
      {"Is it safe at -5 degrees?", "Is it safe at 5 degrees?", Veto::number},
      {"Book a table for two", "Book a table for three", Veto::number},
      {"How far is 5 km?", "How far is 5 miles?", Veto::unit_or_date},
      {"Are you open on Monday?", "Are you open on Sunday?", Veto::unit_or_date},
      {"Why was my card charged?", "Why wasn\u2019t my card charged?", Veto::negation},
      {"How do I enable the alarm?", "How do I disable the alarm?", Veto::opposite},
      {"Please lock my card", "Could you unlock my card", Veto::opposite},
      {"What is the weather in Oslo?", "Tell me the weather in Bergen", Veto::name},
      {"Flights from Rome to Paris", "Flights from Paris to Rome", Veto::order},
      {"Does the dog chase the cat?", "Does the cat chase the dog?", Veto::order},
      {"what is the weather in oslo", "what is the weather in bergen", Veto::wording},
      {"how long is an internal transfer", "how long is an international transfer", Veto::wording},
      {"wie kann ich die karte sperren", "wie kann ich die karte bestellen", Veto::wording},
  };
  for (const auto& [first, second, veto] : pairs) {
    EXPECT_EQ(veto_between(first, second), veto) << first;
    EXPECT_EQ(veto_between(second, first), veto) << second;
  }
}

TEST(Vetoes, LetOtherWordsForOneQuestionPass) {
  EXPECT_EQ(veto_between("How do I change my PIN?", "how can I change my PIN"), std::nullopt);
  EXPECT_EQ(veto_between("My card hasn't arrived.", "My card has not arrived"), std::nullopt);
  EXPECT_EQ(veto_between("", ""), std::nullopt);
}

bool alike(std::string_view one, std::string_view other) {
  return prompt::agree(prompt::fingerprint_of(one), prompt::fingerprint_of(other));
}

TEST(AnswerFingerprint, AnswersAgreeOnlyWithTheSameFacts) {
  EXPECT_TRUE(alike("Paris.", "The capital is Paris."));
  EXPECT_FALSE(alike("The capital is Lyon.", "The capital is Paris."));
  EXPECT_FALSE(alike("It takes 3 days.", "It takes 5 days."));
  EXPECT_FALSE(alike("You can cancel it.", "You cannot cancel it."));
  EXPECT_FALSE(alike("A", "B"));
}

TEST(AnswerFingerprint, AnAnswerWithNoMeaningfulWordsIsNotPartOfEveryOther) {
  EXPECT_FALSE(alike("", "Paris"));
  EXPECT_FALSE(alike("It is.", "It is in Paris."));
}

TEST(Audit, PausesAtAWrongHitUntilTheErrorIsBoundedAgain) {
  Audit audit(0.05);
  audit.add(false);
  EXPECT_TRUE(audit.summary().serving);
  audit.add(true);
  EXPECT_FALSE(audit.summary().serving);
  for (int i = 0; i < 1'000 && !audit.summary().serving; ++i) audit.add(false);
  // One miss in 93 is the first that a rate of 5% explains less than 5% of the time.
  EXPECT_EQ(audit.summary().right, 92);
  EXPECT_EQ(audit.summary().wrong, 1);
}

TEST(Audit, OneWrongHitAmongManyRightOnesPausesNothing) {
  Audit audit(0.05);
  for (int i = 0; i < 200; ++i) audit.add(false);
  audit.add(true);
  EXPECT_TRUE(audit.summary().serving);
}

}  // namespace
}  // namespace tokenpace::gateway::cache
