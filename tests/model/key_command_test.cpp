#include "model/key_command.h"

#include <gmock/gmock.h>

#include "base/base64.h"
#include "base/error.h"
#include "base/process.h"

namespace tokenpace::inline model {
namespace {

std::string jwt_until(std::int64_t seconds) {
  return "e30." + replaced(to_base64(R"({"exp":)" + std::to_string(seconds) + "}"), "=", "") + ".x";
}

std::string failure_to_start(std::vector<std::string> words) {
  KeyCommand command({.target = "t", .words = std::move(words)});
  try {
    command.start();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(KeyCommand, RunsAgainBeforeAJwtExpires) {
  const WallTime wall(1'000s);
  EXPECT_EQ(refresh_interval(jwt_until(4'600), {}, wall), 57min);
  EXPECT_EQ(refresh_interval(jwt_until(1'060), {}, wall), 30s);
  EXPECT_EQ(refresh_interval(jwt_until(1'060), 1h, wall), 30s);
  EXPECT_EQ(refresh_interval(jwt_until(4'600), 10min, wall), 10min);
  EXPECT_EQ(refresh_interval(jwt_until(5), {}, wall), KeyCommand::least_interval);
}

TEST(KeyCommand, RunsAgainAfterItsPeriodForAnyOtherKey) {
  EXPECT_EQ(refresh_interval("ya29.a0.opaque", {}, {}), 3min);
  EXPECT_EQ(refresh_interval("opaque", 20min, {}), 20min);
}

TEST(KeyCommand, PassesItsWordsThroughNoShell) {
  KeyCommand command({.words = {"echo", "$HOME;`id`"}, .header = "x-api-key"});
  EXPECT_EQ(command.key(), nullptr);
  command.start();
  EXPECT_EQ(command.key()->header, (Header{"x-api-key", "$HOME;`id`"}));
}

TEST(KeyCommand, SaysWhyItFailedAndNotWhatItPrinted) {
  EXPECT_EQ(failure_to_start({"sh", "-c", "echo secret; echo secret >&2; exit 3"}),
            "the api_key_command of t (sh) exited with status 3.");
  EXPECT_THAT(failure_to_start({"true"}), testing::EndsWith("printed nothing."));
  EXPECT_THAT(failure_to_start({"printf", "a\\nb: c"}), testing::EndsWith("more than a key."));
  EXPECT_THAT(failure_to_start({"yes"}), testing::EndsWith("printed more than 16384 bytes."));
  EXPECT_THAT(failure_to_start({"/no/such/program"}), testing::HasSubstr("could not be started"));
}

TEST(KeyCommand, IsEndedAtItsTimeLimit) {
  EXPECT_THAT(run_for_output({"sleep", "600"}, 20ms, 10).failure,
              testing::StartsWith("did not end within"));
}

TEST(KeyCommand, RunsOnceForManyRefusalsOfOneKey) {
  KeyCommand command({.words = {"sh", "-c", "echo key-$$"}});
  command.start();
  const auto first = command.key();
  command.note_refused(*first);
  while (command.is_refreshing()) std::this_thread::sleep_for(1ms);
  const auto second = command.key();
  EXPECT_THAT(second->secrets,
              testing::ElementsAre(testing::Ne(first->secrets[0]), first->secrets[0]));
  command.note_refused(*first);
  EXPECT_FALSE(command.is_refreshing());
  EXPECT_EQ(command.key(), second);
}

}  // namespace
}  // namespace tokenpace::inline model
