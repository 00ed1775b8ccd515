// Tests of the addresses of Vertex AI and Bedrock, and of the settings for short-lived keys.
#include <gmock/gmock.h>

#include <map>

#include "base/error.h"
#include "config/targets.h"
#include "llm/dialect/dialect.h"
#include "model/key_command.h"

namespace tokenpace::config {
namespace {

Target cloud_target(const std::string& name, std::map<std::string, std::string> variables,
                    std::string_view config = "") {
  variables["CLOUDSDK_AUTH_ACCESS_TOKEN"] = variables["AWS_BEARER_TOKEN_BEDROCK"] = "made-up";
  return make_target(
      name, settings_for(name, parse_config(config, "t.toml"), {}), [&](const std::string& key) {
        return variables.contains(key) ? std::optional(variables.at(key)) : std::nullopt;
      });
}

std::string cloud_address(const std::string& name, std::map<std::string, std::string> variables) {
  const Target target = cloud_target(name, std::move(variables));
  return target.url.host + llm::request_path(target, true);
}

TEST(Clouds, VertexHasAHostForEachKindOfLocation) {
  EXPECT_EQ(cloud_address("vertex/gemini-2.5-flash", {{"GOOGLE_CLOUD_PROJECT", "p"}}),
            "aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google/models/"
            "gemini-2.5-flash:streamGenerateContent?alt=sse");
  EXPECT_EQ(cloud_address("vertex/claude-haiku-4-5@20251001",
                          {{"ANTHROPIC_VERTEX_PROJECT_ID", "p"}, {"CLOUD_ML_REGION", "us-east5"}}),
            "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/"
            "anthropic/models/claude-haiku-4-5@20251001:streamRawPredict");
  EXPECT_THAT(
      cloud_address("vertex/m", {{"GOOGLE_CLOUD_PROJECT", "p"}, {"GOOGLE_CLOUD_LOCATION", "eu"}}),
      testing::StartsWith("aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/"));
}

TEST(Clouds, AWholeVertexUrlGivesTheProviderTheApiAndTheModel) {
  const std::string url =
      "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/"
      "models/claude-opus-5:streamRawPredict";
  const Target target = cloud_target("https://" + url, {});
  EXPECT_EQ(target.model, "claude-opus-5");
  EXPECT_EQ(find_header(target.headers, "authorization"), "Bearer made-up");
  EXPECT_EQ(cloud_address("https://" + url, {}), url);
}

TEST(Clouds, VertexNeedsAProjectAndALocationThatCannotNameAnotherHost) {
  EXPECT_THROW(cloud_target("vertex/m", {}), Error);
  EXPECT_THROW(cloud_target("vertex/m", {{"GOOGLE_CLOUD_PROJECT", "p"},
                                         {"GOOGLE_CLOUD_LOCATION", "example.test/"}}),
               Error);
}

TEST(Clouds, BedrockServesGptUnderAPathOfItsOwn) {
  EXPECT_EQ(cloud_address("bedrock/openai.gpt-5.6", {{"AWS_REGION", "us-east-2"}}),
            "bedrock-mantle.us-east-2.api.aws/openai/v1/chat/completions");
  EXPECT_EQ(cloud_address("bedrock/openai.gpt-oss-20b", {{"AWS_REGION", "us-east-2"}}),
            "bedrock-mantle.us-east-2.api.aws/v1/chat/completions");
}

TEST(Clouds, AKeyCommandIsNotRunByReadingItAndGivesAzureABearerToken) {
  const Target target = cloud_target("t", {{"AZURE_OPENAI_ENDPOINT", "https://r.test"}}, R"(
      [targets.t]
      provider = "azure"
      model = "m"
      api_key_command = ["echo", "entra"])");
  EXPECT_EQ(target.key_command->key(), nullptr);
  target.key_command->start();
  EXPECT_EQ(llm::request_headers(target), (Headers{{"Authorization", "Bearer entra"}}));
}

TEST(Clouds, KeySettingsThatCannotWorkAreRefused) {
  for (const std::string lines :
       {R"(api_key_command = "gcloud auth print-access-token")", "api_key_command = []",
        R"(api_key_refresh = "1m")", "api_key_command = ['a']\napi_key_env = 'A_B'",
        "api_key_command = ['a']\napi_key_refresh = '1ms'"}) {
    EXPECT_THROW(parse_config("[targets.t]\nurl = 'localhost:1'\n" + lines, "t.toml"), Error)
        << lines;
  }
  EXPECT_THROW(
      parse_config("[targets.'sim/mid']\nurl = 'localhost:1'\napi_key_command = ['a']", "t.toml"),
      Error);
}

TEST(Clouds, AMeasuredTargetHasTheNearestEffortThatItsModelTakes) {
  const Target target =
      cloud_target("vertex/claude-opus-5@minimal", {{"GOOGLE_CLOUD_PROJECT", "p"}});
  EXPECT_EQ(target.reasoning, "low");
}

}  // namespace
}  // namespace tokenpace::config
