#include "gateway/techniques/batch/input.h"

#include "support/batches.h"

namespace tokenpace::gateway::batch {
namespace {

// The job as it stands after a check of these lines. Every model but "none" names a route.
Job job_checked_against(const std::vector<std::string>& lines) {
  InputCheck check("/v1/chat/completions", [](const std::string& model) {
    return model == "none" ? std::nullopt : std::optional(BatchRoute{model, model == "hosted"});
  });
  for (std::int64_t place = 0; const std::string& line : lines) check.read({++place, line});
  Job job{.created_at = 7};
  check.conclude(job);
  return job;
}

std::vector<std::string> faults_in(const std::vector<std::string>& lines) {
  const std::string errors = job_checked_against(lines).errors.value_or("[]");
  std::vector<std::string> found;
  for (const JsonSpan error : JsonSpan(errors).items())
    found.push_back(fmt::format("{} {}", error["line"].raw(), error["code"].text()));
  return found;
}

TEST(BatchInput, ASoundFileGivesTheJobItsTotalAndRoute) {
  const Job job = job_checked_against({request_line("a", "hosted"), request_line("b", "hosted")});
  EXPECT_EQ(job.stage, Stage::in_progress);
  EXPECT_EQ(job.total, 2);
  EXPECT_EQ(job.route, "hosted");
  EXPECT_TRUE(job.via_provider);
}

TEST(BatchInput, EveryFaultIsReportedWithItsLine) {
  EXPECT_THAT(faults_in({request_line("a"), "[]", request_line("\xFF"), request_line("a"),
                         R"({"custom_id":1,"method":"GET","url":"/v1/embeddings","body":"x"})",
                         request_line("b", "none"), request_line("c", "other")}),
              ElementsAre("2 invalid_json_line", "3 invalid_json_line", "4 duplicate_custom_id",
                          "5 missing_custom_id", "5 invalid_method", "5 invalid_url",
                          "5 invalid_body", "6 model_not_found", "7 mismatched_model"));
}

TEST(BatchInput, TwoSpellingsOfOneIdAreADuplicate) {
  EXPECT_THAT(faults_in({request_line("a"), request_line("\\u0061")}),
              ElementsAre("2 duplicate_custom_id"));
}

TEST(BatchInput, AnEmptyFileFailsTheJobAtOnce) {
  const Job job = job_checked_against({});
  EXPECT_EQ(job.stage, Stage::failed);
  EXPECT_EQ(job.ended_at, 7);
  EXPECT_EQ(job.errors,
            R"([{"code":"empty_file","message":"The file has no requests.","line":null}])");
}

TEST(BatchInput, OnlyTheFirstHundredFaultsAreKept) {
  const auto faults = faults_in(std::vector<std::string>(101, "x"));
  EXPECT_EQ(faults.size(), 100);
  EXPECT_EQ(faults.back(), "100 invalid_json_line");
}

TEST(BatchInput, LinesKeepEveryByteAndRequestsLoseWhatIsAroundThem) {
  EXPECT_THAT(lines_of("a\r\n\nb"), ElementsAre("a\r\n", "\n", "b"));
  EXPECT_EQ(request_in("\xEF\xBB\xBF{}\r\n"), "{}");
  EXPECT_EQ(request_in(" \r\n"), "");
}

}  // namespace
}  // namespace tokenpace::gateway::batch
