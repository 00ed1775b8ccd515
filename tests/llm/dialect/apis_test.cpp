// Tests of each API's requests, replies and quota headers.
#include "llm/client/reply_reader.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/engine_metrics.h"
#include "llm/dialect/rate_limits.h"
#include "support/expect.h"

namespace tokenpace::llm {
namespace {

std::string path_of(Api api, std::string_view url) {
  Target target = target_from_url(url);
  target.api = api;
  target.model = "models/g 1";
  return request_path(target, true);
}

TEST(Paths, AHostABaseAndAFullUrlWorkForEachApi) {
  for (const char* url : {"h", "h/v1", "h/v1/messages"})
    EXPECT_EQ(path_of(Api::anthropic, url), "/v1/messages");
  for (const char* url : {"h", "h/api", "h/v1", "h/api/chat"})
    EXPECT_EQ(path_of(Api::ollama, url), "/api/chat");
  for (const char* url : {"h", "h/v1beta", "h/v1beta/models/x:generateContent?alt=json"}) {
    EXPECT_EQ(path_of(Api::gemini, url), "/v1beta/models/g%201:streamGenerateContent?alt=sse");
  }
  EXPECT_EQ(path_of(Api::anthropic, "h/anthropic"), "/anthropic/v1/messages");
  EXPECT_EQ(api_in_url(target_from_url("h/v1/completions").url), Api::openai_completions);
  EXPECT_EQ(api_in_url(target_from_url("h/v1/chat/completions").url), Api::openai_chat);
}

TEST(Dialects, EachIsCompleteAndIsFoundByItsOwnUrl) {
  for (std::size_t place = 0; const Dialect* dialect : dialects()) {
    SCOPED_TRACE(name_of(dialect->api));
    EXPECT_EQ(dialect->api, static_cast<Api>(place++));
    // A service has no set path.
    const Operation operation = operation_of(dialect->api);
    if (operation != Operation::service) {
      EXPECT_EQ(api_in_url(target_from_url("h" + path_of(dialect->api, "h")).url), dialect->api);
    }
    EXPECT_NE(dialect->body, nullptr);
    EXPECT_TRUE(operation == Operation::generation || operation == Operation::realtime
                    ? dialect->read != nullptr
                    : dialect->read_whole != nullptr);
    EXPECT_EQ(dialect_of(dialect->family).family, dialect->family);

    const ClientSide& client = dialect->client;
    EXPECT_EQ(dialect->call_path == nullptr, dialect->read_path == nullptr);
    EXPECT_EQ(client.error_body == nullptr, client.error_event == nullptr);
    EXPECT_EQ(client.read_request == nullptr, client.reply_writer == nullptr);
    EXPECT_EQ(client.as_stream == nullptr, client.as_whole == nullptr);
    EXPECT_EQ(dialect->upstream.write_request == nullptr,
              dialect->upstream.reply_reader == nullptr);
  }
}

TEST(Dialects, APairIsTranslatedIfOneIsReadAndTheOthersFamilyIsWritten) {
  EXPECT_TRUE(translates(Api::openai_chat, Api::gemini));
  EXPECT_TRUE(translates(Api::anthropic, Api::openai_responses));
  EXPECT_EQ(translated_api(Api::openai_responses), Api::openai_responses);
  EXPECT_EQ(translated_api(Api::ollama), Api::openai_chat);
  EXPECT_FALSE(translates(Api::openai_completions, Api::anthropic));
}

TEST(Serving, APathBelongsToOneServedApi) {
  EXPECT_EQ(api_called_at("/v1/chat/completions"), Api::openai_chat);
  EXPECT_EQ(api_called_at("/completions/"), Api::openai_completions);
  EXPECT_EQ(api_called_at("/V1/Messages"), Api::anthropic);
  for (const char* path : {"", "/v1", "/v1/embeddings", "/x/responses", "/v1/messages/batches"})
    EXPECT_EQ(api_called_at(path), std::nullopt) << path;
  EXPECT_EQ(api_of_other("/messages/batches", {}), Api::anthropic);
  EXPECT_EQ(api_of_other("/files", {{"Anthropic-Version", "1"}}), Api::anthropic);
  EXPECT_EQ(api_of_other("/responses/r", {}), Api::openai_chat);
}

TEST(Serving, EachApisHeadersAreKnown) {
  for (const char* name : {"Authorization", "api-key", "X-Api-Key", "x-goog-api-key"})
    EXPECT_TRUE(is_credential_header(name)) << name;
  EXPECT_TRUE(is_account_header("OpenAI-Project") && is_account_header("anthropic-workspace-id"));
  EXPECT_TRUE(is_api_header("Anthropic-Beta") && is_api_header("openai-beta"));
  for (const char* name : {"", "accept"})
    EXPECT_FALSE(is_credential_header(name) || is_account_header(name) || is_api_header(name));
}

TEST(Serving, TheModelAndTheStreamAreWhereTheApiPutsThem) {
  const auto asked = [](Api api, std::string_view path) {
    const ModelAndStream found =
        model_and_stream(dialect_of(api), path, scan_object(R"({"model":"m"})"));
    return found.model + (found.stream ? " streamed" : " whole");
  };
  EXPECT_EQ(asked(Api::anthropic, "/v1/messages"), "m whole");
  EXPECT_EQ(asked(Api::ollama, "/api/chat"), "m streamed");
  EXPECT_EQ(asked(Api::gemini, "/v1beta/models/g:streamGenerateContent"), "g streamed");
}

TEST(Serving, ACapIsSetUnderTheClientsNameOrElseTheTargets) {
  const auto capped = [](Api api, std::string_view text) {
    const JsonObject body = scan_object(text);
    BodyEdits edits(body);
    set_output_cap(dialect_of(api), {.modern_cap = true}, edits, 7);
    std::string edited = edits.apply();
    EXPECT_EQ(output_cap_of(dialect_of(api), scan_object(edited)), 7);
    return edited;
  };
  EXPECT_EQ(capped(Api::openai_chat, "{}"), R"({"max_completion_tokens":7})");
  EXPECT_EQ(capped(Api::openai_chat, R"({"max_tokens":9})"), R"({"max_tokens":7})");
  EXPECT_EQ(capped(Api::openai_responses, "{}"), R"({"max_output_tokens":7})");
  EXPECT_EQ(capped(Api::ollama, R"({"options":{"seed":1}})"),
            R"({"options":{"seed":1,"num_predict":7}})");
}

TEST(Bodies, AnExtraBodyAddsToOurObjectsButCannotMoveTheCap) {
  Target target{.api = Api::ollama};
  add_extra_body(target, R"({"options": {"num_ctx": 8192}})");
  EXPECT_THAT(dialect_of(target.api).body(target, {.output_cap = 9}),
              HasSubstr(R"("options":{"num_predict":9,"num_ctx":8192})"));
  EXPECT_THAT(error_from([&] { add_extra_body(target, R"({"options": {"num_predict": 1}})"); }),
              HasSubstr("num_predict"));
}

TEST(Bodies, AnOlderClaudeGetsABudgetBelowItsCap) {
  const Target target{
      .api = Api::anthropic, .quirks = {.older_thinking = true}, .reasoning = "low"};
  const auto body = dialect_of(target.api).body;
  EXPECT_THAT(body(target, {.output_cap = 2'248, .reasoning_allowance = 2'048}),
              HasSubstr(R"("budget_tokens":2048)"));
  EXPECT_THAT(body(target, {.output_cap = 1}), Not(HasSubstr("thinking")));
}

Record read(Api api, const std::vector<std::string>& pieces) {
  ReplyReader reader({.api = api});
  reader.read_head(200, {});
  for (Instant at; const std::string& piece : pieces)
    reader.read_body(piece, Arrival::exactly(at += 1s));
  reader.read_end();
  Record record;
  reader.fill(record, {});
  return record;
}

TEST(Replies, AnthropicsInputGainsItsCacheAndItsOwnToolsAreNoOutput) {
  const auto event = [](const std::string& json) { return "data: " + json + "\n\n"; };
  const Record record = read(
      Api::anthropic,
      {event(
           R"({"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":900,"cache_creation_input_tokens":90,"output_tokens":1}}})"),
       event(
           R"({"type":"content_block_start","content_block":{"type":"server_tool_use","name":"search"}})"),
       event(
           R"({"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{}"}})"),
       event(R"({"type":"content_block_start","content_block":{"type":"tool_use","name":"mine"}})"),
       event(
           R"({"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":30,"output_tokens":7}})")});
  EXPECT_EQ(std::tuple(record.ttft_ms, record.ttfo_ms), std::tuple(2'000, 4'000));
  EXPECT_EQ(std::tuple(record.input_tokens, record.cached_tokens, record.cache_write_tokens),
            std::tuple(1'020, 900, 90));
}

TEST(Replies, OllamasLinesMaySplitAnywhereAndItsTimesAreNanoseconds) {
  const std::string stream =
      R"({"message":{"thinking":"é"}})"
      "\r\n\n"
      R"({"message":{"content":"b"}})"
      "\n"
      R"({"done":true,"done_reason":"stop","eval_count":2,"load_duration":1500000,"prompt_eval_duration":2000000})";
  for (std::size_t cut = 0; cut < stream.size(); ++cut) {
    const Record record = read(Api::ollama, {stream.substr(0, cut), stream.substr(cut)});
    EXPECT_EQ(std::tuple(record.status, record.output_tokens, record.server_load_ms,
                         record.server_prefill_ms, record.malformed_events),
              std::tuple(Status::ok, 2, 1.5, 2, 0))
        << cut;
  }
}

TEST(Replies, GeminisBareErrorAndBlockedPromptAreErrors) {
  const std::string token = R"(data: {"candidates":[{"content":{"parts":[{"text":"a"}]}}]})"
                            "\r\n\r\n";
  EXPECT_EQ(read(Api::gemini, {token, "{\n \"error\": {\n  \"message\": \"busy\"\n }\n}\n"}).error,
            "busy");
  EXPECT_THAT(read(Api::gemini, {R"(data: {"promptFeedback":{"blockReason":"SAFETY"}})"
                                 "\n\n"})
                  .error.value_or(""),
              HasSubstr("SAFETY"));
}

Record read_events(Api api, std::vector<std::string> events) {
  for (std::string& json : events) json.insert(0, "data: ").append("\n\n");
  return read(api, events);
}

constexpr const char* completed =
    R"({"type":"response.completed","response":{"status":"completed","service_tier":"flex"}})";

Record read_item(const std::string& item) {
  return read_events(Api::openai_responses,
                     {R"({"type":"response.output_item.added","item":)" + item + "}",
                      R"({"type":"response.output_item.done","item":)" + item + "}", completed});
}

TEST(Replies, ACallOfABuiltInToolIsATokenAndOutputIfTheClientRunsIt) {
  for (const char* item :
       {R"({"type":"apply_patch_call","operation":{"diff":"+a"}})", R"({"type":"shell_call"})",
        R"({"type":"local_shell_call"})", R"({"type":"computer_call"})",
        R"({"type":"mcp_approval_request","name":"pay"})",
        R"({"type":"tool_search_call","execution":"client"})"}) {
    const Record record = read_item(item);
    EXPECT_EQ(record.status, Status::ok) << item;
    EXPECT_EQ(record.ttfo_ms, 1'000) << item;
    const std::string whole = R"({"status":"completed","output":[)" + std::string(item) + "]}";
    EXPECT_EQ(read(Api::openai_responses, {whole}).ttfo_ms, 1'000) << item;
  }
  for (const char* item :
       {R"({"type":"web_search_call"})", R"({"type":"file_search_call"})",
        R"({"type":"code_interpreter_call"})", R"({"type":"mcp_call","name":"find"})",
        R"({"type":"shell_call","environment":{"type":"container_reference"}})",
        R"({"type":"tool_search_call","execution":"server"})", R"({"type":"program"})"}) {
    const Record record = read_item(item);
    EXPECT_EQ(record.status, Status::ok) << item;
    EXPECT_EQ(record.ttft_ms, 1'000) << item;
    EXPECT_EQ(record.ttfo_ms, std::nullopt) << item;
  }
  EXPECT_EQ(read_item(R"({"type":"apply_patch_call","operation":{"diff":"+a"}})").total_ms, 2'000);
  EXPECT_EQ(read_item(R"({"type":"mcp_list_tools"})").status, Status::empty);
}

TEST(Replies, SoundAndImagesAreOutputWithNoRate) {
  for (const Record& record :
       {read_item(R"({"type":"image_generation_call","result":"AA"})"),
        read_events(Api::openai_responses,
                    {R"({"type":"response.audio.delta","delta":"AA"})",
                     R"({"type":"response.audio.delta","delta":"AA"})", completed}),
        read_events(Api::openai_chat,
                    {R"({"choices":[{"delta":{"audio":{"data":"AA"}}}]})", "[DONE]"}),
        read_events(Api::gemini, {R"({"candidates":[{"content":{"parts":[{"inlineData":{}}]},)"
                                  R"("finishReason":"STOP"}]})"})}) {
    EXPECT_EQ(record.status, Status::ok);
    EXPECT_NE(record.ttfo_ms, std::nullopt);
    EXPECT_EQ(record.tps, std::nullopt);
  }
}

TEST(Replies, EachApiSaysWhatElseItBills) {
  EXPECT_EQ(read_events(Api::openai_chat, {R"({"service_tier":"priority"})"}).billing,
            Billing{.service_tier = "priority"});
  EXPECT_EQ(read_item(R"({"type":"web_search_call","action":{"type":"search"}})").billing,
            (Billing{.service_tier = "flex", .web_searches = 1}));
  EXPECT_EQ(read_events(Api::gemini,
                        {R"({"candidates":[{"finishReason":"STOP"}],"usageMetadata":)"
                         R"({"trafficType":"ON_DEMAND_PRIORITY","toolUsePromptTokenCount":7}})"})
                .billing,
            (Billing{.service_tier = "priority", .extra_input_tokens = 7}));
  EXPECT_EQ(
      read_events(
          Api::anthropic,
          {R"({"type":"message_start","message":{"usage":{"service_tier":"standard","speed":"fast",)"
           R"("inference_geo":"us","cache_creation":{"ephemeral_1h_input_tokens":30}}}})",
           R"({"type":"message_delta","usage":{"server_tool_use":{"web_search_requests":2},)"
           R"("iterations":[{"type":"compaction","input_tokens":9,"output_tokens":4},)"
           R"({"type":"message","input_tokens":5}]}})"})
          .billing,
      (Billing{"fast", "us", 30, 9, 4, 2}));
}

TEST(RateLimits, AWindowInAHeadersNameIsItsReset) {
  const auto quota = [](const std::string& name) { return read_quota({{name, "0"}}, {}); };
  EXPECT_EQ(quota("x-ratelimit-remaining-req-minute").requests, (Allowance{{}, 0, 1min}));
  EXPECT_EQ(quota("x-ratelimit-remaining").requests, (Allowance{{}, 0, 1min}));
  EXPECT_EQ(quota("x-ratelimit-remaining-requests-day").requests, (Allowance{{}, 0, 24h}));
  EXPECT_EQ(quota("x-ratelimit-remaining-tokens-hour").tokens, (Allowance{{}, 0, 1h}));
  QuotaReport no_plan{.requests = Allowance{.limit = 0}};
  EXPECT_EQ(read_refusal(429, "Rate limit exceeded", no_plan), QuotaHit::exhausted);
}

TEST(RateLimits, ReadsEachProvidersHeaders) {
  const WallTime date = parse_time("2026-01-02T03:04:05.000000Z").value_or(WallTime{});
  EXPECT_EQ(read_quota({{"x-ratelimit-limit-requests", "500"},
                        {"X-RateLimit-Remaining-Requests", "3"},
                        {"x-ratelimit-reset-requests", "1m2.5s"}},
                       date)
                .requests,
            (Allowance{500, 3, 62'500ms}));
  EXPECT_EQ(read_quota({{"anthropic-ratelimit-input-tokens-remaining", "9"},
                        {"anthropic-ratelimit-input-tokens-reset", "2026-01-02T03:04:35Z"}},
                       date)
                .input_tokens,
            (Allowance{{}, 9, 30s}));
  EXPECT_EQ(read_quota({{"Retry-After", "2"}, {"retry-after-ms", "150"}}, date).retry_after, 150ms);
  // By the server's own clock, which here is an hour from ours.
  EXPECT_EQ(read_quota({{"Retry-After", "Fri, 02 Jan 2026 04:04:25 GMT"},
                        {"Date", "Fri, 02 Jan 2026 04:04:05 GMT"}},
                       date)
                .retry_after,
            20s);
}

TEST(RateLimits, TellsTheUsersQuotaFromTheServersState) {
  QuotaReport report;
  EXPECT_EQ(read_refusal(429, R"({"error":{"code":"rate_limit_exceeded"}})", report),
            QuotaHit::rate);
  EXPECT_EQ(read_refusal(429, R"({"error":{"message":"The engine is overloaded"}})", report),
            std::nullopt);
  EXPECT_EQ(read_refusal(429, R"({"error":{"type":"insufficient_quota"}})", report),
            QuotaHit::exhausted);
  EXPECT_EQ(read_refusal(429, R"({"error":{"details":[{"quotaId":"RequestsPerDay"}]}})", report),
            QuotaHit::exhausted);
  EXPECT_EQ(read_refusal(402, "", report), QuotaHit::exhausted);
  EXPECT_EQ(read_refusal(429, R"({"error":{"details":[{"retryDelay":"12s"}]}})", report),
            QuotaHit::rate);
  EXPECT_EQ(report.retry_after, 12s);
}

TEST(RateLimits, AServersDateMayBeCenturiesOut) {
  const auto wait = [](const char* date) {
    return read_quota({{"Retry-After", "1800000000"}, {"Date", date}}, {}).retry_after;
  };
  EXPECT_EQ(wait("Fri, 15 Jan 0887 08:00:00 GMT"), 365 * 24h);
  EXPECT_EQ(wait("Fri, 15 Jan 9999 08:00:00 GMT"), 0s);
}

TEST(EngineMetrics, CountersThatCannotBeTrueGiveNoMean) {
  const auto mean_ms = [](const std::string& sum, const std::string& count) {
    const std::string page =
        "sglang:queue_time_seconds_sum " + sum + "\nsglang:queue_time_seconds_count " + count;
    return means_between({.engine = "sglang"}, read_engine_metrics(page), 1).queue_ms;
  };
  EXPECT_EQ(mean_ms("3", "2"), 1'500);
  EXPECT_EQ(mean_ms("1e308", "2"), std::nullopt);
  EXPECT_EQ(mean_ms("3", "1e-320"), std::nullopt);
}

}  // namespace
}  // namespace tokenpace::llm
