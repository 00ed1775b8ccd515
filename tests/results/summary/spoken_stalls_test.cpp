#include <gtest/gtest.h>

#include "results/summary/stalls.h"

namespace tokenpace::results {
namespace {

// One caller has a quick turn every 2 s, but for a gap. Another talks for 20 s, and then waits 10.
Stalls stalls_of_a_long_talker(double gap_from_s) {
  std::deque<Sample> samples;
  const auto add = [&](double at_s, double speech_ms, double wait_ms) {
    samples.push_back(sample_of({.started_at = time_after({}, at_s * 1e3),
                                 .ttft_ms = wait_ms,
                                 .ttfo_ms = wait_ms,
                                 .total_ms = wait_ms,
                                 .duration_ms = speech_ms + wait_ms}));
  };
  add(0, 20'000, 10'000);
  for (int at_s = 0; at_s < 60; at_s += 2) {
    if (at_s + 2 < gap_from_s || at_s + 2 > gap_from_s + 10) add(at_s, 1'500, 500);
  }
  return find_stalls(samples, parse_budget("ttfo=800ms").clauses.front(),
                     {.api = "openai-realtime", .concurrency = 2});
}

TEST(Stalls, ACallerWaitsOnlyOnceTheyHaveStoppedSpeaking) {
  EXPECT_EQ(stalls_of_a_long_talker(20).count, 1);
  EXPECT_EQ(stalls_of_a_long_talker(0).count, 0);
}

}  // namespace
}  // namespace tokenpace::results
