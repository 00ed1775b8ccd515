// Tests of the simulator's engine.
#include "sim/engine.h"

#include <array>

#include "support/expect.h"

namespace tokenpace::sim {
namespace {

constexpr Instant start{100s};

Prompt prompt_of(std::string_view text) {
  Prompt prompt;
  prompt.add_message("user", text);
  return prompt;
}

std::string words(int count, std::string_view word) {
  std::string text;
  for (int i = 0; i < count; ++i) text.append(word).append(" ");
  return text;
}

TEST(Engine, QueuesInOrderBehindItsSlotsAndRefusesPastTheQueuesLimit) {
  const Settings settings{.slots = 1, .max_queue = 2};
  Engine engine(settings);
  std::array<std::optional<Instant>, 4> admitted;
  std::array<Engine::Request, 4> requests;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    requests.at(i).on_admitted = [&, i](Instant at) { admitted.at(i) = at; };
    EXPECT_EQ(engine.join(requests.at(i), start), i < 3);
  }
  engine.leave(requests[1], start + 1s);
  engine.leave(requests[0], start + 2s);
  EXPECT_THAT(admitted, ElementsAre(start, std::nullopt, start + 2s, std::nullopt));
}

TEST(Engine, PrefillsOnlyWhatIsNotCached) {
  const Settings settings{.prefill_per_token = 1ms};
  Engine engine(settings);
  const std::string shared = words(157, "same");
  EXPECT_EQ(engine.start(prompt_of(shared + words(39, "a")), start).prefill, 200ms);
  const Engine::Start second = engine.start(prompt_of(shared + words(39, "b")), start);
  EXPECT_EQ(second.cached_tokens, 160);
  EXPECT_EQ(second.prefill, 40ms);
  EXPECT_EQ(engine.start(prompt_of("other " + shared), start).cached_tokens, 0);
}

TEST(Engine, IsColdAtFirstAndAgainAfterIdling) {
  const Settings settings{.cold_start = 2s, .unload_after = 60s};
  Engine engine(settings);
  const auto load_at = [&](Instant at) {
    Engine::Request request{.on_admitted = [](Instant /*at*/) {}};
    engine.join(request, at);
    const Duration load = engine.start(prompt_of("x"), at).load;
    engine.leave(request, at);
    return load;
  };
  EXPECT_EQ(load_at(start), 2s);
  EXPECT_EQ(load_at(start + 500ms), 1500ms);
  EXPECT_EQ(load_at(start + 60s), 0s);
  EXPECT_EQ(load_at(start + 120s), 2s);
}

TEST(Engine, SlowsWithEachOtherRunningRequest) {
  const Settings settings{.tpot = 10ms, .batch_slowdown = 0.25};
  Engine engine(settings);
  std::vector<Engine::Request> requests(3, {.on_admitted = [](Instant /*at*/) {}});
  engine.join(requests[0], start);
  EXPECT_EQ(engine.token_time({}), 10ms);
  engine.join(requests[1], start);
  engine.join(requests[2], start);
  EXPECT_EQ(engine.token_time({}), 15ms);
}

TEST(SimEngine, FreezesAndTurnsSlowByTheClock) {
  const Settings settings{.tpot = 10ms, .freeze = 3s, .freeze_every = 15s, .slow_after = 30s};
  Engine engine(settings);
  const Instant began{1h};
  engine.start({}, began);
  EXPECT_EQ(engine.after_freeze(began + 12s - 1ns), began + 12s - 1ns);
  EXPECT_EQ(engine.after_freeze(began + 12s), began + 15s);
  EXPECT_EQ(engine.after_freeze(began + 29s), began + 30s);
  EXPECT_EQ(engine.token_time(began + 30s - 1ns), 10ms);
  EXPECT_EQ(engine.token_time(began + 30s), 100ms);
}

}  // namespace
}  // namespace tokenpace::sim
