#include "gateway/ownership/resource_ids.h"

#include <gtest/gtest.h>

#include "gateway/ownership/list_filter.h"
#include "gateway/ownership/path_policy.h"

namespace tokenpace::gateway {
namespace {

using Ids = std::vector<std::string>;

Ids ids_in(std::string_view json, IdUse wanted = IdUse::reference) {
  Ids found;
  find_ids_in_request(json, [&](std::string_view id, IdUse use, std::string_view /*field*/) {
    if (use == wanted) found.emplace_back(id);
  });
  return found;
}

TEST(ResourceIds, EveryFieldThatATargetFollowsIsAReference) {
  for (const char* json : {
           R"({"previous_response_id":"x"})",
           R"({"previous\u005fresponse_id":"\u0078"})",
           R"({"Previous_Response_ID":"x"})",
           R"({"conversation":{"id":"x"}})",
           R"({"conversation":"x"})",
           R"({"input":[{"id":"x"}]})",
           R"({"input":[{"id":"x","role":"user","type":"item_reference"}]})",
           R"({"input":[{"id":"x","type":"reasoning","summary":[{"text":"a"}]}]})",
           R"({"items":[{"role":"user","content":[{"file_id":"x"}]}]})",
           R"({"prompt":{"variables":{"metadata":{"file_id":"x"}}}})",
           R"({"tools":[{"type":"file_search","vector_store_ids":["x"]}]})",
           R"({"tools":[{"container":{"type":"auto","file_ids":["x"]}}]})",
           R"({"tools":[{"container":"x"}]})",
           R"({"messages":[{"content":[{"source":{"file_id":"x"}}]}]})",
           R"({"messages":[{"role":"assistant","audio":{"id":"x"}}]})",
           R"({"requests":[{"params":{"container":{"id":"x"}}}]})",
           R"({"a":"\\","b":"\"}","input_file_id":"x"})",
       })
    EXPECT_EQ(ids_in(json), Ids{"x"}) << json;
  EXPECT_EQ(ids_in(R"({"file_id":"a","file_id":"b"})"), (Ids{"a", "b"}));
}

TEST(ResourceIds, WhatGeminiReadsWithTheTargetsCredentialIsAReference) {
  for (const char* json : {
           R"({"cachedContent":"cachedContents/x"})",
           R"({"generateContentRequest":{"cached_content":"cachedContents/x"}})",
           R"({"contents":[{"parts":[{"fileData":{"fileUri":"files/x"}}]}]})",
           R"({"contents":[{"parts":[{"file_data":{"file_uri":"gs://bucket/x"}}]}]})",
           R"({"contents":[{"parts":[{"fileData":{"fileUri":"https://a/v1beta/%46iles/x"}}]}]})",
           R"({"tools":[{"fileSearch":{"fileSearchStoreNames":["fileSearchStores/x"]}}]})",
           R"({"messages":[{"content":[{"image_url":{"url":"gs://bucket/x"}}]}]})",
           R"({"input":[{"role":"user","content":[{"file_url":"files/x"}]}]})",
       })
    EXPECT_EQ(ids_in(json).size(), 1U) << json;
  EXPECT_EQ(ids_in(R"({"contents":[{"parts":[{"fileData":{"fileUri":"https://a/b.png"}}]}]})"),
            Ids{});
  EXPECT_EQ(ids_in(R"({"messages":[{"content":[{"image_url":"https://a/files/b.png"}]}]})"), Ids{});
}

TEST(ResourceIds, AnApplicationsOwnDataRefersToNothing) {
  for (const char* json : {
           R"({"metadata":{"file_id":"x_1"}})",
           R"({"messages":[{"content":[{"input":{"file_id":"x_1"}}]}]})",
           R"({"input":[{"id":"x_1","role":"assistant","content":[]}]})",
           R"({"input":[{"id":"x_1","type":"reasoning","encrypted_content":"abc"}]})",
       }) {
    EXPECT_EQ(ids_in(json), Ids{}) << json;
    EXPECT_EQ(ids_in(json, IdUse::mention), Ids{"x_1"}) << json;
  }
  EXPECT_EQ(ids_in(R"({"container":{"skills":[{"skill_id":"xlsx"}]},"conversation":""})"), Ids{});
}

TEST(ResourceIds, ABrokenLineOfABatchHidesNothingInTheNext) {
  Ids found;
  find_ids_in_file(
      "{\"a\":\"\n\xEF\xBB\xBF {\"body\":{\"input\":[{\"id\":\"x\"}]}}\r\n{\"file_id\":\"y\"}",
      [&](std::string_view id, IdUse /*use*/, std::string_view /*field*/) {
        found.emplace_back(id);
      });
  EXPECT_EQ(found, Ids{"x"});
}

TEST(ResourceIds, AReplyGivesTheSameIdsHoweverItIsCut) {
  const std::string_view stream =
      "event: response.created\ndata: "
      "{\"response\":{\"id\":\"resp_1\",\"metadata\":{\"id\":\"no\"},"
      "\"instructions\":\"\\\\\\\",\\\"id\\\":\\\"no\\\\\"}}\n\n"
      "data: {\"item\":{\"id\":\"ci_1\",\"container_id\":\"cntr_\\u0031\"}}\n\n"
      "data: {\"content\":[{\"input\":{\"file_id\":\"no\"}}]}\n\ndata: [DONE]\n\n";
  for (std::size_t size = 1; size <= stream.size(); ++size) {
    CreatedIdReader reader;
    Ids found;
    for (std::size_t at = 0; at < stream.size(); at += size) {
      for (const CreatedId& each : reader.read(stream.substr(at, size))) found.push_back(each.id);
    }
    ASSERT_EQ(found, (Ids{"resp_1", "ci_1", "cntr_1"})) << size;
  }
}

TEST(PathPolicy, NoOtherSpellingOfAStoredThingIsOpenToAll) {
  using Kind = PathPolicy::Kind;
  EXPECT_EQ(policy_of("GET", "/files/f/content").id, "f");
  EXPECT_EQ(policy_of("POST", "/messages/batches/b/cancel/").id, "b");
  EXPECT_EQ(policy_of("GET", "/batches/").kind, Kind::list);
  EXPECT_EQ(policy_of("POST", "/responses/input_tokens").kind, Kind::lookup);
  EXPECT_EQ(policy_of("POST", "/v1beta/models/m:generateContent").kind, Kind::model_call);
  EXPECT_EQ(policy_of("GET", "/props").kind, Kind::unknown);
  for (const char* path : {"/Files", "/openai/v1/files", "/v1/batches", "/x%2Ffiles", "/responses",
                           "/conversations", "/slots", "/CHAT/completions"})
    EXPECT_EQ(policy_of("GET", path).kind, Kind::admin) << path;
  EXPECT_EQ(policy_of("HEAD", "/files").kind, Kind::admin);
  EXPECT_EQ(policy_of("DELETE", "/models/m").kind, Kind::admin);
}

bool is_mine(std::string_view id) { return id.starts_with('m'); }

TEST(ListFilter, ReadsOnPastPagesThatHoldNothingOfTheTenants) {
  using Step = ListFilter::Step;
  ListFilter list(Api::openai_chat, "/batches", "limit=1&after=m0&x=y", is_mine);
  EXPECT_EQ(list.query(), "limit=100&x=y&after=m0");
  EXPECT_EQ(list.read_page(R"({"data":[{"id":"o 1"}],"has_more":true})"), Step::ask_again);
  EXPECT_EQ(list.query(), "limit=100&x=y&after=o%201");
  EXPECT_EQ(list.read_page(R"({"data":[{"id":"m1"},{"id":"o2"},{"id":"m2"}],"has_more":true})"),
            Step::done);
  EXPECT_EQ(list.page(), R"({"object":"list","data":[{"id":"m1"}],"first_id":"m1","last_id":"m1",)"
                         R"("has_more":true})");
  EXPECT_EQ(list.read_page("[]"), Step::unreadable);
}

TEST(ListFilter, KeepsAnthropicsCursors) {
  const std::string_view all = R"({"data":[{"id":"m1"},{"id":"m2"},{"id":"o"},{"id":"m3"}]})";
  const auto page = [&](std::string_view query) {
    ListFilter list(Api::anthropic, "/files", query, is_mine);
    EXPECT_EQ(list.read_page(all), ListFilter::Step::done);
    return list.page();
  };
  const std::string second = R"({"object":"list","data":[{"id":"m2"}],"first_id":"m2",)"
                             R"("last_id":"m2","has_more":true,"next_page":"m2"})";
  EXPECT_EQ(page("limit=1&page=m1"), second);
  EXPECT_EQ(page("limit=1&before_id=m3"), second);
}

}  // namespace
}  // namespace tokenpace::gateway
