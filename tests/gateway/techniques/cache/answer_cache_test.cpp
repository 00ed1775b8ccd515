#include "gateway/techniques/cache/answer_cache.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"

namespace tokenpace::gateway::cache {
namespace {

constexpr Instant start{1h};

std::shared_ptr<const Answer> answer(std::string body, Instant at = start) {
  return std::make_shared<const Answer>(Answer{.body = std::move(body), .made_at = at});
}

// At that cosine from the first axis, towards another.
Meaning meaning(double cosine, std::size_t towards, std::string_view said = "") {
  std::vector<float> parts(64);
  parts[0] = static_cast<float>(cosine);
  parts[towards] = static_cast<float>(std::sqrt(1 - (cosine * cosine)));
  return {"p", "How do I pay?", vector_of(parts).value_or(Vector()), prompt::fingerprint_of(said)};
}

void keep(AnswerCache& cache, double cosine, std::size_t towards, const std::string& said) {
  const std::string key = std::to_string(towards);
  cache.put(key, answer(said));
  cache.describe(key, meaning(cosine, towards, said));
}

TEST(AnswerCache, EvictsTheLeastRecentlyUsed) {
  AnswerCache cache({.max_mb = 1});
  for (int i = 0; i < 30; ++i) {
    cache.put(std::to_string(i), answer(std::string(100'000, 'x')));
    ASSERT_TRUE(cache.find("0", start));
    ASSERT_LE(cache.size().bytes, 1'000'000U);
  }
  EXPECT_EQ(cache.size().answers, 9U);
  EXPECT_TRUE(cache.find("22", start));
  EXPECT_FALSE(cache.find("21", start));
  cache.put("large", answer(std::string(125'001, 'x')));
  EXPECT_FALSE(cache.find("large", start));
}

TEST(AnswerCache, AnAnswerExpiresHoweverItIsFound) {
  AnswerCache cache({.ttl = 1min});
  keep(cache, 1, 1, "By card.");
  EXPECT_TRUE(cache.find("1", start + 1min - 1ns));
  EXPECT_TRUE(cache.find_similar(meaning(1, 1), start + 1min - 1ns).answer);
  EXPECT_FALSE(cache.find("1", start + 1min));
  EXPECT_FALSE(cache.find_similar(meaning(1, 1), start + 1min).answer);
  cache.put("later", answer("", start + 1min));
  EXPECT_EQ(cache.size().answers, 1U);
  EXPECT_FALSE(cache.has_partition("p"));
}

TEST(AnswerCache, ASimilarQuestionMustPassTheThresholdThePartitionAndTheVetoes) {
  AnswerCache cache({});
  keep(cache, 1, 1, "By card.");
  EXPECT_EQ(cache.find_similar(meaning(0.98, 2), start).key, "1");
  EXPECT_FALSE(cache.find_similar(meaning(0.96, 2), start).answer);
  Meaning other = meaning(1, 1);
  other.question = "How do I not pay?";
  EXPECT_EQ(cache.find_similar(other, start).veto, Veto::negation);
  other = meaning(1, 1);
  other.partition = "q";
  EXPECT_FALSE(cache.find_similar(other, start).answer);
}

bool hits_among(const std::vector<std::string>& near, const std::string& far, bool consensus) {
  AnswerCache cache({.consensus = consensus});
  for (std::size_t i = 0; i < near.size(); ++i)
    keep(cache, 0.94 - (0.01 * static_cast<double>(i)), i + 1, near[i]);
  for (std::size_t i = 20; i < 50; ++i) keep(cache, 0, i, far);
  return cache.find_similar(meaning(1, 1), start).answer != nullptr;
}

TEST(AnswerCache, NeighboursThatAgreeWidenTheMatchUnlessEverythingAgrees) {
  const std::string card = "By card.";
  EXPECT_TRUE(hits_among({card, card, card}, "Tomorrow.", true));
  EXPECT_FALSE(hits_among({card, card, card}, "Tomorrow.", false));
  EXPECT_FALSE(hits_among({card, "In cash.", card, card}, "Tomorrow.", true));
  EXPECT_FALSE(hits_among({card, card, card}, card, true));
}

TEST(AnswerCache, EveryQuestionFindsItsOwnAnswerAsOthersComeAndGo) {
  AnswerCache cache({.max_mb = 1});
  Random random(1);
  std::vector<Meaning> meanings;
  for (int i = 0; i < 3'000; ++i) {
    std::vector<float> parts(384);
    for (float& part : parts) part = static_cast<float>(random.normal());
    meanings.push_back({"p", "Why?", vector_of(parts).value_or(Vector())});
    cache.put(std::to_string(i), answer(std::to_string(i)));
    cache.describe(std::to_string(i), meanings.back());
  }
  std::size_t found = 0;
  for (std::size_t i = 0; i < meanings.size(); ++i) {
    const auto similar = cache.find_similar(meanings[i], start);
    if (!similar.answer) continue;
    EXPECT_EQ(similar.answer->body, std::to_string(i));
    ++found;
  }
  EXPECT_EQ(found, cache.size().answers);
  EXPECT_LT(found, 1'000U);
}

TEST(Vectors, AnInvalidEmbeddingIsRefused) {
  EXPECT_FALSE(vector_of({}));
  EXPECT_FALSE(vector_of(std::vector<float>{0, 0}));
  EXPECT_FALSE(vector_of(std::vector<float>{1, NAN}));
  EXPECT_FALSE(vector_of(std::vector<float>(Vector::most_dimensions + 1, 1)));
}

}  // namespace
}  // namespace tokenpace::gateway::cache
