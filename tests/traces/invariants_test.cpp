// Random traces, with lost parents, cycles and skewed clocks, against what must always hold.
#include <gtest/gtest.h>

#include "support/made_up_spans.h"
#include "support/trace_invariants.h"

namespace tokenpace::traces {
namespace {

std::vector<MadeUpSpan> random_spans(std::minstd_rand& random) {
  const std::vector<std::pair<std::string, MadeUpSpan::Attributes>> kinds{
      {"step", {}},
      {"handler", {{"service.version", "2"}}},
      {"search", {{"gen_ai.operation.name", "execute_tool"}, {"gen_ai.tool.call.arguments", "a"}}},
      {"chat", {{"gen_ai.operation.name", "chat"}, {"gen_ai.usage.input_tokens", "9"}}},
      {"chat", {{"gen_ai.operation.name", "chat"}, {"gen_ai.response.id", "r-1"}}},
      {"outer", {{"gen_ai.operation.name", "chat"}, {"gen_ai.usage.output_tokens", "4"}}},
      {"embed", {{"gen_ai.operation.name", "embeddings"}, {"error.type", "429"}}},
      {"turn", {{"turn.user_bot_latency_seconds", "0.3"}}},
      {"stt", {{"metrics.ttfb", "0.02"}}},
      {"tts", {{"metrics.ttfb", "0.02"}}}};
  std::vector<MadeUpSpan> spans(1 + (random() % 10));
  for (std::uint64_t id = 0; MadeUpSpan & span : spans) {
    std::tie(span.name, span.attributes) = kinds[random() % kinds.size()];
    span.trace = random() % 8 == 0 ? 2 : 1;
    span.id = ++id;
    span.parent = random() % (random() % 5 == 0 ? spans.size() + 2 : id);
    span.start_ms = static_cast<double>(50 * (random() % 10));
    span.end_ms = span.start_ms + static_cast<double>(50 * (random() % 10));
    span.entry = random() % 5 == 0;
    span.failed = random() % 8 == 0;
    if (random() % 5 == 0) span.service = "other";
  }
  return spans;
}

TEST(TraceInvariants, HoldForRandomSpans) {
  const TraceInvariants invariants(
      [](bool holds, std::string_view promise, std::string_view shown) {
        EXPECT_TRUE(holds) << promise << "\n" << shown;
      });
  for (std::uint32_t seed = 1; seed <= 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::minstd_rand random(seed);
    invariants.check(built(random_spans(random)), seed);
  }
}

}  // namespace
}  // namespace tokenpace::traces
