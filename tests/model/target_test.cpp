// Tests of targets' URLs, headers and secrets.
#include "model/target.h"

#include "llm/dialect/dialect.h"
#include "support/expect.h"

namespace tokenpace {
namespace {

std::string endpoint_of(std::string_view text) {
  const Target target = target_from_url(text);
  return target.url.scheme + "://" + target.url.authority() + llm::request_path(target, true);
}

TEST(Target, AHostABaseAndAFullPathAllWork) {
  for (const char* text : {"localhost:8000", "http://localhost:8000/", "HTTP://LocalHost:8000/v1/",
                           "localhost:8000/v1/chat/completions"}) {
    EXPECT_EQ(endpoint_of(text), "http://localhost:8000/v1/chat/completions");
  }
  EXPECT_EQ(endpoint_of("[::1]:80"), "http://[::1]:80/v1/chat/completions");
  EXPECT_EQ(endpoint_of("https://h/d/x/chat/completions?api-version=1"),
            "https://h/d/x/chat/completions?api-version=1");
}

TEST(Target, AHostedNameWithoutASchemeIsNeverSentPlainText) {
  EXPECT_EQ(endpoint_of("api.example.com/openai/v1"),
            "https://api.example.com/openai/v1/chat/completions");
  EXPECT_EQ(endpoint_of("gpu:443"), "https://gpu:443/v1/chat/completions");
  EXPECT_EQ(endpoint_of("gpu.example.com:8000"), "http://gpu.example.com:8000/v1/chat/completions");
}

TEST(Target, RefusesWhatIsNoUrl) {
  for (const char* text :
       {"", "http://", "host:99999", "host:0", "host:port", "a b", "ftp://host", "h%0d%0a"}) {
    EXPECT_THAT(error_from([&] { target_from_url(text); }), HasSubstr("localhost:8080")) << text;
  }
}

TEST(Target, CredentialsStayOutOfItsNameItsErrorsAndWhatTheServerEchoes) {
  Target target = target_from_url("https://me:hunter2@host/v1?key=query-secret");
  EXPECT_EQ(target.name, "https://host/v1");
  EXPECT_EQ(find_header(target.headers, "authorization"), "Basic bWU6aHVudGVyMg==");
  add_header(target, "X-Api-Key: header-secret");
  llm::add_extra_body(target, R"({"api_key": "body-secret"})");
  EXPECT_EQ(
      redact("hunter2 query-secret header-secret body-secret bWU6aHVudGVyMg==", target.secrets),
      "*** *** *** *** ***");

  EXPECT_THAT(error_from([] { target_from_url("http://me:hun/ter2@host"); }),
              AllOf(HasSubstr("not a valid URL"), Not(HasSubstr("hun"))));
  EXPECT_THAT(error_from([&] { add_header(target, "Bearer header-secret"); }),
              AllOf(HasSubstr("colon"), Not(HasSubstr("secret"))));
}

TEST(Target, AHeaderCannotSmuggleAnother) {
  Target target;
  EXPECT_THAT(error_from([&] { add_header(target, "A: b\r\nC: d"); }), HasSubstr("one line"));
  EXPECT_THAT(error_from([&] { add_header(target, "Content-Length: 1"); }),
              HasSubstr("cannot set"));
}

TEST(Target, ExtraBodyOverridesOurOptionalFieldsButNotTheConditions) {
  Target target{.model = "m"};
  llm::add_extra_body(target, R"({"ignore_eos": false, "seed": 18446744073709551615})");
  EXPECT_EQ(
      llm::dialect_of(target.api)
          .body(target, {.messages = {{.text = "hi"}}, .output_cap = 5, .fill_cap = true}),
      R"({"model":"m","messages":[{"role":"user","content":"hi"}],"stream":true,"max_tokens":5,)"
      R"("stream_options":{"include_usage":true},"ignore_eos":false,"seed":18446744073709551615})");
  EXPECT_THAT(error_from([&] { llm::add_extra_body(target, R"({"max_tokens": 1})"); }),
              HasSubstr("--output-tokens"));
  EXPECT_THAT(error_from([&] { llm::add_extra_body(target, "[1]"); }), HasSubstr("JSON object"));
}

TEST(Target, WhatFollowsAPortIsNoPath) {
  for (const char* text : {"localhost:8080v1", "http://localhost:80:90/v1"})
    EXPECT_THAT(error_from([&] { target_from_url(text); }), HasSubstr("not a valid URL")) << text;
}

TEST(Target, AUrlInItsQueryDoesNotBringTheQueryIntoItsName) {
  EXPECT_EQ(target_from_url("me:pass@host/v1?key=abcd&next=http://other").name, "host/v1");
}

}  // namespace
}  // namespace tokenpace
