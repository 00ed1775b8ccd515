// Tests that prompts and answers stay out of records.
#include "llm/client/redaction.h"

#include "llm/client/reply_reader.h"
#include "results/summary/diagnosis.h"
#include "support/expect.h"

namespace tokenpace::llm {
namespace {

Record refusal_with(int status, std::string_view body) {
  ReplyReader reader;
  reader.read_head(status, {});
  reader.read_body(body, {});
  reader.read_end();
  Record record;
  reader.fill(record, {});
  return record;
}

TEST(Redaction, KeepsEachProvidersTypeAndCode) {
  for (const auto& [body, details] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"error":{"type":"invalid_request_error","code":"invalid_value"}})",
            " (invalid_request_error, invalid_value)"},
           {R"({"type":"error","error":{"type":"overloaded_error"}})", " (overloaded_error)"},
           {R"([{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}])",
            " (429, RESOURCE_EXHAUSTED)"},
           {R"({"type":"response.failed","response":{"error":{"code":"server_error"}}})",
            " (server_error)"},
           {"data: {\"error\":{\"code\":503}}\n\n", " (503)"},
           {R"({"error":{"type":"my invalid password","code":"hunter"}})", ""},
           {R"({"error":{"type":{"error":1},"code":4111111111111111}})", ""},
           {"invalid_request_error", ""}})
    EXPECT_EQ(safe_details(body, ""), details) << body;
}

TEST(Redaction, LeavesAReportTheSameRemedyToGive) {
  const auto cause = [](const Record& record) {
    return results::cause_of({.status = record.status,
                              .http_status = record.http_status,
                              .message = record.error.value_or("")});
  };
  for (const int status : {400, 404, 500}) {
    for (const std::string said :
         {"prompt is too long", "The model x does not exist", "API key not valid",
          "The plain HTTP request was sent to HTTPS port", "Overloaded", "anything else"}) {
      Record record = refusal_with(status, said + ": my secret");
      const Record whole = record;
      EXPECT_EQ(strip_content(record), whole.error);
      EXPECT_THAT(record.error.value_or(""), testing::Not(testing::HasSubstr("secret")));
      EXPECT_EQ(cause(record), cause(whole)) << status << said;
    }
  }
}

TEST(Redaction, ChangesNothingOfAnOrdinaryRecord) {
  const Record ordinary{.model = "accounts/fireworks/models/llama-v3p1@2",
                        .response_id = "chatcmpl-9f_Z.1",
                        .status = Status::timeout,
                        .error = "no end to the reply within 2m",
                        .finish_reason = "MAX_TOKENS"};
  Record record = ordinary;
  EXPECT_FALSE(strip_content(record));
  EXPECT_EQ(record, ordinary);
}

}  // namespace
}  // namespace tokenpace::llm
