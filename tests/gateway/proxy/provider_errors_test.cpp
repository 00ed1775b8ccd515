#include "gateway/proxy/provider_errors.h"

#include <gtest/gtest.h>

namespace tokenpace::gateway {
namespace {

TEST(ProviderErrors, AreKnownByTheirCodesAndOpeningsWhateverTheStatus) {
  using enum ErrorCause;
  const std::vector<std::tuple<int, const char*, ErrorCause>> cases{
      {400,
       R"({"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low to access the Anthropic API."}})",
       account},
      {400, R"({"error":{"message":"You have reached your specified API usage limits."}})",
       account},
      {429, R"({"error":{"type":"insufficient_quota","code":null}})", account},
      {400, R"([{"error":{"code":400,"details":[{"reason":"API_KEY_INVALID"}]}}])", account},
      {400, R"({"error":{"code":400,"status":"FAILED_PRECONDITION"}})", account},
      {400, R"({"code":"invalid-argument","error":"Incorrect API key provided: xa***."})", account},
      {402, "", account},
      {429, R"({"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}})", rate},
      {400, R"({"__type":"com.amazon.bedrock#ThrottlingException"})", rate},
      {429, R"({"error":{"code":"429"}})", rate},
      {498, R"({"error":{"code":"capacity_exceeded"}})", server},
      {529, "", server},
      {302, "", server},
      {400, R"({"error":{"code":"model_decommissioned"}})", model},
      {400, R"({"object":"error","type":"invalid_model","code":"1500"})", model},
      {403, R"({"error":{"code":"model_not_found"}})", model},
      {410, "<html>", model},
      {429, R"({"error":{"message":"Request too large for m","code":"rate_limit_exceeded"}})",
       declined},
      {413, R"({"error":{"message":"Request too large for model m"}})", declined},
      {403, R"({"error":{"code":403,"metadata":{"flagged_input":"x"}}})", declined},
      {403, R"({"error":{"code":"content_policy_violation"}})", request},
      {400, R"({"error":{"type":"invalid_request_error","message":"max_tokens: required"}})",
       request},
      {413, "", request},
  };
  for (const auto& [status, body, cause] : cases)
    EXPECT_EQ(cause_of_error(status, body, "{}"), cause) << status << " " << body;
}

TEST(ProviderErrors, TextThatAnErrorQuotesIsNotTakenForTheProvidersOwn) {
  for (const char* body : {
           R"({"error":{"message":"Bad role: Your credit balance is too low"}})",
           R"({"error":{"message":"insufficient_quota","param":"insufficient_quota"}})",
           R"({"error":{"message":"Bad value {\"code\":\"model_decommissioned\"}"}})",
           R"({"detail":[{"input":{"error":{"code":"insufficient_quota"}}}]})",
           R"(Your credit balance is too low)",
       })
    EXPECT_EQ(cause_of_error(400, body, "{}"), ErrorCause::request) << body;
  EXPECT_EQ(cause_of_error(
                400, R"({"error":{"message":"API key not valid: Extra inputs are not permitted"}})",
                R"({"API key not valid":1})"),
            ErrorCause::request);
}

}  // namespace
}  // namespace tokenpace::gateway
