// Tests of the configuration file, and of resolving targets.
#include "config/targets.h"

#include <map>

#include "config/price_list.h"
#include "config/providers.h"
#include "llm/dialect/dialect.h"
#include "support/expect.h"

namespace tokenpace::config {
namespace {

using Variables = std::map<std::string, std::string>;

Target resolve(const std::string& name, const Variables& variables = {},
               std::string_view config = "") {
  return make_target(
      name, settings_for(name, parse_config(config, "t.toml"), {}), [&](const std::string& key) {
        return variables.contains(key) ? std::optional(variables.at(key)) : std::nullopt;
      });
}

std::string endpoint_of(const Target& target) {
  return target.url.scheme + "://" + target.url.authority() + llm::request_path(target, true);
}

TEST(Providers, EachHasItsEndpointAndItsOwnKeyInItsOwnHeader) {
  const std::vector<std::array<std::string, 4>> expected{
      {"openai", "OPENAI_API_KEY", "Authorization", "https://api.openai.com/v1/chat/completions"},
      {"azure", "AZURE_OPENAI_API_KEY", "api-key",
       "https://r.openai.azure.com/openai/v1/chat/completions"},
      {"anthropic", "ANTHROPIC_API_KEY", "x-api-key", "https://api.anthropic.com/v1/messages"},
      {"gemini", "GEMINI_API_KEY", "x-goog-api-key",
       "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse"},
      {"groq", "GROQ_API_KEY", "Authorization", "https://api.groq.com/openai/v1/chat/completions"},
      {"cerebras", "CEREBRAS_API_KEY", "Authorization",
       "https://api.cerebras.ai/v1/chat/completions"},
      {"sambanova", "SAMBANOVA_API_KEY", "Authorization",
       "https://api.sambanova.ai/v1/chat/completions"},
      {"together", "TOGETHER_API_KEY", "Authorization",
       "https://api.together.xyz/v1/chat/completions"},
      {"fireworks", "FIREWORKS_API_KEY", "Authorization",
       "https://api.fireworks.ai/inference/v1/chat/completions"},
      {"mistral", "MISTRAL_API_KEY", "Authorization", "https://api.mistral.ai/v1/chat/completions"},
      {"deepseek", "DEEPSEEK_API_KEY", "Authorization",
       "https://api.deepseek.com/v1/chat/completions"},
      {"openrouter", "OPENROUTER_API_KEY", "Authorization",
       "https://openrouter.ai/api/v1/chat/completions"},
      {"bedrock", "AWS_BEARER_TOKEN_BEDROCK", "Authorization",
       "https://bedrock-mantle.eu-west-1.api.aws/v1/chat/completions"},
      {"vertex", "GOOGLE_OAUTH_ACCESS_TOKEN", "Authorization",
       "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google/models/"
       "m:streamGenerateContent?alt=sse"},
      {"xai", "XAI_API_KEY", "Authorization", "https://api.x.ai/v1/chat/completions"},
      {"ollama", "OLLAMA_API_KEY", "Authorization", "http://localhost:11434/api/chat"}};
  EXPECT_EQ(expected.size(), providers().size());
  for (const auto& [name, variable, header, endpoint] : expected) {
    const Target target =
        resolve(name + "/m", {{variable, "the-key"},
                              {"TOKENPACE_API_KEY", "another"},
                              {"AWS_REGION", "eu-west-1"},
                              {"GOOGLE_CLOUD_PROJECT", "p"},
                              {"AZURE_OPENAI_ENDPOINT", "https://r.openai.azure.com/"}});
    EXPECT_EQ(endpoint_of(target), endpoint);
    EXPECT_EQ(target.headers,
              (Headers{{header, header == "Authorization" ? "Bearer the-key" : "the-key"}}));
    EXPECT_EQ(target.hosted, name != "ollama");
  }
}

TEST(Providers, AKeyGoesOnlyToItsProvidersOwnHost) {
  const Variables key{{"OPENAI_API_KEY", "the-key"}};
  const auto with_model = [&](const std::string& url) {
    return resolve("t", key, "[targets.t]\nmodel = 'm'\nurl = '" + url + "'");
  };
  EXPECT_EQ(with_model("https://api.openai.com/v1").headers.size(), 1);
  for (const char* url :
       {"http://api.openai.com/v1", "https://api.openai.com.example.org", "localhost:1"}) {
    EXPECT_THAT(with_model(url).headers, IsEmpty()) << url;
  }
}

TEST(Providers, AModelKeepsItsSlashesAndVersionsAndGivesUpItsEffort) {
  const Variables key{{"OPENROUTER_API_KEY", "k"}};
  const Target target = resolve("openrouter/openai/gpt-oss:free@low", key);
  EXPECT_EQ(std::tuple(target.model, target.reasoning), std::tuple("openai/gpt-oss:free", "low"));
  EXPECT_EQ(resolve("openrouter/claude@20250101", key).model, "claude@20250101");
  EXPECT_THAT(error_from([&] { resolve("openrouter/m@hihg", key); }),
              HasSubstr("Did you mean high?"));
  EXPECT_THAT(error_from([] { resolve("opnai/m"); }), HasSubstr("Did you mean openai?"));
  EXPECT_THAT(error_from([] { resolve("groq/m"); }), HasSubstr("GROQ_API_KEY is not set"));
}

TEST(Config, ANamedTargetCarriesEverySetting) {
  const Target target = resolve("small", {{"SMALL_KEY", "the-key"}}, R"(
[targets.small]
url = "http://127.0.0.1:8001"
model = "m"
api = "anthropic"
api_key_env = "SMALL_KEY"
region = "eu"
max_concurrency = 8
rpm = 500
reasoning = "low"
quality = 0.71
headers = { X-Team = "search" }
extra_body = { top_k = 5 }
price = { input = 1, cached = 0.02, output = 0.60 }
[routes.chat]
targets = ["small"]
)");
  EXPECT_EQ(std::tuple(target.name, target.api, target.region, target.limits.rpm, target.reasoning),
            std::tuple("small", Api::anthropic, "eu", 500, "low"));
  EXPECT_EQ(target.headers, (Headers{{"X-Team", "search"}, {"x-api-key", "the-key"}}));
  EXPECT_THAT(target.extra_body, ElementsAre(BodyField{"top_k", "5"}));
  EXPECT_EQ(target.price, parse_price("input=1,cached=0.02,output=0.6"));
}

TEST(Config, AMistakeIsNamedWithItsFileLineAndNearestSetting) {
  const std::string start = "[targets.a]\nurl = 'h'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"modle = 'm'", "nearest is model"},
      {"rpm = '500'", "whole number"},
      {"api = 'antropic'", "Did you mean anthropic?"},
      {"price = { input = 1 }", "both input and output"},
      {"api_key = 'sk-secret'", "nearest is api_key_env"},
      {"model = sk-secret", "not TOML"},
      {"[target.b]", "nearest is targets"},
      {"[targets.b]", "neither a url"},
      {"extra_body = { stream = false }", "cannot set"},
      {"a" + std::string(200, '.'), "limit"}};
  for (const auto& [line, words] : cases) {
    EXPECT_THAT(error_from([&, text = start + line] { parse_config(text, "t.toml"); }),
                AllOf(HasSubstr("t.toml:3: "), HasSubstr(words), Not(HasSubstr("secret"))));
  }
}

TEST(PriceList, GivesOnlyThisProvidersPriceForThisModel) {
  const Scratch scratch;
  const PriceList list(scratch.file("prices.json", R"({
    "m": {"litellm_provider": "openai", "input_cost_per_token": 1.5e-07, "output_cost_per_token": 6e-07,
          "input_cost_per_token_above_200k_tokens": 3e-07},
    "together_ai/m": {"input_cost_per_token": 2e-06, "output_cost_per_token": 2e-06},
    "quoted": {"input_cost_per_token": "2e-06", "output_cost_per_token": "0.000003"},
    "vast": {"input_cost_per_token": 1e308, "output_cost_per_token": 0},
    "half": {"input_cost_per_token": 1e-06}})"));
  const Price openai = list.find({.provider = "openai", .model = "m"}).value_or(Price{});
  EXPECT_EQ(openai.rates, (Rates{.input = 0.15, .output = 0.6}));
  EXPECT_THAT(openai.tiers, ElementsAre(Price::Tier{200'000, {.input = 0.3, .output = 0.6}}));
  EXPECT_EQ(list.find({.provider = "together", .model = "m"}).value_or(Price{}).rates,
            parse_price("2,2").rates);
  EXPECT_EQ(list.find({.provider = "groq", .model = "m"}), std::nullopt);
  EXPECT_EQ(list.find({.model = "quoted"}).value_or(Price{}).rates, parse_price("2,3").rates);
  EXPECT_EQ(list.find({.model = "half"}), std::nullopt);
  EXPECT_EQ(list.find({.model = "vast"}), std::nullopt);
}

TEST(PriceList, PricesAReplyAtTheTierThatServedIt) {
  const Scratch scratch;
  const PriceList list(scratch.file("prices.json", R"({"m": {
    "input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6,
    "input_cost_per_token_priority": 2.5e-6, "output_cost_per_token_priority": 10e-6,
    "input_cost_per_token_flex": 0.5e-6, "output_cost_per_token_flex": 2e-6,
    "input_cost_per_token_above_1000k_tokens": 2e-6,
    "cache_creation_input_token_cost": 1.25e-6, "cache_creation_input_token_cost_above_1hr": 2e-6,
    "search_context_cost_per_query": {"search_context_size_medium": 0.01},
    "provider_specific_entry": {"fast": 6, "us": 1.1}}})"));
  const Price price = list.find({.model = "m"}).value_or(Price{});
  const auto cost = [&](const Billing& billing, std::int64_t written = 0) {
    return cost_of(price, {.input_tokens = 1'000'000,
                           .output_tokens = 1'000'000,
                           .cache_write_tokens = written,
                           .billing = billing});
  };
  EXPECT_EQ(cost({}), 5);
  EXPECT_EQ(cost({"default"}), 5);
  EXPECT_EQ(cost({"priority"}), 12.5);
  EXPECT_EQ(cost({"flex"}), 2.5);
  EXPECT_EQ(cost({"fast"}), 30);
  EXPECT_EQ(cost({"fast", "us"}), 33);
  EXPECT_EQ(cost({"scale"}), std::nullopt);
  EXPECT_EQ(cost({.other_rates = true}), std::nullopt);
  EXPECT_EQ(cost({.long_cache_write_tokens = 500'000}, 1'000'000), 5.625);
  EXPECT_EQ(cost({.extra_input_tokens = 1'000'000, .web_searches = 3}), 6.03);
  EXPECT_EQ(cost_of(price, {.input_tokens = 2'000'000, .output_tokens = 0, .billing = {"flex"}}),
            2);

  const auto asking = [&](const char* json) {
    Target target{.model = "m"};
    llm::add_extra_body(target, json);
    return list.find(target);
  };
  const Tokens million{0, 1'000'000};
  EXPECT_EQ(highest_cost(asking(R"({"service_tier": "priority"})").value_or(Price{}), million), 10);
  EXPECT_EQ(highest_cost(asking(R"({"speed": "fast"})").value_or(Price{}), million), 24);
  EXPECT_EQ(asking(R"({"service_tier": "ultrafast"})"), std::nullopt);
}

TEST(Config, ACountMayBeWrittenAsAFloatOnlyIfItIsWholeAndInRange) {
  const auto rpm = [](const std::string& text) {
    return parse_config("[targets.a]\nprovider = \"groq\"\nrpm = " + text, "t.toml")
        .targets.at("a")
        .rpm;
  };
  EXPECT_EQ(rpm("2e3"), 2'000);
  EXPECT_EQ(rpm("1_000_000_000_000"), 1'000'000'000'000);
  for (const char* text : {"1.5", "1e308", "inf", "nan", "9223372036854775807"})
    EXPECT_THAT(error_from([&] { rpm(text); }), HasSubstr("t.toml:3: rpm must be a whole number"));
}

TEST(Targets, OnlyCredentialsAreLeftOutOfWhatMayChangeAnAnswer) {
  Target target;
  for (const char* header : {"Authorization: Bearer abcd", "X-Api-Key: efgh", "Cookie: ijkl",
                             "x-tokenpace-priority: batch", "X-Max-Tokens: 5"})
    add_header(target, header);
  EXPECT_EQ(additions_of(target), "x-tokenpace-priority: batch\nx-max-tokens: 5\n");
  EXPECT_THAT(target.secrets, testing::UnorderedElementsAre("abcd", "efgh", "ijkl"));
}

}  // namespace
}  // namespace tokenpace::config
