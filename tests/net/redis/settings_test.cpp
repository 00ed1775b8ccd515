#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "base/error.h"
#include "loadgen/distributed/launcher.h"
#include "net/redis/address.h"

namespace tokenpace::redis {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using Variables = std::map<std::string, std::string>;

Environment holding(const Variables& variables) {
  return [variables](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
}

TEST(Launcher, EachOneGivesTheRank) {
  for (const Variables& variables : std::vector<Variables>{
           {{"OMPI_COMM_WORLD_RANK", "2"}, {"OMPI_COMM_WORLD_SIZE", "5"}},
           {{"PMI_RANK", "2"}, {"PMI_SIZE", "5"}},
           {{"SLURM_PROCID", "2"}, {"SLURM_NTASKS", "5"}},
           {{"SLURM_PROCID", "2"}, {"SLURM_STEP_NUM_TASKS", "5"}, {"SLURM_NTASKS", "64"}},
           {{"JOB_COMPLETION_INDEX", "2"}, {"TOKENPACE_RANKS", "5"}},
           {{"TOKENPACE_RANK", "2"}, {"TOKENPACE_RANKS", "5"}},
           {{"OMPI_COMM_WORLD_RANK", "2"},
            {"OMPI_COMM_WORLD_SIZE", "5"},
            {"SLURM_PROCID", "0"},
            {"SLURM_NTASKS", "1"}}}) {
    const distributed::Rank rank = distributed::rank_from(holding(variables));
    EXPECT_EQ(std::pair(rank.index, rank.count), std::pair(2L, 5L)) << variables.begin()->first;
  }
}

TEST(Launcher, TwoStepsOfOneAllocationAreTwoJobs) {
  const auto job = [](const char* step) {
    return distributed::rank_from(holding({{"SLURM_PROCID", "0"},
                                           {"SLURM_STEP_NUM_TASKS", "2"},
                                           {"SLURM_JOB_ID", "9"},
                                           {"SLURM_STEP_ID", step}}))
        .job;
  };
  EXPECT_EQ(job("0"), job("0"));
  EXPECT_NE(job("0"), job("1"));
}

TEST(Launcher, SaysWhatIsMissing) {
  EXPECT_THAT([] { distributed::rank_from(holding({})); },
              ThrowsMessage<Error>(HasSubstr("no launcher")));
  EXPECT_THAT([] { distributed::rank_from(holding({{"JOB_COMPLETION_INDEX", "1"}})); },
              ThrowsMessage<Error>(HasSubstr("how many")));
  EXPECT_THAT(
      [] { distributed::rank_from(holding({{"TOKENPACE_RANK", "2"}, {"TOKENPACE_RANKS", "2"}})); },
      ThrowsMessage<Error>(HasSubstr("TOKENPACE_RANK")));
}

TEST(RedisAddress, HoldsAUserAPasswordAndADatabase) {
  const Environment secret = holding({{"TOKENPACE_CLUSTER_PASSWORD", "from-outside"}});
  const ServerAddress full = parse_address("rediss://ann:p%40ss@cache:6380/3", {}, secret);
  EXPECT_EQ(std::tuple(full.name(), full.user, full.password, full.database),
            std::tuple("cache:6380", "ann", "p@ss", 3));
  EXPECT_TRUE(full.route.origin.tls());
  EXPECT_EQ(parse_address("valkey://cache", {}, holding({})).name(), "cache:6379");
  EXPECT_EQ(parse_address("redis://word@cache", {}, holding({})).password, "word");
  const ServerAddress named = parse_address("redis://ann@cache/", {}, secret);
  EXPECT_EQ(named.user + " " + named.password, "ann from-outside");
}

TEST(RedisAddress, AnErrorNeverRepeatsThePassword) {
  for (const char* text : {"http://:hunter2@cache", ":hunter2@cache", "redis://:hunter2@cache/x",
                           "redis://:12/hunter2@cache", "redis://h:1#hunter2@cache"}) {
    EXPECT_THAT([&] { parse_address(text, {}, holding({})); },
                ThrowsMessage<Error>(Not(HasSubstr("hunter2"))));
  }
}

}  // namespace
}  // namespace tokenpace::redis
