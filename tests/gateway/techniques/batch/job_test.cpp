#include "gateway/techniques/batch/job.h"

#include "support/batches.h"

namespace tokenpace::gateway::batch {
namespace {

TEST(BatchJob, IsDescribedAsOpenAiDoesAndHidesItsOwnerAndTarget) {
  const Job job{.id = "j",
                .owner = "ann",
                .input_file = "in",
                .endpoint = "/v1/responses",
                .stage = Stage::completed,
                .created_at = 100,
                .total = 3,
                .completed = 2,
                .failed = 1,
                .ended_at = 160,
                .metadata = R"({"k":"v"})",
                .output_file = "out",
                .target = "secret"};
  EXPECT_EQ(to_json(job),
            R"({"id":"j","object":"batch","endpoint":"/v1/responses","input_file_id":"in",)"
            R"("completion_window":"24h","status":"completed","output_file_id":"out",)"
            R"("error_file_id":null,"created_at":100,"expires_at":86500,"cancelling_at":null,)"
            R"("in_progress_at":100,"completed_at":160,"errors":null,"metadata":{"k":"v"},)"
            R"("request_counts":{"total":3,"completed":2,"failed":1}})");
}

TEST(BatchJob, AnAnswerIsOneLineWithTheRequestsIdAndTheBodysOwnNumbers) {
  const Result result = answered({4, request_line("\\u0061")}, 200, "{\"n\":\n1.50}");
  EXPECT_FALSE(result.failed);
  EXPECT_EQ(result.line.place, 4);
  EXPECT_EQ(result.line.text.find('\n'), result.line.text.size() - 1);
  const JsonObject json = scan_object(result.line.text);
  EXPECT_EQ(json["custom_id"].raw(), R"("\u0061")");
  EXPECT_EQ(json["response"]["body"]["n"].raw(), "1.50");
  EXPECT_EQ(json["error"].raw(), "null");
}

TEST(BatchJob, AnErrorStatusOrABodyThatIsNotJsonIsAFailure) {
  const Line request{1, request_line("a")};
  EXPECT_TRUE(answered(request, 400, "{}").failed);
  const Result result = answered(request, 200, "<html>");
  EXPECT_TRUE(result.failed);
  EXPECT_EQ(scan_object(result.line.text)["error"].raw(),
            R"({"code":"invalid_reply","message":"HTTP 200: <html>"})");
}

}  // namespace
}  // namespace tokenpace::gateway::batch
