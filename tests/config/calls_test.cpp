// The settings and prices of targets that generate no text.
#include "config/price_list.h"
#include "config/targets.h"
#include "llm/client/request.h"
#include "support/expect.h"

namespace tokenpace::config {
namespace {

net::HttpRequest service_request(const std::string& settings, const std::string& path = "") {
  const Config config = parse_config(
      "[targets.s]\napi = 'http'\nurl = 'localhost:1" + path + "'\n" + settings, "t.toml");
  const Target target = make_target(
      "s", settings_for("s", config, {}), [](const std::string&) { return std::nullopt; }, false);
  return llm::http_request(
      target,
      {.messages = {{.text = "a\"&{documents}\n"}}, .documents = {"\\"}, .embedding = "[1,2]"});
}

TEST(HttpService, APlaceholderIsAlwaysOneValue) {
  const std::string text = R"(a\"&{documents}\n)";
  EXPECT_EQ(
      service_request(R"(body = '{"a":{text},"b":"{text}","c":"\"{text}!","d":"{{text}}"}')").body,
      R"({"a":")" + text + R"(","b":")" + text + R"(","c":"\")" + text + R"(!","d":"{text}"})");
  EXPECT_EQ(JsonParser()
                .parse(service_request("body = { d = '{documents}', v = '{embedding}' }").body)
                .dump(),
            R"({"d":["\\"],"v":[1,2]})");

  const std::string encoded = "a%22%26%7Bdocuments%7D%0A";
  const net::HttpRequest get = service_request("", "/v1/rerank?q={text}&v={embedding}");
  EXPECT_EQ(get.method + " " + get.path, "GET /v1/rerank?q=" + encoded + "&v=%5B1%2C2%5D");
  EXPECT_EQ(
      service_request(
          "body = 'q={text}'\nheaders = { Content-Type = 'application/x-www-form-urlencoded' }")
          .body,
      "q=" + encoded);
}

TEST(HttpService, SettingsThatCannotWorkAreRefused) {
  const auto error = [](const char* settings) {
    return error_from([&] { service_request(settings); });
  };
  EXPECT_THAT(error(R"(body = '{"q":{query}}')"), HasSubstr("unknown placeholder {query}"));
  EXPECT_THAT(error("body = 'SELECT {text}'"), HasSubstr("is not JSON"));
  EXPECT_THAT(error("output = 'hits'"), HasSubstr("not a JSON pointer"));
  EXPECT_THAT(error("extra_body = { a = 1 }"), HasSubstr("takes no extra body"));
  EXPECT_THAT(error_from([] { parse_config("[targets.s]\nurl = 'h'\nbody = '{}'", "t.toml"); }),
              HasSubstr(R"(api = "http")"));
}

TEST(CallPrices, EachMeasureIsBilledAtItsOwnRate) {
  const auto cost = [](const char* price, const Record& record) {
    return cost_of(parse_price(price), record);
  };
  EXPECT_EQ(cost("per_audio_minute=0.006", {.input_audio_ms = 30'000}), 0.003);
  EXPECT_EQ(cost("per_million_characters=15", {.input_characters = 1'000}), 0.015);
  EXPECT_EQ(cost("per_request=0.002", {.billing = {.request_units = 2}}), 0.004);
  EXPECT_EQ(cost("per_request=0.002", {.status = Status::timeout}), std::nullopt);
  EXPECT_EQ(cost("per_audio_minute=0.006", {}), std::nullopt);

  const Record spoken{
      .input_tokens = 3'000'000,
      .output_tokens = 2'000'000,
      .billing = {.input_audio_tokens = 2'000'000, .output_audio_tokens = 1'000'000}};
  EXPECT_EQ(cost("input=1,output=2,audio_input=10,audio_output=100", spoken), 123);
  EXPECT_EQ(cost("input=1,output=2,audio_input=10", spoken), std::nullopt);
  const Tokens most{
      .input = 3'000'000, .output = 2'000'000, .input_audio = 2'000'000, .output_audio = 1'000'000};
  EXPECT_EQ(highest_cost(parse_price("input=1,output=2,audio_input=10,audio_output=100"), most),
            123);
  EXPECT_FALSE(covers(parse_price("1,2"), most));
  EXPECT_FALSE(covers(parse_price("1,2"), {}));
  EXPECT_FALSE(covers(parse_price("per_million_characters=15"), {.audio_ms = 1}));
  EXPECT_THAT(error_from([] { parse_price("per_request=1,cached=1"); }), HasSubstr("needs both"));
}

TEST(CallPrices, AListGivesTheMeasureThatSuitsTheApi) {
  const Scratch scratch;
  const PriceList list(scratch.file("prices.json", R"({
    "stt": {"input_cost_per_second": 0.0001, "output_cost_per_second": 0.0001},
    "tts": {"input_cost_per_character": 1.5e-5},
    "rank": {"input_cost_per_query": 0.002, "input_cost_per_token": 0, "output_cost_per_token": 0},
    "embed": {"input_cost_per_token": 2e-8, "mode": "embedding"},
    "live": {"input_cost_per_token": 4e-6, "output_cost_per_token": 1.6e-5,
             "input_cost_per_audio_token": 3.2e-5, "output_cost_per_audio_token": 6.4e-5}})"));
  const auto price = [&](Api api, const char* model) {
    return list.find({.api = api, .model = model}).value_or(Price{});
  };
  EXPECT_DOUBLE_EQ(price(Api::openai_transcriptions, "stt").per_audio_minute.value_or(0), 0.006);
  EXPECT_EQ(price(Api::openai_speech, "tts").per_million_characters, 15);
  EXPECT_EQ(price(Api::rerank, "rank").per_request, 0.002);
  EXPECT_EQ(price(Api::openai_embeddings, "embed").rates.input, 0.02);
  EXPECT_EQ(price(Api::openai_realtime, "live").rates.audio_output, 64);
}

}  // namespace
}  // namespace tokenpace::config
