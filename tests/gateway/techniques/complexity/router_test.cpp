#include "gateway/techniques/complexity/router.h"

#include <fmt/format.h>

#include "gateway/techniques/complexity/router_training.h"
#include "support/expect.h"

namespace tokenpace::gateway::complexity {
namespace {

std::string file_of_format_1() {
  std::string weights;
  for (std::uint32_t i = 0; i < 16'384; ++i)
    weights += fmt::format("{}{}", i == 0 ? "" : ",", (static_cast<int>(i * i % 41) - 20) / 20.0);
  return R"({"tokenpace_router":1,"fast":"s","strong":"l","cases":60,"percentiles":[-4,0,4],)"
         R"("weights":[)" +
         weights + "]}";
}

// A stored router's weights mean nothing unless features are made as they were.
TEST(Router, AFileOfFormatOneScoresAsItDid) {
  const Scratch scratch;
  const Router router = read_router(scratch.file("router.json", file_of_format_1()));
  EXPECT_EQ(router.strong, "l");
  EXPECT_NEAR(router.hardness_of("What is the capital of Peru?"), 0.46337, 1e-5);
  EXPECT_NEAR(router.hardness_of("Solve x^2 = 49; give `x` in \u00e9cus, don't guess."), 0.37512,
              1e-5);
}

TEST(Router, ADamagedOrNewerFileIsRefusedByName) {
  const Scratch scratch;
  const std::string whole = file_of_format_1();
  for (const std::string& text :
       {std::string(), whole.substr(0, whole.size() / 2), std::string(R"({"tokenpace_router":1})")})
    EXPECT_THAT(error_from([&] { read_router(scratch.file("r.json", text)); }),
                HasSubstr("r.json is not a router"));
  EXPECT_THAT(error_from([&] { read_router(scratch.file("r", R"({"tokenpace_router":2})")); }),
              HasSubstr("Use a newer tokenpace"));
}

TEST(Router, ClaimsNoGainFromGradesThatTheQuestionsDoNotExplain) {
  Random random(3);
  std::vector<GradedCase> cases(400);
  for (GradedCase& each : cases) {
    for (int i = 0; i < 12; ++i)
      each.question += random.chance(0.3) ? " " : std::string(1, random.chance(0.5) ? 'a' : 'b');
    each.fast_right = random.chance(0.5);
    each.strong_right = true;
  }
  const Training::Point half = train_router(cases).points.at(2);
  EXPECT_NEAR(half.quality, half.by_chance, half.margin);
}

}  // namespace
}  // namespace tokenpace::gateway::complexity
